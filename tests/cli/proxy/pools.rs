use serde_json::json;

use super::{Proxy, chat, refusal};
use crate::live::scripted::{Act, Scripted, reply, served};

fn two_regions(east: &Scripted, west: &Scripted, rest: &str) -> Proxy {
    let at = |server: &Scripted, name| {
        format!("{{ live: {{ endpoint: '{}', deployment: {name} }} }}", server.url)
    };
    let (east, west) = (at(east, "chat"), at(west, "chat-west"));
    Proxy::of(&format!("deployments:\n  east: {east}\n  west: {west}\n{rest}"), "")
}

const TURNS: &str = "strategies: { both: { preset: adaptive, route: weighted } }";

fn response(id: &str) -> Act {
    reply(200, "", &format!("{{\n  \"id\": \"{id}\",\n  \"output\": []\n}}"))
}

fn follow(proxy: &Proxy, state: serde_json::Value) -> super::Reply {
    let mut body = json!({ "model": "chat", "input": "Go on" });
    body.as_object_mut().unwrap().extend(state.as_object().unwrap().clone());
    proxy.ask("POST /openai/v1/responses", "", &body.to_string())
}

#[test]
fn a_refused_call_goes_to_the_next_member_under_that_ones_name() {
    let (east, west) =
        (Scripted::start(|_| refusal("retry-after: 30\r\n")), Scripted::start(|_| served("")));
    let proxy =
        two_regions(&east, &west, "strategies: { both: { preset: adaptive, route: failover } }");
    assert_eq!(proxy.chat("", 10).status, 200);
    let classic =
        proxy.ask("POST /openai/deployments/chat/chat/completions?api-version=1", "", &chat(10));
    let sent = west.received();
    assert_eq!((classic.status, east.received().len()), (200, 1));
    assert_eq!(sent[0].text, chat(10).replace("chat", "chat-west"));
    assert!(
        sent[1].head.starts_with("post /openai/deployments/chat-west/chat/")
            && sent[1].text == chat(10)
    );
    let stats = &proxy.stats()["deployments"];
    assert_eq!(
        [&stats["east"]["served"], &stats["east"]["throttled"], &stats["west"]["attempts"]],
        [&json!(2), &json!(1), &json!(2)]
    );
}

#[test]
fn it_stands_in_for_a_gateway_that_has_no_endpoint() {
    let (east, west) = (Scripted::start(|_| served("")), Scripted::start(|_| served("")));
    let proxy = two_regions(
        &east,
        &west,
        "  chat: { gateway: { pool: { east: { weight: 3 }, west: {} } } }",
    );
    (0..8).for_each(|_| assert_eq!(proxy.chat("", 10).status, 200));
    assert_eq!([east.received().len(), west.received().len()], [6, 2]);
}

#[test]
fn a_call_that_names_a_response_stays_with_the_resource_that_made_it() {
    let (east, west) =
        (Scripted::start(|_| response("resp_east")), Scripted::start(|_| response("resp_west")));
    let proxy = two_regions(&east, &west, TURNS);
    let ids = [0, 1]
        .map(|_| follow(&proxy, json!({ "previous_response_id": null })).json()["id"].clone());
    assert_eq!(ids, ["resp_east", "resp_west"]);
    for id in ["resp_west", "resp_west", "resp_east", "resp_east"] {
        assert_eq!(follow(&proxy, json!({ "previous_response_id": id })).json()["id"], id);
        assert_eq!(proxy.ask(&format!("GET /openai/v1/responses/{id}"), "", "").json()["id"], id);
    }
}

#[test]
fn state_that_it_did_not_see_made_is_looked_for_on_each_resource() {
    let (east, west) = (
        Scripted::start(|_| reply(404, "", "not found")),
        Scripted::start(|_| response("resp_new")),
    );
    let proxy = two_regions(&east, &west, TURNS);
    let file = json!({ "input": [{ "role": "user", "content": [{ "type": "input_file", "file_id": "f" }] }] });
    for state in
        [json!({ "previous_response_id": "resp_old" }), json!({ "conversation": "conv_1" }), file]
    {
        assert_eq!(follow(&proxy, state).status, 200);
    }
    assert_eq!(proxy.ask("DELETE /openai/v1/responses/resp_old", "", "").status, 200);
    assert_eq!((&proxy.stats()["requests"], east.received().len()), (&json!(3), 4));
}

#[test]
fn a_throttled_resource_does_not_hide_the_one_that_has_the_state() {
    let follow_old = |west: fn() -> Act| {
        let east = Scripted::start(|_| super::refusal("retry-after: 100\r\n"));
        let west = Scripted::start(move |_| west());
        let proxy = two_regions(&east, &west, TURNS);
        follow(&proxy, json!({ "previous_response_id": "resp_old" })).status
    };
    assert_eq!(follow_old(|| response("resp_new")), 200);
    assert_eq!(follow_old(|| reply(404, "", "not found")), 429);
}
