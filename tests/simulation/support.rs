use throttlelab::metrics::{Figures, Metrics, Summary};
use throttlelab::run::simulated::Simulation;
use throttlelab::scenario::{Scenario, Source};

/// A limit that no test reaches.
pub const AMPLE: &str = "standard: { tpm: 1e10, rpm: 1e9 }";
/// Every reply takes exactly one second, and a refusal none.
pub const ONE_SECOND: &str =
    "latency: { round_trip: 0s, first_token: 1s, tokens_per_second: null }";

#[derive(Clone, Debug, PartialEq)]
pub struct Sent {
    pub request: u64,
    pub attempt: u32,
    pub workload: String,
    pub deployment: String,
    pub arrived: f64,
    pub sent: f64,
    pub done: f64,
    pub status: Option<u16>,
    pub prompt_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
}

pub struct Run {
    pub metrics: Metrics,
    pub total: Figures,
    /// In the order they were sent.
    pub attempts: Vec<Sent>,
}

impl Run {
    pub fn summary(&self) -> Summary {
        Summary::of(&self.metrics)
    }

    /// In seconds, to the millisecond.
    pub fn send_times(&self) -> Vec<f64> {
        self.attempts.iter().map(|attempt| (attempt.sent * 1000.0).round() / 1000.0).collect()
    }

    /// From the end of each attempt to the next, for a run of one request.
    pub fn waits(&self) -> Vec<f64> {
        self.attempts
            .windows(2)
            .map(|pair| ((pair[1].sent - pair[0].done) * 1e6).round() / 1e6)
            .collect()
    }

    pub fn request_order(&self) -> Vec<u64> {
        self.attempts.iter().map(|attempt| attempt.request).collect()
    }

    pub fn on_time(&self) -> f64 {
        self.total.on_time.unwrap()
    }
}

#[track_caller]
pub fn scenario(yaml: &str) -> Scenario {
    Source::from_text("test", yaml).load().unwrap_or_else(|error| panic!("{error}"))
}

pub fn run_strategy(scenario: &Scenario, strategy: usize, seed: u64) -> Run {
    let mut attempts = Vec::new();
    let simulation = Simulation::new(scenario, &scenario.strategies[strategy], seed).unwrap();
    let metrics = simulation
        .run(Some(&mut |record| {
            attempts.push(Sent {
                request: record.request,
                attempt: record.attempt,
                workload: record.workload.to_string(),
                deployment: record.deployment.to_string(),
                arrived: record.scheduled_s,
                sent: record.sent_s,
                done: record.done_s,
                status: record.status,
                prompt_tokens: record.prompt_tokens,
                cached_tokens: record.cached_tokens,
                output_tokens: record.output_tokens,
            });
            Ok(())
        }))
        .unwrap();
    attempts.sort_by(|a, b| {
        a.sent.total_cmp(&b.sent).then((a.request, a.attempt).cmp(&(b.request, b.attempt)))
    });
    Run { total: Summary::of(&metrics).total, metrics, attempts }
}

#[track_caller]
pub fn run(yaml: &str) -> Run {
    run_strategy(&scenario(yaml), 0, 1)
}

/// A scenario of one deployment, one workload and one strategy, each given as flow YAML.
pub fn yaml(deployment: &str, workload: &str, strategy: &str) -> String {
    format!(
        "drain: 30d\ndeployments: {{ main: {{ {deployment} }} }}\nworkloads: {{ load: {{ {workload} }} }}\nstrategies: {{ it: {strategy} }}\n"
    )
}

#[track_caller]
pub fn run_one(deployment: &str, workload: &str, strategy: &str) -> Run {
    run(&yaml(deployment, workload, strategy))
}

#[track_caller]
pub fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    assert!(
        (actual - expected).abs() <= tolerance,
        "{actual} is not within {tolerance} of {expected}"
    );
}
