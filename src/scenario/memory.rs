//! What a scenario would take in memory, so that one that is too large is refused before it runs.
//!
//! Sizes are in bytes, rounded up from what `benches/peers/scale.py` measures.

use throttlelab_core::problem::Problem;

use super::{Scenario, Strategy, Workload};
use crate::metrics::{LONGEST_LIST, LimiterBin, MOST_BINS};

/// Of the 4 GB that a command may take. The rest is for smaller runs on other threads.
pub const LIMIT: f64 = 3e9;
pub const OPEN_REQUEST: f64 = 1000.0;
const CLIENT: f64 = 400.0;
/// For each deployment that a queue can send to: plainly, and where it learns the limits.
const ROUTE: f64 = 250.0;
const LEARNED_ROUTE: f64 = 3500.0;
/// What `adaptive` keeps for each queue, to put it in order.
const RANKING: f64 = 3000.0;
/// One workload's or deployment's figures for one strategy, as they are written out.
const FIGURES: f64 = 50e3;
/// Its times: for each request while they are listed, and once they are in histograms.
const LISTED_TIMES: f64 = 200.0;
const HISTOGRAMS: f64 = 750e3;
const TRACE_ROW: f64 = 24.0;

/// How often a command plays each strategy.
#[derive(Clone, Copy, Debug)]
pub struct Repeats {
    /// Of a sweep.
    pub points: usize,
    pub limiters: usize,
    pub seeds: u64,
}

impl Repeats {
    pub const ONCE: Self = Self { points: 1, limiters: 1, seeds: 1 };
}

/// What the clients of one run hold before any request.
pub fn of_clients(scenario: &Scenario, strategy: &Strategy) -> f64 {
    let queue = &strategy.policy.queue;
    let adapts = queue.adaptive == Some(true);
    let route = if adapts || queue.follow_headers == Some(true) { LEARNED_ROUTE } else { ROUTE };
    let of_workload = |workload: &Workload| {
        let clients = workload.settings.clients.get() as f64;
        let queues = if queue.shared == Some(true) { 1.0 } else { clients };
        let routes = strategy.pool(workload.deployment).len() as f64;
        clients * CLIENT + queues * (routes * route + if adapts { RANKING } else { 0.0 })
    };
    scenario.workloads.iter().map(of_workload).sum()
}

fn of_results(scenario: &Scenario, repeats: Repeats) -> f64 {
    let deployments = scenario.deployments.len() as f64;
    let names = scenario.workloads.len() as f64 + deployments;
    let times = |requests: f64| match requests * repeats.seeds as f64 {
        pooled if pooled > LONGEST_LIST as f64 => HISTOGRAMS,
        pooled => pooled * LISTED_TIMES,
    };
    let requests = |workload: &Workload| match workload.depends_on_replies() {
        true => f64::INFINITY,
        false => workload.expected_requests(),
    };
    // A route or a gateway can spread the requests over every deployment.
    let even_share = scenario.workloads.iter().map(requests).sum::<f64>() / deployments;
    let histograms = scenario.workloads.iter().map(|it| times(requests(it))).sum::<f64>()
        + deployments * times(even_share);
    // Each bin is held, and then written out.
    let timeline = deployments * (2 * MOST_BINS * size_of::<LimiterBin>()) as f64;
    let figures = names * FIGURES * (repeats.points * repeats.limiters) as f64;
    scenario.strategies.len() as f64 * (figures + timeline + histograms * repeats.limiters as f64)
}

/// Refuses what would not fit, and names the largest part.
pub fn check(scenario: &Scenario, repeats: Repeats) -> Result<(), Problem> {
    let workloads = || scenario.workloads.iter();
    let clients = scenario.strategies.iter().map(|strategy| of_clients(scenario, strategy));
    // The requests of totals, and the copies that `volume` adds, are made as they are needed.
    let logs = workloads().filter_map(|it| it.trace.as_ref()).filter(|trace| !trace.is_totals());
    let rows = logs.map(|trace| trace.reading().requests as f64);
    let parts = [
        (
            clients.fold(0.0, f64::max),
            "its clients; use fewer `clients`, smaller pools or `queue: { shared: true }`",
        ),
        (
            workloads().map(Workload::most_at_once).fold(0.0, f64::max) * OPEN_REQUEST,
            "requests that arrive at once; use a smaller burst, or spread it with `within`",
        ),
        (
            rows.sum::<f64>() * TRACE_ROW * repeats.points as f64,
            "its traces; replay less of them with `for`, or sweep fewer values",
        ),
        (
            of_results(scenario, repeats),
            "the figures of each workload and deployment; use fewer strategies or swept values at a time",
        ),
    ];
    let total: f64 = parts.iter().map(|part| part.0).sum();
    match parts.iter().max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((_, largest)) if total > LIMIT => {
            let (needed, limit) = ((total / 1e8).ceil() / 10.0, LIMIT / 1e9);
            let message = format!(
                "this would take about {needed} GB of memory, and the limit is {limit} GB. Most is for {largest}"
            );
            Err(Problem::at(&["workloads"], message))
        }
        _ => Ok(()),
    }
}
