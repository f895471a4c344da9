//! The figures of `summary.json`, which targets are judged on. `docs/metrics.md` defines them.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use throttlelab_core::units::Time;
use throttlelab_core::wire::ByCause;

use super::figure::{Amount, figures};
use super::{Counts, DeploymentMetrics, Durations, Metrics, Peak, Tally, ratio};

figures! {
    /// One strategy's entry in `summary.json`.
    Summary<N> {
        #[serde(flatten)]
        total: Figures<N> => Inline,
        cost_usd: Option<f64> => Total,
        /// By span: `1s`, `10s` and `60s`.
        peak_arrivals: IndexMap<String, Peak<N>> => Group,
        max_queue_depth: u64 => Level,
        generator_lag_ms: Percentiles<N> => Group,
        workloads: IndexMap<String, Figures<N>> => Group,
        deployments: IndexMap<String, DeploymentFigures<N>> => Group,
    }
}

figures! {
    Figures<N> {
        on_time: Option<f64> => Share,
        #[serde(flatten)]
        counts: Counts<N> => Inline,
        throttled: N => Total,
        throttled_by: ByCause<N> => Group,
        throttled_share: Option<f64> => Share,
        failed_share: Option<f64> => Share,
        spilled_share: Option<f64> => Share,
        amplification: Option<f64> => Level,
        billed_tokens: N => Total,
        billed: BilledTokens<N> => Group,
        latency_ms: Percentiles<N> => Group,
        first_token_ms: Percentiles<N> => Group,
        attempt_latency_ms: Percentiles<N> => Group,
        per_token_ms: Percentiles<N> => Group,
        queue_wait_ms: Percentiles<N> => Group,
        retry_hint_ms: Percentiles<N> => Group,
        finished_ms: Option<f64> => Milliseconds,
        attempts_per_request: Vec<N> => List,
        by_prompt_size: Vec<SizeClass<N>> => List,
        tasks: TaskFigures<N> => Group,
    }
}

figures! {
    DeploymentFigures<N> {
        #[serde(flatten)]
        figures: Figures<N> => Inline,
        cost_usd: Option<f64> => Total,
        /// By its own limiter, including refusals that spillover or a gateway hid from the client.
        refused: N => Total,
        peak_level_share: Option<f64> => Share,
    }
}

figures! {
    BilledTokens<N> {
        prompt_tokens: N => Total,
        cached_tokens: N => Total,
        output_tokens: N => Total,
        reasoning_tokens: N => Total,
    }
}

figures! {
    Percentiles<N> {
        count: N => Total,
        min: Option<f64> => Milliseconds,
        mean: Option<f64> => Milliseconds,
        p50: Option<f64> => Milliseconds,
        p90: Option<f64> => Milliseconds,
        p95: Option<f64> => Milliseconds,
        p99: Option<f64> => Milliseconds,
        max: Option<f64> => Milliseconds,
    }
}

figures! {
    TaskFigures<N> {
        started: N => Total,
        completed: N => Total,
        on_time: Option<f64> => Share,
        wasted_tokens: N => Total,
        latency_ms: Percentiles<N> => Group,
    }
}

/// Requests whose prompts have from `min_tokens` to `max_tokens`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SizeClass<N = u64> {
    pub min_tokens: u64,
    pub max_tokens: u64,
    pub requests: N,
    pub on_time: f64,
}

impl<N: Amount> Percentiles<N> {
    fn new(times: &Durations, runs: u64) -> Self {
        let [p50, p90, p95, p99] = [0.5, 0.9, 0.95, 0.99].map(|share| times.quantile_ms(share));
        let [min, mean, max] =
            [times.min(), times.mean(), times.max()].map(|time| time.map(Time::as_millis_f64));
        Self { count: N::per_run(times.count(), runs), min, mean, p50, p90, p95, p99, max }
    }
}

