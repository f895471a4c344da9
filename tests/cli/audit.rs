//! The audited program is this test binary, running only [`program`].

use std::time::Duration;

use serde_json::json;

use crate::support::{Finished, Lab};

const QUOTA: &str = "deployments: { chat: { standard: { tpm: 15000 }, latency: none } }\n";

/// Does nothing unless an audit starts it.
#[tokio::test]
#[ignore = "other tests run it as the program under audit"]
async fn program() {
    let Ok(habit) = std::env::var("HABIT") else { return };
    assert!(std::env::var("OPENAI_API_KEY").is_err());
    assert_eq!(std::env::var("OTHER_NAME"), std::env::var("AZURE_OPENAI_ENDPOINT"));
    let path = if habit == "lost" { "/v1/assistants?key=hunter2" } else { "/openai/v1/responses" };
    let url = std::env::var("OTHER_NAME").unwrap() + path;
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let cap = if habit == "oversized" { 16_000 } else { 16 };
    for _ in 0..if habit == "silent" { 0 } else { 4 } {
        let body =
            json!({ "model": "any-name", "input": "private words", "max_output_tokens": cap });
        let reply = client.post(&url).bearer_auth("any").json(&body).send().await.unwrap();
        if reply.status() == 200 {
            break;
        }
        let hint =
            reply.headers().get("retry-after-ms").map(|ms| ms.to_str().unwrap().parse().unwrap());
        let wait = match &*habit {
            "patient" | "crashes" => Duration::from_millis(hint.unwrap_or(0)),
            "wrong_unit" => Duration::from_secs(hint.unwrap()),
            _ => Duration::ZERO,
        };
        tokio::time::sleep(wait).await;
    }
    assert_ne!(habit, "crashes");
}

pub fn audit(lab: &Lab, options: &str, habit: &str) -> Finished {
    audit_with(lab, &format!("scenario.yaml {options}"), habit)
}

fn audit_with(lab: &Lab, options: &str, habit: &str) -> Finished {
    let mut command = lab.command(&format!(
"audit --json --out out --force --env OTHER_NAME={{url}} --env HABIT={habit} --env PASSWORD=hunter2 {options} --"
    ));
    command.arg(std::env::current_exe().unwrap()).args(["--ignored", "--exact", "audit::program"]);
    Finished::of(command.env("OPENAI_API_KEY", "hunter2"))
}

#[test]
fn a_patient_program_passes_and_no_secret_or_prompt_is_kept() {
    let lab = Lab::with(&format!(
        "{QUOTA}audit: {{ refuse: 2, hint: 50ms }}\nexpect: [amplification <= 3, abandoned == 0]"
    ));
    let done = audit(&lab, "", "patient").exits(0);
    let summary = done.json();
    assert_eq!([&summary["requests"], &summary["attempts"], &summary["early_retries"]], [1, 3, 0]);
    assert!(
        done.stderr.contains("OTHER_NAME=http://127.0.0.1:") && done.stderr.contains("removed: ")
    );
    let files = std::fs::read_dir(lab.path("out")).unwrap().map(|file| file.unwrap().path());
    for text in files.map(|path| std::fs::read_to_string(path).unwrap()).chain([done.stderr]) {
        assert!(!text.contains("hunter2") && !text.contains("private words"));
    }
    assert_eq!(audit(&lab, "--refuse 3", "patient").exits(1).json()["amplification"], 4.0);
}

#[test]
fn each_bad_habit_fails_with_its_finding() {
    let lab = Lab::with(QUOTA);
    for (options, habit, figure, count) in [
        ("--refuse 2 --hint 50s", "eager", "early_retries", 2),
        ("", "oversized", "oversized_retries", 3),
        ("--refuse all --refuse-as bad_request", "patient", "bad_request_retries", 3),
    ] {
        assert_eq!(audit(&lab, options, habit).exits(1).json()[figure], count);
        assert!(
            lab.read("out/junit.xml").contains(&format!("<failure message=\"{count} against 0. "))
        );
        assert!(lab.read("out/report.html").contains("The audit found retries"));
    }
}

