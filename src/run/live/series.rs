//! Live runs one after another, under one set of caps and with time for limiters to clear between.

use std::time::Duration;

use jiff::Timestamp;
use throttlelab_core::units::Time;

use super::error::Result;
use super::{LiveError, LiveProgress, SendPlan, Session};
use crate::metrics::{ErrorLog, Metrics, RecordWriter};
use crate::run::warnings::Warning;
use crate::run::{LiveRun, RunResults, Setup, saved};
use crate::scenario::{Scenario, Shard, Strategy};
use crate::store::{
    OutputFolder, RECORDS_FILE, ResultKind, SavedFile, UNFINISHED_FILE, seed_records_file,
};

/// A run is distorted if over one attempt in a hundred leaves later than this.
const TOLERATED_LAG: Time = Time::from_millis(100);

pub enum SeriesEvent<'a> {
    Warning(&'a Warning),
    CoolingDown { next: &'a str, until: Timestamp },
    Progress { strategy: &'a str, progress: &'a LiveProgress<'a> },
    RunEnded,
}

/// A series that has passed its test request, and has sent no load yet.
pub struct RunSeries<'a> {
    pub plan: SendPlan<'a>,
    pub session: Session,
    /// Each run's strategy and seed, in order.
    pub runs: &'a [(&'a Strategy, u64)],
    pub shard: Option<Shard>,
    pub start: Timestamp,
    pub on_event: Box<dyn FnMut(SeriesEvent)>,
}

#[derive(Default)]
pub struct SeriesOutput {
    /// Of the runs that began, in order.
    pub metrics: Vec<Metrics>,
    /// How many of them ran to their end.
    pub completed: usize,
    pub warnings: Vec<Warning>,
    /// Why the series did not complete or cannot be trusted.
    pub problem: Option<LiveError>,
    pub errors: ErrorLog,
}

/// What a series was asked to do, from which its first run of each strategy becomes a result.
pub struct FirstRound<'a> {
    pub scenario: &'a Scenario,
    pub setup: Setup,
    pub live: LiveRun,
}

impl FirstRound<'_> {
    fn so_far(&self, output: &SeriesOutput) -> RunResults {
        let (mut setup, mut live) = (self.setup.clone(), self.live.clone());
        setup.warnings.extend(output.warnings.iter().cloned());
        live.problem = output.problem.as_ref().map(LiveError::to_string);
        live.errors = output.errors.clone();
        let strategies = self.scenario.strategy_names().zip(output.metrics.iter().cloned());
        RunResults {
            live: Some(live),
            ..RunResults::new(self.scenario, setup, strategies.collect())
        }
    }

    /// What to save before the next run.
    pub fn unfinished(&self, output: &SeriesOutput) -> String {
        let mut results = self.so_far(output);
        if let Some(live) = &mut results.live {
            live.under_way = self.scenario.strategy_names().nth(output.metrics.len());
        }
        SavedFile::encode(ResultKind::Run, &results)
    }

    pub fn results(&self, output: &SeriesOutput, folder: &OutputFolder) -> RunResults {
        let mut results = self.so_far(output);
        if let Some(live) = results.live.as_mut().filter(|live| live.shard.is_none()) {
            // Records that a full disk damaged must not cost the results too.
            let predictions =
                saved::predictions(&[folder.path().to_owned()], &self.scenario.deployments);
            live.predictions = predictions.unwrap_or_default();
        }
        results
    }
}

impl<'a> RunSeries<'a> {
    /// `judged` names the strategies whose targets count once shards are merged.
    pub fn first_round(&self, setup: Setup, judged: Vec<String>) -> FirstRound<'a> {
        let started_at = self.start.to_string();
        let live = LiveRun { shard: self.shard, started_at, judged, ..LiveRun::default() };
        FirstRound { scenario: self.plan.scenario, setup, live }
    }

    /// `so_far` gives what to save before each run, in case the process is killed. Seeds after the
    /// first have record files of their own.
    pub fn run(
        mut self,
        folder: &mut OutputFolder,
        so_far: impl Fn(&SeriesOutput) -> String,
    ) -> Result<SeriesOutput> {
        let (scenario, cool_down) = (self.plan.scenario, self.plan.cool_down());
        let mut output =
            SeriesOutput { warnings: self.plan.warnings().collect(), ..Default::default() };
        output.warnings.iter().for_each(|warning| (self.on_event)(SeriesEvent::Warning(warning)));
        folder.clear()?;
        for (number, &(strategy, seed)) in self.runs.iter().enumerate() {
            let other_seed = (seed != self.runs[0].1).then(|| seed_records_file(seed));
            let fresh = self.runs[..number].iter().all(|run| run.1 != seed);
            let file =
                folder.open_in_place(other_seed.as_deref().unwrap_or(RECORDS_FILE), fresh)?;
            folder.replace_in_place(UNFINISHED_FILE, &so_far(&output))?;
            if number > 0 {
                // Shards cannot tell each other when they are done, so they allow the longest.
                let longest = scenario.length() + scenario.drain + Time::SECOND;
                let ended = self
                    .shard
                    .map_or_else(Timestamp::now, |_| self.start + Duration::from(longest));
                self.start = ended + Duration::from(cool_down);
                (self.on_event)(SeriesEvent::CoolingDown {
                    next: &strategy.name,
                    until: self.start,
                });
            }
            let mut show = |progress: &LiveProgress| {
                (self.on_event)(SeriesEvent::Progress { strategy: &strategy.name, progress })
            };
            let (run, records) = ((strategy, seed), &mut RecordWriter::new(file));
            let ran = self.session.run(
                &self.plan,
                run,
                self.start,
                (records, &mut output.errors),
                &mut show,
            );
            (self.on_event)(SeriesEvent::RunEnded);
            let stop = ran.map_or_else(Some, |ran| {
                if ran.held > 0 {
                    let held = Warning::HeldByCeiling {
                        strategy: strategy.name.clone(),
                        attempts: ran.held,
                    };
                    (self.on_event)(SeriesEvent::Warning(&held));
                    output.warnings.push(held);
                }
                output.problem =
                    output.problem.take().or_else(|| lateness(&strategy.name, &ran.metrics));
                output.metrics.push(ran.metrics);
                ran.stop
            });
            if let Some(stop) = stop {
                output.problem = Some(stop.into());
                break;
            }
            output.completed += 1;
        }
        Ok(output)
    }
}

fn lateness(strategy: &str, metrics: &Metrics) -> Option<LiveError> {
    let lag = metrics.generator_lag.quantile(0.99).filter(|&lag| lag > TOLERATED_LAG)?;
    Some(LiveError::Run(format!(
        "the generator fell behind schedule: 1% of the attempts of `{strategy}` left {} or more late, \
         which changes the load and adds to latency. Use a less busy machine, or split the load with --shard",
        Time::from_millis(lag.ceil_millis())
    )))
}

pub fn refuse_if_late(start: Timestamp) -> Result<()> {
    let now = Timestamp::now();
    if now <= start {
        return Ok(());
    }
    Err(LiveError::Run(format!(
        "it is {now:.0}, too late to start at {start}, so no load was sent; give a later --start-at"
    )))
}