impl<N: Amount> Figures<N> {
    fn new(tally: &Tally, runs: u64) -> Self {
        let (counts, billed, throttled) = (tally.counts, tally.billed, tally.throttled_by.total());
        let (each, times) =
            (|total| N::per_run(total, runs), |times| Percentiles::new(times, runs));
        let size_class = |(bits, &requests): (usize, &u64)| {
            let on_time = ratio(tally.on_time_by_size.get(bits).copied().unwrap_or(0), requests)?;
            let (above, requests) = (1u64.checked_shl(bits as u32)?, each(requests));
            Some(SizeClass { min_tokens: above / 2, max_tokens: above - 1, requests, on_time })
        };
        let size_classes = tally.requests_by_size.iter().enumerate().filter_map(size_class);
        Self {
            on_time: tally.on_time_share(),
            counts: counts.map(each),
            throttled: each(throttled),
            throttled_by: tally.throttled_by.map(each),
            throttled_share: ratio(throttled, counts.attempts),
            failed_share: ratio(counts.failed.saturating_add(counts.shed), counts.requests),
            spilled_share: ratio(counts.spilled, counts.attempts),
            amplification: tally.amplification(),
            billed_tokens: each(billed.total_tokens()),
            billed: BilledTokens {
                prompt_tokens: each(billed.prompt_tokens),
                cached_tokens: each(billed.cached_tokens),
                output_tokens: each(billed.output_tokens),
                reasoning_tokens: each(billed.reasoning_tokens),
            },
            latency_ms: times(&tally.latency),
            first_token_ms: times(&tally.first_token),
            attempt_latency_ms: times(&tally.attempt_latency),
            per_token_ms: times(&tally.per_token),
            queue_wait_ms: times(&tally.queue_wait),
            retry_hint_ms: times(&tally.retry_hint),
            finished_ms: (counts.requests > 0).then(|| tally.last_end.as_micros() as f64 / 1000.0),
            attempts_per_request: tally.attempts_per_request.iter().copied().map(each).collect(),
            by_prompt_size: size_classes.collect(),
            tasks: TaskFigures {
                started: each(tally.task_time.count() + tally.tasks_failed),
                completed: each(tally.task_time.count()),
                on_time: tally.tasks_on_time(),
                wasted_tokens: each(tally.task_tokens_wasted),
                latency_ms: times(&tally.task_time),
            },
        }
    }
}

impl<N: Amount> Summary<N> {
    /// Totals are for one of the `runs` that `metrics` pools. Shares and percentiles are of them all.
    pub fn per_run(metrics: &Metrics, runs: u64) -> Self {
        let each = |total| N::per_run(total, runs);
        let deployment = |(index, (name, deployment)): (usize, (&String, &DeploymentMetrics))| {
            let limiter = metrics.timeline.limiter_total(index);
            let figures = DeploymentFigures {
                figures: Figures::new(&deployment.tally, runs),
                cost_usd: deployment.cost(metrics.length).map(|cost| cost / runs as f64),
                refused: each(limiter.refused_by.total()),
                peak_level_share: limiter
                    .token_level
                    .map(|level| (f64::from(level) * 1e4).round() / 1e4),
            };
            (name.clone(), figures)
        };
        let peaks = metrics
            .peaks
            .map(|peak| Peak { requests: each(peak.requests), tokens: each(peak.tokens) });
        let workloads = metrics.workloads.iter();
        Self {
            total: Figures::new(&metrics.total(), runs),
            cost_usd: metrics.cost().map(|cost| cost / runs as f64),
            peak_arrivals: ["1s", "10s", "60s"].map(str::to_owned).into_iter().zip(peaks).collect(),
            max_queue_depth: metrics.timeline.deepest_queue(),
            generator_lag_ms: Percentiles::new(&metrics.generator_lag, runs),
            workloads: workloads
                .map(|(name, tally)| (name.clone(), Figures::new(tally, runs)))
                .collect(),
            deployments: metrics.deployments.iter().enumerate().map(deployment).collect(),
        }
    }
}

impl Summary {
    pub fn of(metrics: &Metrics) -> Self {
        Self::per_run(metrics, 1)
    }

    /// Of a run with these names and no requests, which has every figure.
    pub fn blank<'a>(
        workloads: impl Iterator<Item = &'a String>,
        deployments: impl Iterator<Item = &'a String>,
    ) -> Self {
        Self::of(&Metrics {
            workloads: workloads.map(|name| (name.clone(), Tally::default())).collect(),
            deployments: deployments.map(|name| (name.clone(), Default::default())).collect(),
            ..Metrics::default()
        })
    }
}

figures! {
    /// What an audit's targets can name.
    AuditFigures {
        requests: u64 => Total,
        succeeded: u64 => Total,
        failed: u64 => Total,
        attempts: u64 => Total,
        throttled: u64 => Total,
        throttled_by: ByCause => Group,
        amplification: Option<f64> => Level,
        /// The most attempts that one request took.
        max_attempts: u64 => Level,
        early_retries: u64 => Total,
        late_retries: u64 => Total,
        nested_retries: u64 => Total,
        oversized_retries: u64 => Total,
        bad_request_retries: u64 => Total,
        no_backoff: u64 => Total,
        too_many_attempts: u64 => Total,
        lost_requests: u64 => Total,
        unrecovered: u64 => Total,
        oversized_waits: u64 => Total,
        unjittered_retries: u64 => Total,
        abandoned: u64 => Total,
    }
}
