use throttlelab::metrics::{Durations, Metrics};
use throttlelab_core::units::Time;
use throttlelab_core::wire::Cause;

use crate::support::{AMPLE, assert_near, run, run_one};

#[test]
fn quantiles_are_within_a_thousandth_and_the_ends_are_exact() {
    let mut times = Durations::default();
    assert_eq!(times.quantile(0.5), None);
    (1..=1000).for_each(|step| times.record(Time::from_millis(step * 7)));
    for (share, millis) in [(0.5, 3500.0), (0.95, 6650.0), (0.99, 6930.0)] {
        assert_near(times.quantile(share).unwrap().as_millis_f64(), millis, millis / 1000.0);
    }
    assert_eq!(
        (times.min(), times.quantile(1.0)),
        (Some(Time::from_millis(7)), Some(Time::from_secs(7)))
    );
}

#[test]
fn peaks_use_sliding_windows() {
    let workload = "arrivals: even, prompt_tokens: 90, output_tokens: 10, stages: [steady: { rate: 1/s, for: 95s }, burst: { requests: 30, within: 1500ms }]";
    let peaks = run_one(AMPLE, workload, "none").metrics.peaks;
    // The burst's last request is at 96.45 s, so 8 and 58 steady ones share its windows.
    assert_eq!(peaks.map(|peak| peak.requests), [20, 38, 88]);
    assert_eq!(peaks[2].tokens, 8800);
}

#[test]
fn a_long_run_keeps_a_bounded_timeline_that_loses_nothing() {
    let run = run_one(
        "standard: { tpm: 1000, rpm: 100 }",
        "stages: [steady: { rate: 2/min, for: 7d }]",
        "none",
    );
    let timeline = &run.metrics.timeline;
    assert_eq!((timeline.width, timeline.bins.len()), (Time::from_secs(1200), 504));
    assert_eq!(timeline.bins.iter().map(|bin| bin.offered).sum::<u64>(), run.total.counts.requests);
    assert_eq!(
        timeline.bins.iter().map(|bin| bin.throttled_by.total()).sum::<u64>(),
        run.total.throttled
    );
    assert!(run.total.throttled > 0);
}

#[test]
fn a_spilled_attempt_counts_where_it_was_served_and_as_a_refusal_where_it_was_not() {
    let run = run(&format!(
        "deployments: {{ reserved: {{ provisioned: {{ ptu: 15, spillover: main }} }}, main: {{ {AMPLE} }} }}\nworkloads: {{ w: {{ stages: [burst: {{ requests: 5 }}], prompt_tokens: 20000, output_tokens: 0, max_tokens: 1 }} }}"
    ));
    let summary = run.summary();
    let (reserved, main) = (&summary.deployments["reserved"], &summary.deployments["main"]);
    // The second request crosses the depth of 37,500 and is admitted.
    assert_eq!(
        (reserved.figures.counts.succeeded, reserved.refused, main.figures.counts.succeeded),
        (2, 3, 3)
    );
    assert_eq!((run.total.counts.spilled, run.total.throttled_by[Cause::Utilization]), (3, 0));
}

#[test]
fn saved_metrics_read_back_whole_and_still_merge() {
    let metrics = run_one(
        "standard: { tpm: 20K }",
        "stream: true, stages: [steady: { rate: 1/s, for: 5m }]",
        "openai-python",
    )
    .metrics;
    let mut read: Metrics =
        serde_json::from_str(&serde_json::to_string(&metrics).unwrap()).unwrap();
    assert_eq!(read, metrics);
    read.merge(&metrics);
    assert_eq!(read.total().latency.count(), 2 * metrics.total().latency.count());
    assert_eq!(read.total().latency.quantile(0.9), metrics.total().latency.quantile(0.9));
}

#[test]
fn peaks_are_kept_for_each_deployment_and_for_all_together() {
    let run = run(&format!(
        "deployments: {{ a: {{ {AMPLE} }}, b: {{ {AMPLE} }} }}\nworkloads:\n  early: {{ stages: [burst: {{ requests: 3 }}] }}\n  late: {{ deployment: b, start: 5s, stages: [burst: {{ requests: 4 }}] }}"
    ));
    assert_eq!(run.metrics.peaks.map(|peak| peak.requests), [4, 7, 7]);
    assert_eq!(run.metrics.deployments["a"].peaks.map(|peak| peak.requests), [3; 3]);
}
