use throttlelab::scenario::bundled::BUNDLED;

use crate::support::{AMPLE, Run, assert_near, run_one, run_strategy, scenario, yaml};

const LIMITERS: [&str; 4] = ["documented", "observed-2024", "observed-2025", "observed-2026"];
const MIXED: &str = "prompt_tokens: { lognormal: { median: 900, p95: 4000 } }, output_tokens: { uniform: { min: 20, max: 300 } }, max_tokens: 300, deadline: 30s";
const SWELLS: &str = "stages: [repeat: { times: 4, stages: [steady: { rate: 1/s, for: 100s }, steady: { rate: 8/s, for: 45s }] }]";

fn standard(limiter: &str, more: &str) -> String {
    format!("standard: {{ tpm: 200K, limiter: {limiter} }}, {more}")
}

fn every_limiter(more: &str) -> impl Iterator<Item = String> {
    LIMITERS
        .into_iter()
        .map(move |limiter| standard(limiter, more))
        .chain([format!("provisioned: {{ ptu: 100 }}, {more}")])
}

fn http_429s(run: &Run) -> usize {
    run.attempts.iter().filter(|attempt| attempt.status == Some(429)).count()
}

/// `adaptive`, then the better on time of the SDK and no retries, then the SDK's 429s.
fn contest(deployment: &str, workload: &str) -> (Run, f64, usize) {
    let [adaptive, sdk, none] = ["adaptive", "openai-python", "none"]
        .map(|strategy| run_one(deployment, workload, strategy));
    (adaptive, sdk.on_time().max(none.on_time()), http_429s(&sdk))
}

#[test]
fn it_is_on_time_more_often_with_a_tenth_of_the_429s_under_every_limiter() {
    for deployment in every_limiter("") {
        let (adaptive, rival, sdk_throttled) = contest(&deployment, &format!("{SWELLS}, {MIXED}"));
        assert!(adaptive.on_time() > rival, "{deployment}: {} against {rival}", adaptive.on_time());
        assert!(
            http_429s(&adaptive) * 10 <= sdk_throttled,
            "{deployment}: {} against {sdk_throttled}",
            http_429s(&adaptive)
        );
    }
}

#[test]
fn it_keeps_up_without_headers_beside_other_clients_and_through_faults() {
    for (fault, clients) in [
        ("kind: missing_headers", 1),
        ("kind: unknown_headers, at: 2m", 1),
        ("kind: other_traffic, rate: 1/s, tokens: 1500", 1),
        ("kind: reduced_limit, at: 2m, for: 4m, to: 40%", 1),
        ("kind: capacity, share: 30%", 1),
        ("kind: stream_refusal, share: 30%, hint: 2s", 1),
        ("kind: slow, at: 2m, for: 1m, factor: 20", 1),
        ("kind: server_error, share: 5%", 8),
        ("kind: seconds_in_retry_after_ms", 1),
    ] {
        for deployment in every_limiter(&format!("faults: [{{ {fault} }}]")) {
            let (adaptive, rival, sdk_throttled) = contest(
                &deployment,
                &format!("{SWELLS}, {MIXED}, stream: true, clients: {clients}"),
            );
            assert!(
                adaptive.on_time() > rival - 0.01,
                "{deployment}: {} against {rival}",
                adaptive.on_time()
            );
            assert!(
                http_429s(&adaptive) < sdk_throttled,
                "{deployment}: {} against {sdk_throttled}",
                http_429s(&adaptive)
            );
        }
    }
}

#[test]
fn in_steady_overload_no_size_starves_and_few_tokens_are_lost_whatever_binds() {
    let request_limits =
        LIMITERS[2..].iter().map(|it| format!("standard: {{ tpm: 2M, rpm: 180, limiter: {it} }}"));
    let both = "model: gpt-4.1, standard: { tpm: 200K, limiter: observed-2026 }".to_owned();
    for deployment in every_limiter("").chain(request_limits).chain([both]) {
        let workload = format!("stages: [steady: {{ rate: 5/s, for: 30m }}], {MIXED}");
        let [ours, sdk] =
            ["adaptive", "openai-python"].map(|it| run_one(&deployment, &workload, it).total);
        assert!(ours.on_time >= sdk.on_time, "{deployment}: {:?}", [ours.on_time, sdk.on_time]);
        let tokens =
            ours.counts.prompt_tokens_served as f64 / sdk.counts.prompt_tokens_served as f64;
        assert!(tokens >= 0.95, "{deployment}: {tokens}");
        for (own, other) in ours.by_prompt_size.iter().zip(&sdk.by_prompt_size) {
            let is_rare = own.requests * 50 < ours.counts.requests;
            assert!(
                is_rare || own.on_time >= other.on_time / 2.0,
                "{deployment}: {own:?} against {other:?}"
            );
        }
    }
}

