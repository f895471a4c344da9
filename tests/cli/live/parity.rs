//! The same scenario gives the same counts in virtual time and against the mock.

use jiff::Timestamp;

use super::*;

const LIMITERS: [&str; 5] = [
    "standard: { tpm: 60K, rpm: 600, limiter: documented, window_phase: 0s }",
    "standard: { tpm: 60K, rpm: 600, limiter: observed-2024 }",
    "standard: { tpm: 60K, rpm: 600, limiter: observed-2025 }",
    "standard: { tpm: 60K, rpm: 600, limiter: observed-2026 }",
    "provisioned: { ptu: 25 }",
];

/// `None` if this machine was too busy to keep the schedule.
fn live_summary(lab: &Lab) -> Option<Value> {
    let mock = lab.own_mock().start().unwrap();
    let start = Timestamp::now() + Duration::from_secs(3);
    let flags = format!("--endpoint {} --start-at {start} --force", mock.url());
    let child = lab.live(&flags).spawn().unwrap();
    // Clears the test request, then starts the mock's windows with the run.
    wait_until(|| mock.mock().stats().total.attempts > 0 || Timestamp::now() > start);
    wait_until(|| Timestamp::now() + Duration::from_millis(50) > start);
    mock.mock().reset();
    let reset_in_time = Timestamp::now() < start;
    let ran = after(child);
    let was_late = ["behind schedule", "too late"].iter().any(|words| ran.stderr.contains(words));
    (reset_in_time && !was_late).then(|| ran.only())
}

fn compare(limiter: &str, load: &str, strategy: &str) {
    let lab = Lab::with(&format!(
        "deployments:
  main: {{ model: gpt-4o, {limiter}, latency: {{ first_token: 100ms, tokens_per_second: 500 }} }}
workloads:
  chat: {{ {load}, stream: true, output_tokens: 50, max_tokens: 50 }}
strategies: {{ only: {strategy} }}
"
    ));
    let names = ["requests", "succeeded", "attempts", "throttled"];
    let simulated = finish(&mut lab.keyed("run scenario.yaml --json --out virtual")).only();
    let live = (0..5).find_map(|_| live_summary(&lab)).expect("five runs fell behind schedule");
    let (simulated, live) = (counts(&simulated, names), counts(&live, names));
    eprintln!("{limiter}: {names:?} are {simulated:?} in virtual time and {live:?} live");
    assert!(simulated[3] > simulated[0] / 5);
    assert_eq!(simulated[0], live[0]);
    // Retries amplify timing: in virtual time alone, moving the round trip by up to 4 ms gives a
    // standard deviation of up to 0.8% of the successes, and of the attempts for the other counts.
    let allowed = match simulated[2] > simulated[0] {
        true => [0, simulated[1], simulated[2], simulated[2]].map(|whole| whole / 25),
        false => simulated.map(|count| count / 50),
    };
    for ((ours, theirs), allowed) in simulated.into_iter().zip(live).zip(allowed) {
        assert!(ours.abs_diff(theirs) <= allowed, "{limiter}: {simulated:?} and {live:?}");
    }
}

fn on_every_limiter(load: &str, strategy: &str) {
    std::thread::scope(|scope| {
        _ = LIMITERS.map(|limiter| scope.spawn(move || compare(limiter, load, strategy)));
    });
}

#[test]
fn a_short_overload_gives_the_same_counts() {
    let load = "arrivals: even, prompt_tokens: 1000, stages: [steady: { rate: 60/s, for: 2s }]";
    on_every_limiter(load, "none");
}

#[test]
#[ignore = "takes two minutes"]
fn minutes_of_random_load_with_retries_give_the_same_counts() {
    let load = "prompt_tokens: { lognormal: { median: 150, p95: 400 } }, \
                stages: [steady: { rate: 12/s, for: 100s }]";
    on_every_limiter(load, "{ retry: { retries: 2, hint: ignore } }");
}

#[test]
fn adaptive_learns_the_limit_over_http() {
    // The 2026 limiter admits while anything is left. After the test request's 32 tokens, the sixth
    // prompt of 1,000 overdraws 5,500 TPM, which takes 5 s to pay back: longer than the deadline.
    let lab = Lab::with(
        "deployments:
  main: { model: gpt-4o, standard: { tpm: 5500, rpm: 600, limiter: observed-2026 }, latency: none }
workloads:
  chat: { arrivals: even, stages: [steady: { rate: 5/s, for: 2s }], prompt_tokens: 1000, deadline: 1s }
strategies: { only: adaptive }
",
    );
    let mock = lab.own_mock().start().unwrap();
    let summary = lab.run_at(&mock.url(), "").only();
    assert_eq!(counts(&summary, ["requests", "succeeded", "shed", "throttled"]), [10, 6, 4, 0]);
}
