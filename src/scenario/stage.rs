//! The shapes that load takes over time, since bursts and not averages are what gets throttled.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use throttlelab_core::problem::Problem;
use throttlelab_core::units::{Count, Factor, Rate, Time};

pub(super) const MOST_STAGES: f64 = 1e8;

/// How arrivals are spaced at a given rate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Spacing {
    /// Independently of each other.
    #[default]
    Poisson,
    /// Evenly, the first at the start.
    Even,
    /// `burstiness` is the variance of the gaps over their squared mean: 1 is Poisson, more clumps.
    Gamma { burstiness: Factor },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Stage {
    Steady {
        rate: Rate,
        #[serde(rename = "for")]
        lasts: Time,
    },
    /// The rate changes in a straight line.
    Ramp {
        from: Rate,
        to: Rate,
        #[serde(rename = "for")]
        lasts: Time,
    },
    /// Exactly this many requests; all at once unless `within` is given.
    Burst {
        requests: Count<1, 10_000_000>,
        #[serde(default)]
        within: Time,
    },
    /// The rate follows a sine wave.
    Periodic {
        low: Rate,
        high: Rate,
        /// Default: a day.
        #[serde(default = "one_day")]
        period: Time,
        /// When in the stage the first peak comes. Default: after half a period.
        peak_at: Option<Time>,
        #[serde(rename = "for")]
        lasts: Time,
    },
    /// Each user sends, waits for the request to end, thinks, and sends again.
    Concurrent {
        users: Count<1, 1_000_000>,
        #[serde(default)]
        think: Time,
        #[serde(rename = "for")]
        lasts: Time,
    },
    /// No requests for this long.
    Pause(Time),
    Repeat {
        times: Count<1, 10_000_000>,
        stages: Vec<Stage>,
    },
}

fn one_day() -> Time {
    Time::DAY
}

impl Stage {
    pub fn length(&self) -> Time {
        match self {
            Self::Steady { lasts, .. }
            | Self::Ramp { lasts, .. }
            | Self::Periodic { lasts, .. }
            | Self::Concurrent { lasts, .. }
            | Self::Burst { within: lasts, .. }
            | Self::Pause(lasts) => *lasts,
            Self::Repeat { times, stages } => total_length(stages) * times.get(),
        }
    }

    /// The rate a second after `seconds`, and the requests expected by then.
    fn rate_and_total(&self, seconds: f64) -> (f64, f64) {
        match *self {
            Self::Steady { rate, .. } => (rate.per_second(), rate.per_second() * seconds),
            Self::Ramp { from, to, lasts } => {
                let risen = (to.per_second() - from.per_second()) * seconds / lasts.as_secs_f64();
                (from.per_second() + risen, (from.per_second() + risen / 2.0) * seconds)
            }
            Self::Periodic { low, high, period, peak_at, .. } => {
                let turn = std::f64::consts::TAU / period.as_secs_f64();
                let peak = peak_at.unwrap_or(period.scaled(0.5)).as_secs_f64();
                let mean = low.per_second().midpoint(high.per_second());
                let swing = high.per_second() - mean;
                let (sine, cosine) = (turn * (seconds - peak)).sin_cos();
                (
                    mean + swing * cosine,
                    mean * seconds + swing * (sine + (turn * peak).sin()) / turn,
                )
            }
            _ => (0.0, 0.0),
        }
    }

    /// Requests a second. Only steady, ramp and periodic stages have a rate.
    pub fn rate_at(&self, seconds: f64) -> f64 {
        self.rate_and_total(seconds).0
    }

    /// The integral of [`Stage::rate_at`].
    pub fn expected_by(&self, seconds: f64) -> f64 {
        self.rate_and_total(seconds).1
    }

    /// Closed-loop users count once each, since their pace depends on the replies.
    pub fn expected_requests(&self) -> f64 {
        match self {
            Self::Burst { requests, .. } => requests.get() as f64,
            Self::Concurrent { users, .. } => users.get() as f64,
            Self::Repeat { times, stages } => {
                times.get() as f64 * stages.iter().map(Self::expected_requests).sum::<f64>()
            }
            _ => self.expected_by(self.length().as_secs_f64()),
        }
    }

    pub fn played_stages(&self) -> f64 {
        match self {
            Self::Repeat { times, stages } => {
                times.get() as f64 * stages.iter().map(Self::played_stages).sum::<f64>()
            }
            _ => 1.0,
        }
    }

    fn check(&self) -> Result<(), Problem> {
        let refuse = |path: &[&str], message: &str| Err(Problem::at(path, message));
        let no_load = "a rate of 0 sends nothing; give a rate above zero, or use a stage such as `pause: 30s`";
        match self {
            Self::Repeat { stages, .. } if stages.is_empty() => {
                refuse(&["repeat", "stages"], "there is nothing to repeat; add a stage")
            }
            Self::Repeat { .. } if self.played_stages() > MOST_STAGES => refuse(
                &["repeat", "times"],
                "this plays more than 100,000,000 stages, the limit; repeat it fewer times",
            ),
            Self::Repeat { stages, .. } => {
                check_all(stages).map_err(|problem| problem.under(&["repeat"]))
            }
            Self::Burst { .. } => Ok(()),
            _ if self.length().is_zero() => {
                refuse(&[], "this stage lasts 0s; give it a length such as `for: 1m`")
            }
            Self::Steady { rate, .. } if rate.per_second() == 0.0 => {
                refuse(&["steady", "rate"], no_load)
            }
            Self::Ramp { from, to, .. } if from.per_second() + to.per_second() == 0.0 => {
                refuse(&["ramp", "to"], no_load)
            }
            Self::Periodic { period, .. } if period.is_zero() => {
                refuse(&["periodic", "period"], "the period is 0s; give one such as 24h")
            }
            Self::Periodic { high, .. } if high.per_second() == 0.0 => {
                refuse(&["periodic", "high"], no_load)
            }
            Self::Periodic { low, high, .. } if low.per_second() > high.per_second() => refuse(
                &["periodic", "low"],
                &format!("`low` ({low}) is above `high` ({high}); swap them"),
            ),
            _ => Ok(()),
        }
    }

    /// The users and think time of each closed loop, and its length over all repeats.
    pub(super) fn closed_loops(&self) -> Vec<(u64, Time, Time)> {
        match self {
            Self::Concurrent { users, think, lasts } => vec![(users.get(), *think, *lasts)],
            Self::Repeat { times, stages } => {
                let once = stages.iter().flat_map(Self::closed_loops);
                once.map(|(users, think, lasts)| (users, think, lasts * times.get())).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The most requests that it starts in one instant, itself and not through a nested stage.
    pub(super) fn most_at_once(&self) -> u64 {
        match self {
            Self::Burst { requests, within } if within.is_zero() => requests.get(),
            Self::Concurrent { users, .. } => users.get(),
            _ => 0,
        }
    }

    /// This stage and those nested in it.
    pub fn walk(&self) -> Box<dyn Iterator<Item = &Self> + '_> {
        match self {
            Self::Repeat { stages, .. } => Box::new(stages.iter().flat_map(Self::walk)),
            _ => Box::new(std::iter::once(self)),
        }
    }
}

pub fn total_length(stages: &[Stage]) -> Time {
    stages.iter().fold(Time::ZERO, |sum, stage| sum + stage.length())
}

pub(super) fn check_all(stages: &[Stage]) -> Result<(), Problem> {
    stages.iter().enumerate().try_for_each(|(index, stage)| {
        stage.check().map_err(|problem| problem.under(&["stages", &index.to_string()]))
    })
}
