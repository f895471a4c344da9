//! Whatever stops a run, what was recorded is kept.

use super::scripted::{Act, Scripted, served};
use super::*;

const STEADY: &str = "deployments:
  main: { model: gpt-4o, standard: { tpm: 10M }, latency: none }
workloads:
  chat: { arrivals: even, prompt_tokens: 50, output_tokens: 5, stages: [steady: { rate: 50/s, for: 1m }] }
strategies: { only: none }
";

fn started(lab: &Lab, url: &str, flags: &str) -> Child {
    let child = lab.live(&format!("--endpoint {url} {flags}")).spawn().unwrap();
    wait_until(|| lab.written("out").len() >= 5);
    child
}

#[test]
fn a_killed_run_can_still_be_reported() {
    let lab = Lab::with(STEADY);
    let mock = lab.own_mock().start().unwrap();
    let mut child = started(&lab, &mock.url(), "");
    child.kill().unwrap();
    child.wait().unwrap();
    let report = finish(&mut lab.keyed("report out --json")).exits(3);
    assert_eq!(report.json()["strategies"]["only"]["succeeded"], lab.written("out").len());
}

/// A round is two runs of three requests, after one test request.
#[test]
fn a_killed_comparison_gives_its_whole_rounds_or_else_its_first_runs() {
    for (answered, seeds) in [(1 + 6 + 6 + 2, Some(2)), (1 + 3 + 2, None)] {
        let server =
            Scripted::start(
                move |n| if n < answered { served("") } else { Act::Stall(String::new()) },
            );
        let lab = Lab::with(&in_turn(3, "", "none\n  other: none"));
        let command = format!(
            "compare scenario.yaml --live --endpoint {} --cool-down 1ms -o out",
            server.url
        );
        let mut child = lab.keyed(&command).spawn().unwrap();
        wait_until(|| server.received().len() > answered && lab.written("out").len() >= 5);
        child.kill().unwrap();
        child.wait().unwrap();
        let summary = lab.run("report out --json").exits(3).json();
        let succeeded =
            ["only", "other"].map(|name| summary["strategies"][name]["succeeded"].as_u64());
        assert_eq!(
            (summary["seeds"].as_u64(), succeeded),
            (seeds, [Some(3), seeds.map(|_| 3).or(Some(2))])
        );
    }
}

#[test]
#[ignore = "takes 40 s"]
fn slow_replies_that_were_paid_for_are_awaited_after_a_cap() {
    let lab = Lab::with(STEADY);
    let server =
        Scripted::after_test_request(|_| Act::Late(Duration::from_secs(40), Box::new(served(""))));
    let ran = lab.run_at(&server.url, "--max-requests 5");
    ran.stops(3, "max_requests");
    assert_eq!(counts(&ran.json()["strategies"]["only"], ["attempts", "succeeded"]), [4, 4]);
}

#[test]
fn a_rebuilt_run_counts_the_replies_that_the_cap_cut() {
    let lab = Lab::with(&STEADY.replace("output_tokens: 5,", "output_tokens: 5, max_tokens: 3,"));
    let mock = lab.own_mock().start().unwrap();
    let mut child = started(&lab, &mock.url(), "");
    child.kill().unwrap();
    child.wait().unwrap();
    let report = finish(&mut lab.keyed("report out --json"));
    assert_eq!(report.json()["strategies"]["only"]["cut"], lab.written("out").len());
}

#[test]
fn a_server_restart_costs_only_the_requests_in_between() {
    let lab = Lab::with(STEADY);
    let first = lab.own_mock().start().unwrap();
    let mut child = started(&lab, &first.url(), "");
    let address = first.address();
    drop(first);
    wait_until(|| lab.written("out").iter().any(|record| record["status"] != 200));
    let second = lab.own_mock().address(address).start().unwrap();
    let endings = || {
        let mut records = lab.written("out");
        records.sort_by_key(|record| record["request"].as_u64());
        records
    };
    wait_until(|| endings().iter().rev().take(5).all(|record| record["status"] == 200));
    child.kill().unwrap();
    child.wait().unwrap();

    let records = endings();
    let spans: Vec<_> = records.chunk_by(|a, b| a["status"] == b["status"]).collect();
    let [before, between, since] = spans[..] else { panic!("{spans:?}") };
    assert_eq!(
        [&before[0]["ending"], &between[0]["ending"], &since[0]["ending"]],
        ["served", "unreachable", "served"]
    );
    assert!(second.mock().stats().total.served >= since.len() as u64);
}