#[test]
fn it_follows_a_limit_that_is_raised_after_the_headers_have_stopped() {
    let faults =
        "faults: [{ kind: reduced_limit, for: 3m, to: 25% }, { kind: missing_headers, at: 2m }]";
    for limiter in &LIMITERS[2..] {
        // Half of the whole limit, and twice the lowered one.
        let load = "arrivals: even, stages: [steady: { rate: 100/min, for: 15m }], deadline: 10s";
        let run = run_one(&standard(limiter, faults), load, "adaptive");
        let served_late_on =
            run.attempts.iter().filter(|it| it.arrived >= 600.0 && it.status == Some(200));
        assert_eq!(served_late_on.count(), 500, "{limiter}");
    }
}

#[test]
fn after_a_month_of_traffic_and_changes_it_does_as_well_as_on_its_first_day() {
    let day = "repeat: { times: 30, stages: [steady: { rate: 6/s, for: 5m }, steady: { rate: 1/min, for: 1435m }] }";
    let faults = "faults: [{ kind: limiter_change, at: 5d, for: 5d, limiter: documented }, { kind: limiter_change, at: 10d, for: 5d, limiter: observed-2025 }, { kind: reduced_limit, at: 15d, for: 5d, to: 30% }, { kind: missing_headers, at: 20d, for: 5d }]";
    let run = run_one(
        &standard("observed-2026", faults),
        &format!("arrivals: even, stages: [{day}], {MIXED}"),
        "adaptive",
    );
    let on_day = |day: f64, status| {
        run.attempts
            .iter()
            .filter(|it| (it.arrived / 86_400.0).floor() == day && it.status == Some(status))
            .count() as f64
    };
    assert_near(on_day(29.0, 200) / on_day(0.0, 200), 1.0, 0.02);
    assert_eq!(on_day(29.0, 429), 0.0);
}

#[test]
fn it_uses_the_whole_limit_in_steady_overload() {
    for limiter in LIMITERS {
        let run = run_one(
            &standard(limiter, ""),
            &format!("stages: [steady: {{ rate: 6/s, for: 20m }}], {MIXED}"),
            "adaptive",
        );
        let minutes_of_quota = run.total.counts.charged_tokens as f64 / 200_000.0;
        assert!(minutes_of_quota > 19.5, "{limiter}: {minutes_of_quota}");
    }
}

#[test]
fn it_passes_a_burst_through_either_request_window() {
    for window in ["1s", "10s"] {
        let deployment = format!("standard: {{ tpm: 1M, rpm: 600, rpm_window: {window} }}");
        let run = run_one(
            &deployment,
            "stages: [burst: { requests: 400 }], prompt_tokens: 100",
            "adaptive",
        );
        assert_eq!(run.on_time(), 1.0, "{window}");
        // Slow start grows by √2 in the 50 ms that the first refusal takes: 42 past a window of 100.
        assert!(run.total.throttled <= 42, "{window}: {}", run.total.throttled);
    }
}

#[test]
fn with_ample_quota_it_costs_under_a_second_even_on_a_cold_burst() {
    let run = run_one(
        AMPLE,
        &format!(
            "stages: [burst: {{ requests: 1000 }}, steady: {{ rate: 50/s, for: 20s }}], {MIXED}"
        ),
        "adaptive",
    );
    assert_eq!((run.on_time(), run.total.amplification), (1.0, Some(1.0)));
    assert_near(run.total.queue_wait_ms.max.unwrap(), 0.0, 1000.0);
}

#[test]
fn it_never_retries_an_oversized_request_or_holds_others_for_it() {
    for limiter in LIMITERS {
        let workload = "stages: [steady: { rate: 10/min, for: 10m }], prompt_tokens: { mix: [{ weight: 4, tokens: 500 }, { tokens: 40000 }] }";
        let run =
            run_one(&format!("standard: {{ tpm: 30K, limiter: {limiter} }}"), workload, "adaptive");
        assert!(run.attempts.iter().all(|attempt| attempt.attempt == 1), "{limiter}");
        assert_eq!(run.summary().total.by_prompt_size[0].on_time, 1.0, "{limiter}");
    }
}

#[test]
fn it_sends_requests_that_are_large_beside_the_limit() {
    for deployment in every_limiter("") {
        let (adaptive, rival, _) =
            contest(&deployment, "stages: [steady: { rate: 3/min, for: 1h }], prompt_tokens: 120K");
        assert!(
            adaptive.on_time() > rival - 0.01,
            "{deployment}: {} against {rival}",
            adaptive.on_time()
        );
    }
}