#[test]
fn a_run_that_proves_nothing_exits_3() {
    let lab = Lab::with(QUOTA);
    for (options, habit, message) in [
        ("--refuse 1", "silent", "sent nothing"),
        ("", "patient", "never refused"),
        ("--full", "lost", "called “POST /v1/assistants”, which"),
        ("--full", "silent", "sent nothing"),
        ("--refuse 1 --hint none", "crashes", "exit code 101"),
        ("--refuse 1 --hint 1h --timeout 1s", "wrong_unit", "was stopped"),
    ] {
        let stderr = audit(&lab, options, habit).exits(3).stderr;
        assert!(stderr.contains(message), "{stderr}");
    }
}

#[cfg(unix)]
#[test]
fn a_time_out_stops_what_the_program_started_too() {
    // The grandchild holds our pipes, so the run would not return while it lived.
    let lab = Lab::with(QUOTA);
    lab.run("audit scenario.yaml --timeout 300ms -- sh -c '(sleep 60; touch survived) & wait'")
        .exits(3);
    assert!(!lab.path("survived").exists());
}

#[test]
fn bad_input_is_refused_before_anything_runs() {
    for (more, options, message) in [
        ("", "-- no-such-program", "cannot run `no-such-program`"),
        ("", "--refuse some -- x", "or `all`"),
        ("", "--hint 300 -- x", "has no unit"),
        ("", "--full --refuse 1 -- x", "cannot be used with"),
        ("", "--env NAME -- x", "NAME=VALUE"),
        ("expect: [on_time >= 99%]", "-- x", "an audit cannot judge"),
        ("audit: { expect: [early_retry == 0] }", "-- x", "did you mean `early_retries`"),
    ] {
        let lab = Lab::with(&format!("{QUOTA}{more}"));
        let stderr = lab.run(&format!("audit scenario.yaml {options}")).exits(2).stderr;
        assert!(stderr.contains(message), "{stderr}");
    }
}

#[test]
fn a_run_does_not_pass_over_an_audits_expectation() {
    let load = "workloads: { w: { stages: [burst: { requests: 1, within: 1s }], prompt_tokens: 1, output_tokens: 1 } }";
    let lab = Lab::with(&format!("{QUOTA}{load}\nexpect: [early_retries == 0]"));
    assert!(lab.run("run scenario.yaml").exits(2).stderr.contains("move it under `audit.expect`"));
}

#[test]
fn a_check_that_could_not_fail_is_skipped_in_junit_and_is_no_check_in_the_summary() {
    let lab = Lab::new();
    let summary = audit_with(&lab, "--refuse 1 --hint 50ms", "patient").exits(0).json();
    let has_nested = |list: &str| summary[list].to_string().contains("nested_retries == 0");
    assert_eq!((has_nested("checks"), has_nested("not_tested")), (false, true));
    let junit = lab.read("out/junit.xml");
    let case = junit.split("<testcase").find(|it| it.contains("nested_retries")).unwrap();
    assert!(case.contains("<skipped"), "{case}");
    assert!(lab.read("out/report.html").contains("Passed in part"));
}

#[test]
fn with_no_file_it_says_what_it_will_do_and_runs_every_condition() {
    let lab = Lab::new();
    let done = audit_with(&lab, "", "eager").exits(1);
    assert!(done.stderr.starts_with("The program will run 9 times"), "{}", done.stderr);
    let summary = done.json();
    let failed = summary["findings"].as_array().unwrap().iter().filter(|it| it["fails"] == true);
    let failed = Vec::from_iter(
        failed.map(|it| format!("{} {}", it["figure"], it["condition"]).replace('"', "")),
    );
    assert_eq!(
        failed,
        [
            "early_retries long_hint",
            "no_backoff no_hint",
            "oversized_retries oversized",
            "bad_request_retries bad_request"
        ]
    );
    assert_eq!(lab.run("report out --json").json(), summary);
}
