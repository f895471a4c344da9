use super::scripted::{Scripted, served};
use super::*;

#[test]
fn every_api_works_streamed_or_not_on_both_url_forms() {
    let mut workloads = String::new();
    for api in ["chat", "responses", "completions"] {
        for stream in [false, true] {
            workloads += &format!(
                "  {api}-{stream}: {{ api: {api}, stream: {stream}, prompt_tokens: 100, \
                 output_tokens: 30, max_tokens: 20, stages: [burst: {{ requests: 2 }}] }}\n"
            );
        }
    }
    let lab = Lab::with(&format!(
        "deployments:
  main: {{ model: gpt-5, standard: {{ tpm: 10M }}, latency: none }}
  vectors: {{ model: text-embedding-3-small, standard: {{ tpm: 10M }}, latency: none }}
workloads:
{workloads}  embed: {{ api: embeddings, deployment: vectors, inputs: 4, prompt_tokens: 25, \
             stages: [burst: {{ requests: 2 }}] }}
strategies: {{ only: none }}
"
    ));
    let mock = lab.own_mock().start().unwrap();
    for (form, base) in ["", "/openai/v1"].into_iter().enumerate() {
        let flags =
            format!("run scenario.yaml --live --json --out {form} --endpoint {}{base}", mock.url());
        let summary = finish(&mut lab.keyed(&flags)).only();
        assert_eq!(counts(&summary, ["succeeded", "prompt_tokens_served"]), [14, 1400], "{base}");
    }
}

#[test]
fn a_gateway_gets_its_base_path_header_and_extra_fields() {
    let gateway = Scripted::start(|_| served(""));
    let live = format!(
        "live: {{ endpoint: '{}/team-a', deployment: prod, auth_header: Ocp-Apim-Subscription-Key, \
         headers: {{ x-team: blue-team, x-token: {{ env: TOKEN }} }}, body: {{ temperature: 0.5 }} }}",
        gateway.url
    );
    let lab = Lab::with(&in_turn(1, "", "none").replace("latency: none", &live));
    finish(lab.live("").env("TOKEN", "t0ken-value")).only();
    let sent = &gateway.received()[1];
    for line in [
        "post /team-a/openai/deployments/prod/chat/completions?api-version=2025-04-01-preview ",
        &format!("ocp-apim-subscription-key: {KEY}"),
        "x-team: blue-team",
        "x-token: t0ken-value",
    ] {
        assert!(sent.head.contains(line), "{line} in {}", sent.head);
    }
    assert!(!sent.head.contains("api-key"));
    assert_eq!((&sent.body["temperature"], &sent.body["max_tokens"]), (&0.5.into(), &20.into()));
    let prompt = sent.body["messages"][0]["content"].as_str().unwrap();
    for file in std::fs::read_dir(lab.path("out")).unwrap() {
        let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
        for secret in [KEY, "blue-team", "t0ken-value", &prompt[..40]] {
            assert!(!text.contains(secret), "{secret}");
        }
    }
}

#[test]
fn the_user_s_prompts_are_sent_in_order() {
    let server = Scripted::start(|_| served(""));
    let lab = Lab::with(&in_turn(3, "prompts: p.jsonl", "none"));
    std::fs::write(lab.path("p.jsonl"), "{\"prompt\": \"one \\\"é\\\"\"}\n\"two\"\n").unwrap();
    lab.run_at(&server.url, "").only();
    let sent = server.received();
    let texts: Vec<_> = sent[1..].iter().map(|sent| &sent.body["messages"][0]["content"]).collect();
    assert_eq!(texts, ["one \"é\"", "two", "one \"é\""]);
}

#[test]
fn tls_needs_a_trusted_certificate() {
    let lab = Lab::with(&in_turn(2, "", "none"));
    let mock = lab.own_mock().tls([]).start().unwrap();
    lab.run_at(&mock.url(), "").stops(3, "live.ca_file");
    std::fs::write(lab.path("ca.pem"), mock.certificate_pem().unwrap()).unwrap();
    let trusted = lab.run_at(&mock.url(), "--set deployments.main.live.ca_file=ca.pem");
    assert_eq!(trusted.only()["succeeded"], 2);
}