#[test]
fn a_folder_that_cannot_be_written_is_found_before_anything_is_sent() {
    let server = Scripted::start(|_| served(""));
    let lab = Lab::with(STEADY);
    std::fs::write(lab.path("out"), "a file, not a folder").unwrap();
    let ran = lab.run_at(&server.url, "");
    ran.stops(2, "cannot write to out");
    assert!(server.received().is_empty());
}

#[cfg(unix)]
#[test]
fn ctrl_c_reports_and_a_second_one_does_not_wait() {
    let lab = Lab::with(STEADY);
    let mock = lab.own_mock().start().unwrap();
    let child = started(&lab, &mock.url(), "");
    signal(&child, "INT");
    let ran = after(child);
    assert_eq!(ran.code, 130, "{ran:?}");
    assert_eq!(
        ran.json()["strategies"]["only"]["succeeded"],
        mock.mock().stats().total.attempts - 1
    );

    let server = Scripted::start(|n| if n < 6 { served("") } else { Act::Stall(String::new()) });
    let lab = Lab::with(STEADY);
    let mut child = started(&lab, &server.url, "");
    wait_until(|| server.received().len() > 6);
    while child.try_wait().unwrap().is_none() {
        signal(&child, "INT");
        std::thread::sleep(Duration::from_millis(50));
    }
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(lab.written("out").len() >= 5);
}

#[cfg(unix)]
#[test]
fn a_generator_that_falls_behind_says_so_and_its_delay_counts() {
    let lab = Lab::with(&STEADY.replace("for: 1m", "for: 3s"));
    let mock = lab.own_mock().start().unwrap();
    let child = started(&lab, &mock.url(), "");
    signal(&child, "STOP");
    std::thread::sleep(Duration::from_secs(1));
    signal(&child, "CONT");
    let ran = after(child);
    ran.stops(3, "behind schedule");
    assert!(ran.only()["latency_ms"]["p99"].as_f64().unwrap() > 900.0);
}

/// Runs under one of the shell's `ulimit` settings.
#[cfg(unix)]
fn limited(lab: &Lab, limit: &str, url: &str) -> Finished {
    let mut shell =
        lab.limited(limit, &format!("run scenario.yaml --live --out out --endpoint {url}"));
    finish(shell.stdout(Stdio::piped()).stderr(Stdio::piped()))
}

#[cfg(unix)]
#[test]
fn running_out_of_file_descriptors_is_not_blamed_on_the_server() {
    let server = Scripted::after_test_request(|_| Act::Stall(String::new()));
    limited(&Lab::with(STEADY), "-n 32", &server.url).stops(3, "ulimit -n");
}

#[cfg(unix)]
#[test]
fn a_full_disk_stops_the_run_and_keeps_its_records() {
    let lab = Lab::with(STEADY);
    let mock = lab.own_mock().start().unwrap();
    limited(&lab, "-f 32", &mock.url()).stops(3, "attempts.jsonl");
    assert!(lab.written("out").len() > 10 && mock.mock().stats().total.attempts < 1000);
}

#[cfg(unix)]
#[test]
fn a_run_that_is_stopped_before_its_start_says_so() {
    let server = Scripted::start(|_| served(""));
    let lab = Lab::with(STEADY);
    let child = lab
        .live(&format!("--endpoint {} --start-at 9000-01-01T00:00:00Z", server.url))
        .spawn()
        .unwrap();
    wait_until(|| lab.path("out/attempts.jsonl").exists());
    lab.run("report out --format md").stops(3, "before it could save");
    signal(&child, "TERM");
    let ran = after(child).exits(130);
    assert_eq!((&ran.json()["passed"], server.received().len()), (&false.into(), 1));
    assert!(!lab.path("out/report.md").exists());
}
