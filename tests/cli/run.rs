use serde_json::json;

use crate::support::{Finished, Lab};

/// 12 requests in one second against a window that admits 10.
const ELEVEN_AND_TWELVE: &str = "
deployments:
  main:
    standard: { tpm: 100000, rpm: 600, rpm_window: 1s, window_phase: 0s }
workloads:
  chat:
    arrivals: even
    stages: [{ steady: { rate: 12/s, for: 1s } }]
    prompt_tokens: 100
    output_tokens: 200
    max_tokens: 500
strategies: { nothing: none, sdk: openai-python }
";

#[test]
fn the_eleventh_request_in_a_second_is_refused_and_the_sdk_recovers() {
    let lab = Lab::with(ELEVEN_AND_TWELVE);
    let summary = lab.run("run scenario.yaml --json --records --out out").exits(0).json();
    let (nothing, sdk) = (&summary["strategies"]["nothing"], &summary["strategies"]["sdk"]);
    assert_eq!((&summary["format"], &summary["mode"]), (&json!(1), &json!("simulated")));
    assert_eq!(
        (&nothing["succeeded"], &nothing["throttled_by"]["requests"]),
        (&json!(10), &json!(2))
    );
    assert_eq!((&sdk["on_time"], &sdk["attempts"]), (&json!(1.0), &json!(14)));
    // 50 ms + 400 ms + 200 tokens at 80 a second.
    assert_eq!(nothing["latency_ms"]["p50"], 2950.0);
    assert_eq!(
        (&nothing["charged_tokens"], &nothing["billed_tokens"]),
        (&json!(6000), &json!(3000))
    );

    let records = lab.records("out");
    let refused = records.iter().find(|record| record["status"] == 429).unwrap();
    // Sent at 10/12 s, so the window clears 166.7 ms later.
    assert_eq!((&refused["request"], &refused["retry_after_ms"]), (&json!(10), &json!(167)));
    assert_eq!(records.len(), 12 + 14);
}

#[test]
fn the_terminal_shows_strategies_side_by_side_within_its_width() {
    let lab = Lab::with(ELEVEN_AND_TWELVE);
    let printed =
        Finished::of(lab.command("run scenario.yaml").env("COLUMNS", "50")).exits(0).stdout;
    let words: Vec<&str> = printed.split_whitespace().collect();
    assert!(words.join(" ").contains("nothing sdk On time 83.3% 100%"), "{printed}");
    assert!(printed.contains("Latency of requests") && printed.contains("429s over time"));
    assert!(printed.lines().all(|line| line.chars().count() <= 50), "{printed}");
}

#[test]
fn a_missed_expectation_exits_1_and_still_writes_the_results() {
    let lab = Lab::with(&format!("{ELEVEN_AND_TWELVE}expect: [on_time >= 99%, latency.p95 < 10s]"));
    assert!(
        lab.run("run scenario.yaml --out out")
            .exits(1)
            .stdout
            .contains("FAIL  nothing   on_time >= 99%")
    );
    assert!(lab.path("out/summary.json").exists());
    lab.run("run scenario.yaml --strategy sdk").exits(0);
    lab.run("run scenario.yaml --set deployments.main.standard.rpm=720").exits(0);
}

#[test]
fn earlier_results_are_replaced_only_on_request_and_then_whole() {
    let lab = Lab::with(ELEVEN_AND_TWELVE);
    lab.run("run scenario.yaml --out out --records").exits(0);
    let first = lab.read("out/summary.json");
    assert!(lab.run("run scenario.yaml --out out --seed 2").exits(2).stderr.contains("--force"));
    assert_eq!(lab.read("out/summary.json"), first);
    lab.run("run scenario.yaml --out out --seed 2 --force").exits(0);
    assert!(lab.read("out/summary.json") != first && !lab.path("out/attempts.jsonl").exists());
}

#[test]
fn each_run_gets_a_folder_of_its_own_and_one_seed_gives_the_same_bytes() {
    let lab = Lab::with(&format!("name: ../up\n{}", ELEVEN_AND_TWELVE.replace("even", "poisson")));
    let [first, second] = [(); 2].map(|()| lab.run("run scenario.yaml --json").exits(0).stdout);
    assert_eq!(first, second);
    assert_eq!(std::fs::read_dir(lab.path("reports")).unwrap().count(), 2);
}

#[cfg(unix)]
#[test]
fn an_interrupted_run_leaves_no_half_written_folder() {
    let lab = Lab::with(&ELEVEN_AND_TWELVE.replace("for: 1s", "for: 300d"));
    let mut child = lab
        .command("run scenario.yaml --out out")
        .stderr(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    // The overload warning comes after the folder is opened.
    let mut stderr = std::io::BufReader::new(child.stderr.take().unwrap());
    std::io::BufRead::read_line(&mut stderr, &mut String::new()).unwrap();
    assert!(lab.path("out").exists());
    std::process::Command::new("kill").args(["-INT", &child.id().to_string()]).status().unwrap();
    assert_eq!((child.wait().unwrap().code(), lab.path("out").exists()), (Some(130), false));
}