#[test]
fn a_retry_repeats_its_prompt_and_another_strategy_does_not() {
    let server = Scripted::after_test_request(|number| match number {
        0 => scripted::reply(429, "retry-after-ms: 1\r\n", "{}"),
        _ => served(""),
    });
    let lab = Lab::with(&in_turn(1, "", "openai-python\n  other: none"));
    lab.run_at(&server.url, "--cool-down 10ms").only();
    let [_, first, retry, other] = &server.received()[..] else { panic!() };
    assert!(first.body == retry.body && first.body != other.body);
}

#[test]
fn compare_runs_each_strategy_on_each_seed_under_one_cap() {
    let server = Scripted::start(|_| served(""));
    let lab = Lab::with(&in_turn(3, "", "none\n  other: openai-python"));
    let command = format!("compare scenario.yaml --live --endpoint {} --cool-down 1ms", server.url);
    // The cap allows the test request, two rounds of six, and a part of the third.
    let ran = finish(&mut lab.keyed(&format!("{command} --max-requests 17 --json --out out")));
    ran.stops(3, "max_requests");
    assert_eq!((ran.json()["seeds"].as_u64(), server.received().len()), (Some(2), 17));
    assert_eq!(lab.written("out").len(), 6);
    assert!(lab.read("out/junit.xml").contains("<failure"));
}

#[test]
fn a_prompt_file_is_charged_what_the_mock_charges() {
    let lab = Lab::with(&in_turn(1, "prompts: prompts.jsonl", "none"));
    // 20 and 9 characters in two messages, and 48 of tools: 6 + 3 + 13, and the cap of 20.
    let tools = r#"[{"type":"function","function":{"name":"look"}}]"#;
    let messages = r#"[{"role":"system","content":"Réponds en français."},
        {"role":"user","content":[{"type":"text","text":"Bonjour !"}]}]"#;
    lab.write(
        "prompts.jsonl",
        format!(r#"{{"messages":{messages},"tools":{tools}}}"#).replace('\n', ""),
    );
    let mock = lab.own_mock().start().unwrap();
    assert_eq!(lab.run_at(&mock.url(), "").only()["charged_tokens"], 42);
    // The test request is the same.
    assert_eq!(mock.mock().stats().total.charged_tokens, 42 + 42);
}

#[test]
fn the_test_request_has_the_workloads_shape_and_neither_reads_as_an_override() {
    let server = Scripted::start(|_| served(""));
    Lab::with(&in_turn(1, "stream: true, n: 2", "none")).run_at(&server.url, "").only();
    let [test, real] = [0, 1].map(|index| {
        let mut body = server.received()[index].body.clone();
        let prompt = body["messages"][0]["content"].take().to_string();
        assert!(
            prompt.contains(" Using those words, write a story of about ")
                && !prompt.contains("gnore")
        );
        body
    });
    assert_eq!((&test, &real["n"]), (&real, &2.into()));
}

#[test]
fn a_chat_prompt_is_sent_as_a_valid_response_that_is_not_stored() {
    use serde_json::json;

    let server = Scripted::start(|_| served(""));
    let workload = in_turn(1, "api: responses, prompts: p.jsonl", "none");
    let lab = Lab::with(&workload.replace("max_tokens: 20", "max_tokens: 10"));
    let line = json!({
        "messages": [{ "role": "user", "content": "Hi" }],
        "tools": [{ "type": "function", "function": { "name": "f", "parameters": {} } }],
        "response_format": { "type": "json_schema", "json_schema": { "name": "s", "schema": {} } },
        "n": 2,
    });
    lab.write("p.jsonl", line.to_string());
    assert!(lab.run_at(&server.url, "").stderr.contains("no max_tokens under 16"));
    let expected = json!({
        "model": "main", "store": false, "max_output_tokens": 16,
        "input": [{ "role": "user", "content": "Hi" }],
        "tools": [{ "type": "function", "name": "f", "parameters": {}, "strict": false }],
        "text": { "format": { "type": "json_schema", "name": "s", "schema": {} } },
    });
    assert_eq!([&server.received()[0].body, &server.received()[1].body], [&expected; 2]);
}