#[test]
fn it_loses_nothing_when_the_deadline_leaves_little_time_to_wait() {
    for deployment in every_limiter("") {
        let (adaptive, rival, _) =
            contest(&deployment, &format!("{SWELLS}, {}", MIXED.replace("30s", "4s")));
        assert!(
            adaptive.on_time() > rival - 0.01,
            "{deployment}: {} against {rival}",
            adaptive.on_time()
        );
    }
}

#[test]
fn a_shared_queue_keeps_quota_for_the_better_priority() {
    let scenario =
        throttlelab::scenario::bundled::find("noisy-neighbour").unwrap().source().load().unwrap();
    let gateway = scenario
        .strategies
        .iter()
        .position(|strategy| strategy.name == "adaptive-gateway")
        .unwrap();
    // Chat needs under half of the quota, and the back-fill can wait five minutes.
    for seed in 1..4 {
        let chat = run_strategy(&scenario, gateway, seed).summary().workloads["chat"].on_time;
        assert!(chat > Some(0.98), "{chat:?}");
    }
}

#[test]
fn it_recovers_after_an_outage() {
    let deployment = standard(
        "documented",
        "faults: [{ kind: missing_headers }, { kind: server_error, at: 1m, for: 5m }]",
    );
    let run = run_strategy(
        &scenario(&yaml(
            &deployment,
            "arrivals: even, stages: [steady: { rate: 1/s, for: 10m }]",
            "adaptive",
        )),
        0,
        1,
    );
    let served_after = run
        .attempts
        .iter()
        .filter(|attempt| attempt.arrived >= 360.0 && attempt.status == Some(200));
    assert_eq!(served_after.count(), 240);
}

#[test]
fn every_bundled_scenario_runs_and_accounts_for_its_requests() {
    for bundled in BUNDLED {
        let scenario = bundled
            .source()
            .in_folder("scenarios".as_ref())
            .load()
            .unwrap_or_else(|error| panic!("{error}"));
        for index in (0..scenario.strategies.len()).filter(|_| scenario.check_simulable().is_ok()) {
            let counts = run_strategy(&scenario, index, 1).total.counts;
            assert!(counts.succeeded > 0, "{}", bundled.name);
            assert_eq!(
                counts.requests,
                counts.succeeded + counts.failed + counts.shed,
                "{}",
                bundled.name
            );
        }
    }
}

#[test]
fn other_clients_use_does_not_pass_for_its_cap() {
    let others = "faults: [{ kind: other_traffic, for: 1s, rate: 1/min, tokens: 27K }]";
    let deployment = format!(
        "model: gpt-4.1, standard: {{ tpm: 30K, limiter: observed-2026 }}, {others}, {}",
        crate::support::ONE_SECOND
    );
    let workload = "arrivals: even, stages: [steady: { rate: 12/min, for: 5m }], max_tokens: 32000";
    assert_eq!(run_one(&deployment, workload, "adaptive").on_time(), 1.0);
}

#[test]
fn where_the_cap_is_charged_one_refusal_shows_that_it_is_too_large() {
    let workload =
        "arrivals: even, stages: [steady: { rate: 12/min, for: 50s }], max_tokens: 32000";
    let run = run_one(
        "model: gpt-4.1, standard: { tpm: 30K, limiter: documented }",
        workload,
        "adaptive",
    );
    assert_eq!((run.total.counts.attempts, run.total.counts.shed), (1, 9));
}

#[test]
fn with_seconds_for_milliseconds_the_sdk_gives_up_in_moments_and_it_does_not() {
    let scenario =
        throttlelab::scenario::bundled::find("seconds-as-ms").unwrap().source().load().unwrap();
    let sdk = run_strategy(&scenario, 0, 1);
    // Two hints of at most 60 ms, and three round trips of 50 ms.
    let last_tries =
        Vec::from_iter(sdk.attempts.iter().filter(|it| it.attempt == 3 && it.arrived > 180.0));
    assert!(last_tries.len() > 50 && last_tries.iter().all(|it| it.done - it.arrived <= 0.271));
    assert_eq!(run_strategy(&scenario, 2, 1).on_time(), 1.0);
}

#[test]
fn it_does_not_take_a_spillover_s_limit_for_the_whole_capacity() {
    let text = "
deployments:
  reserved: { model: gpt-4.1, provisioned: { ptu: 100, spillover: paygo } }
  paygo: { model: gpt-4.1, standard: { tpm: 200K } }
workloads:
  chat:
    stages: [steady: { rate: 2/s, for: 3m }, steady: { rate: 7/s, for: 3m }, steady: { rate: 2/s, for: 3m }]
    prompt_tokens: 1200
    max_tokens: 500
    deadline: 20s
strategies: { sdk: openai-python, ours: adaptive }";
    let [sdk, ours] = [0, 1].map(|strategy| run_strategy(&scenario(text), strategy, 1).on_time());
    assert!(ours >= sdk, "{ours} against {sdk}");
}
