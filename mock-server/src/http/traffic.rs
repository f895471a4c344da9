//! Load for the live page, sized from each deployment's limits and sent without a socket.

use std::time::Duration;

use indexmap::IndexMap;
use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::Mock;
use crate::random::Seed;
use crate::service::{Attempt, Outcome, Rules};

/// A burst is this many times what a limit admits.
const BURST_FACTOR: f64 = 1.5;
const LARGEST_BURST: f64 = 20_000.0;
/// For a gateway, which has no limit to size by.
const PLAIN_BURST: f64 = 200.0;
const PLAIN_PROMPT: f64 = 1000.0;
/// Fits the context of every model in the catalog.
const LARGEST_PROMPT: f64 = 8000.0;
/// Steady traffic uses this share of the tokens, and at most this share of the requests.
const STEADY_SHARE: f64 = 0.6;
const STEADY_PER_SECOND: f64 = 5.0;
const TICK: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BurstSize {
    /// Enough to pass the request limit.
    Small,
    /// Enough to pass the token limit.
    Large,
    /// Half of the token limit, which passes it only if it has been lowered.
    Half,
}

#[derive(Debug, Default, Serialize)]
pub struct BurstResult {
    requests: u64,
    prompt_tokens: u64,
    /// By deployment, which is another behind a gateway or after spillover.
    served_by: IndexMap<String, u64>,
    throttled: u64,
    failed: u64,
}

/// The reply is a tenth of the prompt, and uses all of its cap.
fn attempt(deployment: usize, prompt_tokens: f64) -> Attempt {
    let prompt = prompt_tokens.clamp(10.0, LARGEST_PROMPT) as u64;
    Attempt { deployment, ..Attempt::new(prompt, prompt / 10, Some(prompt / 10)) }
}

/// The prompt tokens of such attempts that a minute's limit admits.
fn prompts_a_minute(rules: &Rules) -> f64 {
    rules.token_limit() as f64 * PLAIN_PROMPT
        / rules.charge(&attempt(0, PLAIN_PROMPT)).tokens as f64
}

pub fn burst(mock: &Mock, deployment: usize, size: BurstSize) -> Option<BurstResult> {
    let (count, prompt) = match (mock.deployments().get(deployment)?.rules(), size) {
        (Some(Rules::Standard(rules)), BurstSize::Small) => {
            (rules.requests_per_window as f64 * BURST_FACTOR, 0.0)
        }
        (Some(rules), _) => {
            let prompt = (prompts_a_minute(&rules) / 8.0).min(LARGEST_PROMPT);
            let share = if matches!(size, BurstSize::Half) { 0.5 } else { BURST_FACTOR };
            (prompts_a_minute(&rules) * share / prompt, prompt)
        }
        (None, _) => (PLAIN_BURST, PLAIN_PROMPT),
    };
    let (requests, attempt) = (count.ceil().min(LARGEST_BURST) as u64, attempt(deployment, prompt));
    let mut result =
        BurstResult { requests, prompt_tokens: attempt.prompt_tokens, ..BurstResult::default() };
    for reply in (0..requests).map(|_| mock.send(&attempt)) {
        *match reply.outcome {
            Outcome::Served => result
                .served_by
                .entry(mock.deployments()[reply.deployment].name.clone())
                .or_default(),
            outcome if outcome.cause().is_some() => &mut result.throttled,
            _ => &mut result.failed,
        } += 1;
    }
    Some(result)
}

/// Random arrivals within every deployment's limits, with no retries, for as long as it is polled.
pub async fn steady_traffic(mock: Mock) {
    let flows = mock.deployments().iter().enumerate().filter_map(|(index, settings)| {
        let rules = settings.rules()?;
        let per_second = match rules {
            Rules::Standard(rules) => {
                (rules.rpm as f64 / 60.0 * STEADY_SHARE).min(STEADY_PER_SECOND)
            }
            Rules::Provisioned(_) => STEADY_PER_SECOND,
        };
        Some((
            per_second,
            attempt(index, prompts_a_minute(&rules) * STEADY_SHARE / 60.0 / per_second),
        ))
    });
    let flows: Vec<(f64, Attempt)> = flows.collect();
    let mut rng = Seed::new(1).rng();
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
    loop {
        ticks.tick().await;
        for (per_second, attempt) in &flows {
            if rng.random_bool(per_second * TICK.as_secs_f64()) {
                mock.send(attempt);
            }
        }
    }
}
