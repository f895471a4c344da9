use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use throttlelab::scenario::{Source, yaml};
use throttlelab::workload::Arrivals;
use throttlelab_core::policy::PRESETS;

use crate::support::{run_strategy, scenario};

const OPEN_LOOP: [&str; 4] = [
    "stages: [steady: { rate: 4/s, for: 70s }]",
    "stages: [burst: { requests: 90 }, ramp: { from: 0/s, to: 6/s, for: 40s }], arrivals: even",
    "stages: [repeat: { times: 3, stages: [burst: { requests: 40, within: 2s }, pause: 25s] }]",
    "stages: [periodic: { low: 0/s, high: 6/s, period: 30s, for: 1m }], arrivals: { gamma: { burstiness: 5 } }",
];
const CLOSED_LOOP: [&str; 3] = [
    "stages: [concurrent: { users: 9, think: 300ms, for: 40s }]",
    "stages: [steady: { rate: 1/s, for: 40s }], agent: { steps: 4, growth: 200, deadline: 50s }",
    "batch: { items: 150, workers: 5, finish_by: 70s }",
];

fn any_strategy() -> impl Strategy<Value = String> {
    let queues = vec![
        "",
        "concurrency: 3",
        "tpm: 40K, shed_late: true, order: size",
        "rpm: 90, capacity: 5, order: lifo",
        "aimd: {}, pause: true, max_wait: 9s",
        "follow_headers: true, order: deadline",
        "adaptive: true, shared: true, order: priority",
    ];
    let routes = vec![
        "null",
        "failover",
        "headroom",
        "spillover",
        "{ pick: weighted, breaker: { half_open: true } }",
        "{ consumer_tpm: 30K, resends: 0 }",
    ];
    let preset = || select(PRESETS.iter().map(|preset| preset.name).collect::<Vec<_>>());
    let outer = select(vec!["none", "tenacity", "{ timeout: 2s, give_up_after: 9s, budget: {} }"]);
    (preset(), outer, select(queues), select(routes)).prop_map(|(preset, outer, queue, route)| {
        format!(
            "{{ preset: {preset}, retry: [{outer}, {{}}], queue: {{ {queue} }}, route: {route} }}"
        )
    })
}

fn any_scenario(loads: Vec<&'static str>) -> impl Strategy<Value = String> {
    let limiters = vec![
        "standard: { tpm: 60K, rpm_window: 1s }",
        "standard: { tpm: 60K, limiter: observed-2024 }",
        "standard: { tpm: 9K, limiter: observed-2025 }",
        "standard: { tpm: 60K, limiter: observed-2026 }",
        "provisioned: { ptu: 15 }",
        "provisioned: { ptu: 15, spillover: spare }",
    ];
    let faults = vec![
        "",
        "{ kind: capacity, share: 40%, hint: 0s }",
        "{ kind: server_error, at: 9s, for: 20s }",
        "{ kind: stalled_stream, share: 10% }",
        "{ kind: unknown_headers }",
        "{ kind: reduced_limit, at: 20s, to: 10% }",
    ];
    (select(limiters), select(faults), select(loads.clone()), select(loads), 1..4, any_strategy(), any_strategy()).prop_map(|(limiter, fault, first, second, clients, one, other)| {
        format!(
            "
drain: 40s
deployments:
  main: {{ {limiter}, faults: [{fault}] }}
  spare: {{ standard: {{ tpm: 20K }} }}
workloads:
  a: {{ {first}, clients: {clients}, stream: true, prompt_tokens: {{ lognormal: {{ median: 500, p95: 6000 }} }}, max_tokens: 150 }}
  b: {{ {second}, priority: 2, deadline: 12s, output_tokens: {{ uniform: {{ min: 0, max: 400 }} }} }}
strategies: {{ one: {one}, other: {other} }}"
        )
    })
}

fn any_load() -> impl Strategy<Value = String> {
    any_scenario([OPEN_LOOP.as_slice(), &CLOSED_LOOP].concat())
}

proptest! {
    #![proptest_config(Config { cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn each_request_ends_exactly_once(text in any_load(), seed: u64) {
        let run = run_strategy(&scenario(&text), 0, seed);
        let counts = run.total.counts;
        let arrived: u64 = run.metrics.timeline.bins.iter().map(|bin| bin.offered).sum();
        prop_assert_eq!((counts.requests, counts.succeeded + counts.failed + counts.shed), (arrived, arrived));
        prop_assert_eq!(counts.attempts, run.attempts.len() as u64);
        let by_deployment: u64 = run.metrics.deployments.values().map(|deployment| deployment.tally.counts.requests).sum();
        prop_assert_eq!(by_deployment, arrived);
        // A request's attempts are numbered in turn and never overlap.
        let mut last = BTreeMap::new();
        for attempt in &run.attempts {
            let (number, done) = last.insert(attempt.request, (attempt.attempt, attempt.done)).unwrap_or((0, attempt.arrived));
            prop_assert!(attempt.attempt == number + 1 && attempt.sent >= done, "{:?}", attempt);
        }
        prop_assert_eq!(last.len() as u64, counts.sent);
    }

    #[test]
    fn a_seed_fixes_the_result_also_from_the_effective_scenario(text in any_load(), seed: u64) {
        let written = scenario(&text);
        let effective = Source::from_text("test", &yaml::to_text(&written.effective)).load().unwrap();
        let (first, second) = (run_strategy(&written, 0, seed), run_strategy(&effective, 0, seed));
        prop_assert_eq!(first.summary(), second.summary());
        prop_assert_eq!(first.attempts, second.attempts);
    }

    #[test]
    fn every_strategy_meets_the_same_requests(text in any_scenario(OPEN_LOOP.to_vec()), seed: u64) {
        let scenario = scenario(&text);
        let mut arrivals = Arrivals::new(&scenario.workloads, seed);
        let offered: Vec<_> = std::iter::from_fn(|| arrivals.pop()).collect();
        for strategy in 0..2 {
            let run = run_strategy(&scenario, strategy, seed);
            prop_assert_eq!(run.total.counts.requests, offered.len() as u64);
            for attempt in &run.attempts {
                let request = &offered[attempt.request as usize];
                prop_assert_eq!((attempt.arrived, attempt.prompt_tokens), (request.arrival.as_secs_f64(), request.shape.prompt_tokens));
            }
        }
    }
}
