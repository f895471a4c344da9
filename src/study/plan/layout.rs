//! The stretches of a load on which a size is judged, each laid out as a scenario to run.

use std::ops::Range;

use throttlelab_core::units::{Count, Time};

use crate::scenario::{AgentSettings, Scenario, Spacing, Stage, TokenSize, Workload};
use crate::trace::Trace;

/// Long enough for every limiter window to turn over many times.
pub(super) const SETTLING: Time = Time::from_secs(600);
/// Two turns of a minute's window.
pub(super) const BRIEF_SETTLING: Time = Time::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stretch {
    /// The load as it is written, on idle limiters, as `run` and `compare` play it.
    AsWritten,
    /// A load of up to an hour, repeated without a break.
    Repeating,
    /// One hour of a longer load, played from `lead` before it.
    Hour { start: Time, lead: Time },
}

#[derive(Clone, Debug)]
pub(super) struct Layout {
    /// Each repeat of a batch job is a workload of its own, after the original ones.
    pub scenario: Scenario,
    /// For each of its workloads, the original's index.
    pub origins: Vec<usize>,
    pub original_count: usize,
    /// The arrivals that count.
    pub judged: Range<Time>,
    /// The whole passes of the load among them, or `None` for a part of one.
    pub passes: Option<u64>,
}

impl Layout {
    pub fn as_written(scenario: Scenario) -> Self {
        let original_count = scenario.workloads.len();
        let origins = (0..original_count).collect();
        Self { origins, original_count, judged: Time::ZERO..Time::NEVER, passes: Some(1), scenario }
    }

    /// What a batch job has left depends on all that came before, so beside one nothing is skipped.
    pub fn part(mut scenario: Scenario, judged: Range<Time>, lead: Time) -> Self {
        if !has_batch(&scenario) {
            let from = judged.start - lead;
            scenario.workloads.iter_mut().for_each(|workload| workload.skip_to(from));
            for faults in scenario.deployments.iter_mut().map(|deployment| &mut deployment.faults) {
                *faults = faults.iter().filter_map(|fault| fault.skipping(from)).collect();
            }
        }
        Self { judged, passes: None, ..Self::as_written(scenario) }
    }

    pub fn repeating(scenario: Scenario, warm_up: Time, passes: u64) -> Self {
        let period = period(&scenario);
        let judged = warm_up..warm_up + period * passes;
        let mut layout = Self { judged, passes: Some(passes), ..Self::as_written(scenario) };
        // Load goes on while the last judged requests retry.
        let end = layout.last_arrival() + layout.scenario.drain.min(SETTLING);
        let (rounds, scenario) =
            (end.as_nanos().div_ceil(period.as_nanos()) + 1, &mut layout.scenario);
        for index in 0..layout.original_count {
            let later_jobs = repeat(&mut scenario.workloads[index], rounds, period);
            layout.origins.extend(later_jobs.iter().map(|_| index));
            scenario.workloads.extend(later_jobs);
        }
        for faults in scenario.deployments.iter_mut().map(|deployment| &mut deployment.faults) {
            // One that starts after the load has ended is no part of it.
            faults.retain(|fault| fault.at < period);
            let timed = faults.iter().filter(|fault| fault.lasts.is_some());
            let again =
                timed.flat_map(|fault| (1..rounds).map(|round| fault.delayed(period * round)));
            faults.extend(again.collect::<Vec<_>>());
        }
        layout
    }

    pub fn originals(&self) -> &[Workload] {
        &self.scenario.workloads[..self.original_count]
    }

    /// Of the judged part.
    pub fn length(&self) -> Time {
        if self.judged.end == Time::NEVER {
            period(&self.scenario)
        } else {
            self.judged.end - self.judged.start
        }
    }

    /// No request of a task or a job that is judged arrives after this.
    pub fn last_arrival(&self) -> Time {
        let overrun = |workload: &Workload| match workload.settings.batch {
            Some(batch) => batch.finish_by - workload.settings.start,
            None => longest_task(workload),
        };
        self.judged.end + self.originals().iter().map(overrun).max().unwrap_or_default()
    }
}

fn longest_task(workload: &Workload) -> Time {
    let longest = |agent: &AgentSettings| {
        agent
            .deadline
            .min((agent.think + workload.settings.deadline + SETTLING) * agent.steps.get())
    };
    workload.settings.agent.as_ref().map_or(Time::ZERO, longest)
}

