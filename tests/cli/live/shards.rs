use jiff::Timestamp;

use super::scripted::{Scripted, served};
use super::*;

const SCENARIO: &str = "deployments:
  main:
    standard: { tpm: 100M }
    latency: { first_token: 20ms, tokens_per_second: 500, jitter: 50% }
workloads:
  chat:
    clients: 4
    stages: [ramp: { from: 20/s, to: 200/s, for: 2s }]
    prompt_tokens: { lognormal: { median: 300, p95: 900 } }
    output_tokens: { uniform: { min: 5, max: 100 } }
strategies: { only: none }
expect: [requests > 150]
";

/// Starts further ahead each time that a busy machine makes a shard late.
fn run_shards(lab: &Lab, url: &str, of: usize, flags: &str) {
    for lead in [2, 10, 60] {
        let start = Timestamp::now() + Duration::from_secs(lead);
        let shard = |index| {
            let place = format!("--shard {index}/{of} --start-at {start} --out s{index} --force");
            lab.keyed(&format!("run scenario.yaml --live --json --endpoint {url} {place} {flags}"))
                .spawn()
                .unwrap()
        };
        let children: Vec<_> = (0..of).map(shard).collect();
        let ran: Vec<_> = children.into_iter().map(after).collect();
        if !ran.iter().any(|ran| ran.stderr.contains("too late")) {
            return ran.iter().for_each(|ran| _ = ran.only());
        }
    }
}

#[test]
fn four_shards_send_the_whole_run_and_merge_to_its_pooled_percentiles() {
    let lab = Lab::with(SCENARIO);
    let mock = lab.own_mock().start().unwrap();
    run_shards(&lab, &mock.url(), 4, "");
    lab.run_at(&mock.url(), "").only();

    let requests = |records: &[Value]| {
        let fields = ["request", "scheduled_s", "prompt_tokens", "output_tokens"];
        let mut all: Vec<_> =
            records.iter().map(|record| fields.map(|name| record[name].to_string())).collect();
        all.sort();
        all
    };
    let pooled: Vec<_> = (0..4).flat_map(|index| lab.written(&format!("s{index}"))).collect();
    assert_eq!(requests(&pooled), requests(&lab.written("out")));

    let merged = lab.run("report s2 s0 s3 s1 --json --out merged");
    assert_eq!(merged.json()["checks"][0]["passed"], true);
    let summary = merged.only();
    assert_eq!(summary["succeeded"], pooled.len());
    let millis = |record: &Value| {
        1e3 * (record["done_s"].as_f64().unwrap() - record["scheduled_s"].as_f64().unwrap())
    };
    let mut latencies: Vec<f64> = pooled.iter().map(millis).collect();
    latencies.sort_by(f64::total_cmp);
    for percent in [50, 95, 99] {
        let exact = latencies[(latencies.len() * percent).div_ceil(100) - 1];
        let merged = summary["latency_ms"][format!("p{percent}")].as_f64().unwrap();
        assert!(
            (merged - exact).abs() <= exact / 1000.0 + 0.001,
            "p{percent}: {merged} and {exact}"
        );
    }

    lab.run("report s0 s1 s3 --out m").stops(2, "shard 2/4 is missing");
    lab.run("report s0 s1 s2 s3 s1 --out m").stops(2, "shard 1/4 is repeated");
    lab.run("report s0 out --out m").stops(2, "a whole run");
    run_shards(&lab, &mock.url(), 1, "--seed 2");
    lab.run("report s0 s1 s2 s3 --out m").stops(2, "different scenarios");
}

#[test]
fn a_shard_that_starts_late_sends_nothing() {
    let server = Scripted::start(|_| served(""));
    let late = "--shard 1/2 --start-at 2020-01-01T00:00:00Z";
    Lab::with(SCENARIO).run_at(&server.url, late).stops(3, "too late");
    assert!(server.received().is_empty());
}

#[test]
fn the_job_holds_the_scenario_and_one_pod_for_each_shard() {
    let server = Scripted::start(|_| served(""));
    let scenario = SCENARIO
        .replace("workloads:", &format!("    live: {{ endpoint: '{}' }}\nworkloads:", server.url));
    let lab = Lab::with(&scenario);
    let command = "kubernetes scenario.yaml --shards 4 --image lab:1 --volume-claim results";
    lab.run(command).stops(2, "--secret");
    let printed = finish(&mut lab.keyed(&format!("{command} --secret openai"))).exits(0).stdout;
    let parse = |text| throttlelab::scenario::yaml::parse(text).ok().unwrap();
    let [config, job] = &printed.split("\n---\n").map(parse).collect::<Vec<_>>()[..] else {
        panic!()
    };
    lab.write("stored.yaml", config["data"]["scenario"].as_str().unwrap());
    let [stored, written] =
        ["stored", "scenario"].map(|it| lab.run(&format!("check {it}.yaml --json")).json());
    assert_eq!(stored, written);
    let (spec, pod) = (&job["spec"], &job["spec"]["template"]["spec"]);
    assert_eq!(counts(spec, ["completions", "parallelism", "backoffLimit"]), [4, 4, 0]);
    assert_eq!([&spec["completionMode"], &pod["restartPolicy"]], ["Indexed", "Never"]);
    let (spread, labels) =
        (&pod["topologySpreadConstraints"][0], &spec["template"]["metadata"]["labels"]);
    assert_eq!(spread["topologyKey"], "kubernetes.io/hostname");
    assert!(
        spread["labelSelector"]["matchLabels"]
            .as_object()
            .unwrap()
            .iter()
            .all(|(key, value)| labels[key] == *value)
    );
    assert_eq!(pod["containers"][0]["envFrom"][0]["secretRef"]["name"], "openai");

    lab.write("scenario.yaml", scenario.replace("live: {", "live: { headers: { x-key: hush },"));
    lab.run(&format!("{command} --secret openai")).stops(2, "{ env: NAME }");
}
