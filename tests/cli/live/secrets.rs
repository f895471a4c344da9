//! Plants a key wherever one can be given, and searches every output of every command.

use rand::RngExt;
use serde_json::json;
use throttlelab_core::random::Seed;

use super::scripted::{Scripted, reply, served};
use super::*;

/// Entries of a `live` block, with `@` for the key.
const PLACES: [&str; 24] = [
    "headers: { x-key: '@' }",
    "headers: { '@': x }",
    "headers: { x-key: { env: '@' } }",
    "headers: { x-key:@ }",
    "headers: '@'",
    "headers: { x-key: '@ }",
    "headers: { '@': a, '@': b }",
    "body: { dataSources: [{ parameters: { key: '@' } }] }",
    "body: { tools: [{ type: mcp, headers: { Authorization: 'Bearer @' } }] }",
    "body: { '@': 1 }",
    "body: { metadata: { '@': true } }",
    "body: { user: { env: '@' } }",
    "auth_header: '@'",
    "api_version: '@'",
    "api_key_env: '@'",
    "api_key: '@'",
    "auth: '@'",
    "deployment: '@'",
    "scope: '@'",
    "client_id: '@'",
    "ca_file: '@'",
    "connect_timeout: '@'",
    "'@': 1",
    "stream_usage: true # @\n   ",
];

/// In the shapes of Azure's two kinds, OpenAI's, and a client secret.
fn key(number: usize) -> String {
    const BASE62: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    let mut rng = Seed::new(number as u64).rng();
    let mut random = |letters: &str, length| -> String {
        (0..length)
            .map(|_| letters.as_bytes()[rng.random_range(0..letters.len())] as char)
            .collect()
    };
    match number % 4 {
        0 => random("0123456789abcdef", 32),
        1 => random(BASE62, 84),
        2 => format!("sk_{}_{}", random(BASE62, 14), random(BASE62, 14)),
        _ => format!("{}~{}-{}", random(BASE62, 12), random(BASE62, 14), random(BASE62, 12)),
    }
}

/// Serves a test request, and then repeats the key in its errors.
fn echoing(key: &str) -> Scripted {
    let escaped: String = key.chars().map(|it| format!("\\u{:04x}", it as u32)).collect();
    let echo = format!(
        r#"{{"error":{{"code":"{key}","message":"Bad {escaped} in {{\"k\":\"{key}\"}}"}}}}"#
    );
    Scripted::start(move |number| if number == 0 { served("") } else { reply(400, "", &echo) })
}

fn scenario(live: &str) -> String {
    format!(
        "deployments:
  main:
    model: gpt-4o
    standard: {{ tpm: 1M }}
    live: {{ {live} }}
workloads:
  chat: {{ stages: [burst: {{ requests: 2 }}], max_tokens: 20 }}
strategies: {{ only: none }}
plan: {{ seeds: 1, once: true }}
"
    )
}

/// Gives the commands' exit codes.
fn search(lab: &Lab, key: &str, commands: &[String]) -> Vec<i32> {
    let ran: Vec<_> = commands.iter().map(|command| finish(&mut lab.keyed(command))).collect();
    let files = files_in(&lab.path("")).into_iter().filter(|it| !it.ends_with("scenario.yaml"));
    let files = files.filter_map(|path| std::fs::read_to_string(path).ok());
    for output in files.chain(ran.iter().map(|ran| format!("{}{}", ran.stdout, ran.stderr))) {
        let mut parts = (0..=key.len() - 10).step_by(2).map(|start| &key[start..start + 10]);
        assert_eq!(parts.find(|part| output.contains(part)), None, "{commands:?}: {output}");
    }
    ran.iter().map(|ran| ran.code).collect()
}

const FORMATS: &str = "--format md,csv,junit";

#[test]
fn a_key_in_the_file_reaches_no_output() {
    let mut accepted = 0;
    for (number, place) in PLACES.iter().enumerate() {
        let key = key(number);
        let server = echoing(&key);
        let lab = Lab::with(&scenario(&format!(
            "endpoint: '{}', {}",
            server.url,
            place.replace('@', &key)
        )));
        let commands = [
            "check scenario.yaml".to_owned(),
            "check scenario.yaml --json".to_owned(),
            format!("run scenario.yaml --live --yes -o live {FORMATS}"),
            "report live -o again".to_owned(),
            "probe scenario.yaml --live --quick --yes".to_owned(),
            "run scenario.yaml".to_owned(),
            "compare scenario.yaml --seeds 1".to_owned(),
            "plan scenario.yaml".to_owned(),
            "audit scenario.yaml -- no-such-program".to_owned(),
            "kubernetes scenario.yaml --shards 1 --image i --volume-claim v --secret s".to_owned(),
        ];
        accepted += usize::from(search(&lab, &key, &commands)[0] == 0);
    }
    assert!(accepted >= 10, "only {accepted} scenarios were valid");
}

#[test]
fn a_key_on_the_command_line_reaches_no_output() {
    for (number, place) in PLACES.iter().enumerate() {
        let (key, lab) = (key(number + 1), Lab::with(&scenario("")));
        let block = place.replace('@', &key);
        let (field, value) = block.split_once(": ").unwrap();
        let commands = [
            format!(
                r#"run scenario.yaml --set "deployments.main={{standard: {{tpm: 1M}}, live: {{{block}}}}}""#
            ),
            format!(
                r#"run scenario.yaml "--set=deployments.main.live.{}={value}""#,
                field.trim_matches('\'')
            ),
            format!("run scenario.yaml --set deployments.main.live.headers={{x: {key}}}"),
        ];
        search(&lab, &key, &commands);
    }
    let (key, lab) = (key(0), Lab::with(&scenario("")));
    let server = echoing(&key);
    let commands = [
        format!(
            "compare scenario.yaml --seeds 1 --sweep deployments.main.live.headers.x={key},2{key} {FORMATS}"
        ),
        format!("run scenario.yaml --set 'seed=2 # {key}'"),
        format!("run scenario.yaml --live --yes --endpoint {}/{key}", server.url),
        format!("run scenario.yaml --live --yes --endpoint {}/{key}", server.url),
        format!("compare scenario.yaml --sweep deployments.main.live.headers.x={key},{key}"),
        format!("run scenario.yaml --live --endpoint {}?api-key={key}", server.url),
        format!("run scenario.yaml --live --max-cost {key}"),
    ];
    assert_eq!(search(&lab, &key, &commands), [0, 0, 0, 3, 2, 2, 2]);
}

#[test]
fn a_body_field_can_come_from_a_variable_and_goes_to_no_rehearsal() {
    let server = Scripted::start(|_| served(""));
    let body = "body: { data_sources: { env: SOURCES }, reasoning_effort: low }";
    let lab = Lab::with(&scenario(&format!("endpoint: '{}', {body}", server.url)));
    finish(lab.live("").env("SOURCES", r#"[{"key": "k"}]"#)).only();
    lab.run_at(&server.url, "--force").only();
    let sent: Vec<_> = server.received().iter().map(|it| it.body["data_sources"].clone()).collect();
    assert_eq!(sent, [vec![json!([{ "key": "k" }]); 3], vec![Value::Null; 3]].concat());
    lab.run("kubernetes scenario.yaml --shards 1 --image i --volume-claim v --secret s").exits(0);
}