/// By when as many requests and tasks are under way as there will be.
pub(super) fn warm_up(scenario: &Scenario) -> Time {
    let each = scenario
        .workloads
        .iter()
        .map(|it| it.settings.deadline.min(SETTLING).max(longest_task(it)));
    each.fold(BRIEF_SETTLING, Time::max)
}

pub(super) fn has_batch(scenario: &Scenario) -> bool {
    scenario.workloads.iter().any(|workload| workload.settings.batch.is_some())
}

/// Whether its hours can differ, so that the worst must be found.
pub(super) fn is_long(scenario: &Scenario) -> bool {
    let mut timed = scenario.workloads.iter().filter(|workload| workload.settings.batch.is_none());
    timed.any(|workload| workload.ends() > Time::HOUR + Time::MINUTE)
}

/// The time from the start of the load to the start of its repeat.
pub(super) fn period(scenario: &Scenario) -> Time {
    /// A trace shorter than this is of one burst, and shows no rate.
    const LONGEST_BURST: Time = Time::from_secs(10);
    let cycle = |workload: &Workload| match &workload.trace {
        Some(trace) => workload.settings.start + trace.cycle(),
        None => workload.ends(),
    };
    let has_rate = |workload: &Workload| {
        let mut stages = workload.settings.stages.iter().flat_map(Stage::walk);
        workload.trace.as_ref().is_some_and(|trace| trace.span() >= LONGEST_BURST)
            || stages.any(|stage| !matches!(stage, Stage::Burst { .. } | Stage::Repeat { .. }))
    };
    let period = scenario.workloads.iter().map(cycle).max().unwrap_or_default();
    // A lone burst or job says nothing of what follows it, so it comes at most once a minute.
    period.max(if scenario.workloads.iter().any(has_rate) { Time::SECOND } else { Time::MINUTE })
}

/// Makes `workload` play `rounds` times. A batch job cannot, so its later runs are returned.
fn repeat(workload: &mut Workload, rounds: u64, period: Time) -> Vec<Workload> {
    let length = workload.ends() - workload.settings.start;
    if let Some(trace) = &mut workload.trace {
        *trace = trace.repeated(rounds, period);
    } else if let Some(batch) = workload.settings.batch {
        let later = |round: u64| {
            let mut job = workload.clone();
            job.name = format!("{} {round}", job.name);
            job.settings.start += period * round;
            job.settings.batch.insert(batch).finish_by += period * round;
            job
        };
        return (1..rounds).map(later).collect();
    } else if let Some(lasts) = unchanging_length(workload).filter(|_| length == period) {
        *lasts = period * rounds;
    } else {
        let mut stages = std::mem::take(&mut workload.settings.stages);
        stages.push(Stage::Pause(period - length));
        workload.settings.stages = vec![Stage::Repeat { times: Count::clamped(rounds), stages }];
    }
    Vec::new()
}

/// The length of a workload that is the same from start to end.
fn unchanging_length(workload: &mut Workload) -> Option<&mut Time> {
    match workload.settings.stages.as_mut_slice() {
        [Stage::Steady { lasts, .. } | Stage::Concurrent { lasts, .. }] => Some(lasts),
        _ => None,
    }
}

/// Cuts load that never changes down to `longest`, as its repeats stand for the rest.
pub(super) fn shorten_if_steady(scenario: &mut Scenario, longest: Time) {
    let length = scenario.length();
    let mut faults = scenario.deployments.iter().flat_map(|deployment| &deployment.faults);
    let timeless = faults.all(|fault| fault.is_active(Time::ZERO) && fault.ends() == Time::NEVER);
    let lengths = scenario.workloads.iter_mut().map(unchanging_length);
    if let Some(lengths) = lengths.collect::<Option<Vec<&mut Time>>>()
        && timeless
        && lengths.iter().all(|lasts| **lasts == length)
    {
        lengths.into_iter().for_each(|lasts| *lasts = length.min(longest));
    }
}

/// Whether every seed gives it the same requests at the same times.
pub(super) fn is_regular(workload: &Workload) -> bool {
    let settings = &workload.settings;
    let growth = settings.agent.as_ref().map_or(&None, |agent| &agent.growth);
    let sizes =
        [&settings.prompt_tokens, &settings.output_tokens, &settings.reasoning_tokens, growth];
    (settings.stages.is_empty() || settings.arrivals == Spacing::Even)
        && workload.trace.as_ref().is_none_or(Trace::is_exact)
        && sizes.into_iter().flatten().all(|size| matches!(size, TokenSize::Fixed(_)))
}
