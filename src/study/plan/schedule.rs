//! Lays a scenario out as recurring load, and says which spans of it are judged.

use std::ops::Range;

use throttlelab_core::units::{Count, Time};

use crate::scenario::{Scenario, Spacing, Stage, TokenSize, Workload};
use crate::trace::Trace;

/// Long enough for every limiter window to turn over many times.
pub(super) const SETTLING: Time = Time::from_secs(600);

#[derive(Clone, Debug)]
pub(super) struct LoadSchedule {
    /// What is run. Each repeat of a batch job is a workload of its own, after the original ones.
    pub scenario: Scenario,
    /// For each of its workloads, the original's index.
    pub origins: Vec<usize>,
    /// For each original workload, the requests expected in one pass.
    pub expected: Vec<f64>,
    /// The first starts on idle limiters, as `run` does; a second lies in the load's steady state.
    pub spans: Vec<JudgedSpan>,
    /// No request that is judged arrives after this.
    pub last_arrival: Time,
}

#[derive(Clone, Debug)]
pub(super) struct JudgedSpan {
    pub arrivals: Range<Time>,
    /// The whole passes of the load that it holds.
    pub passes: u64,
    pub length: Time,
}

impl LoadSchedule {
    pub fn once(scenario: Scenario) -> Self {
        let span =
            JudgedSpan { arrivals: Time::ZERO..Time::NEVER, passes: 1, length: period(&scenario) };
        let origins = (0..scenario.workloads.len()).collect();
        let expected = scenario.workloads.iter().map(Workload::expected_requests).collect();
        Self { origins, expected, spans: vec![span], last_arrival: Time::NEVER, scenario }
    }

    pub fn as_planned(scenario: Scenario, judged: Time) -> Self {
        if scenario.plan.once {
            Self::once(scenario)
        } else {
            Self::recurring(scenario, SETTLING, judged)
        }
    }

    /// The steady span starts after `warm_up` and lasts whole passes, at least `judged`.
    pub fn recurring(scenario: Scenario, warm_up: Time, judged: Time) -> Self {
        let period = period(&scenario);
        let passes_in = |time: Time| time.as_nanos().div_ceil(period.as_nanos());
        let passes = passes_in(judged).max(passes_to_sample(&scenario));
        let steady = warm_up..warm_up + period * passes;
        let overrun =
            |workload: &Workload| match (&workload.settings.agent, workload.settings.batch) {
                (Some(agent), _) => {
                    let longest_step = agent.think + workload.settings.deadline + SETTLING;
                    steady.end + agent.deadline.min(longest_step * agent.steps.get())
                }
                (_, Some(batch)) => {
                    let rounds = passes_in(steady.end - workload.settings.start).max(1);
                    batch.finish_by + period * (rounds - 1)
                }
                _ => steady.end,
            };
        let last_arrival = scenario.workloads.iter().map(overrun).fold(steady.end, Time::max);
        // Load goes on while the last judged requests retry.
        let rounds = passes_in(last_arrival + scenario.drain.min(SETTLING)) + 1;

        let Self { mut scenario, mut origins, expected, .. } = Self::once(scenario);
        for index in 0..origins.len() {
            let later_jobs = repeat(&mut scenario.workloads[index], rounds, period);
            origins.extend(later_jobs.iter().map(|_| index));
            scenario.workloads.extend(later_jobs);
        }
        for deployment in &mut scenario.deployments {
            let timed = deployment.faults.iter().filter(|fault| fault.lasts.is_some());
            let again = timed
                .filter(|fault| fault.at < period)
                .flat_map(|fault| (1..rounds).map(|round| fault.delayed(period * round)));
            let again: Vec<_> = again.collect();
            deployment.faults.extend(again);
        }
        let spans = vec![
            JudgedSpan { arrivals: Time::ZERO..period, passes: 1, length: period },
            JudgedSpan { arrivals: steady, passes, length: period * passes },
        ];
        Self { scenario, origins, expected, spans, last_arrival }
    }

    pub fn originals(&self) -> &[Workload] {
        &self.scenario.workloads[..self.expected.len()]
    }

    pub fn last_span(&self) -> &JudgedSpan {
        &self.spans[self.spans.len() - 1]
    }

    /// Up to the end of the last span.
    pub fn passes_played(&self) -> f64 {
        let JudgedSpan { arrivals, passes, length } = self.last_span();
        *passes as f64 * (1.0 + arrivals.start.as_secs_f64() / length.as_secs_f64())
    }
}

/// A load so light that a pass may hold no request is judged over enough passes to hold some.
fn passes_to_sample(scenario: &Scenario) -> u64 {
    const FEWEST_REQUESTS: f64 = 10.0;
    const MOST_PASSES: u64 = 2000;
    if scenario.workloads.iter().any(|workload| {
        workload.settings.batch.is_some() || workload.closed_loops().next().is_some()
    }) {
        return 1;
    }
    let lightest =
        scenario.workloads.iter().map(Workload::expected_requests).fold(f64::INFINITY, f64::min);
    let all: f64 = scenario.workloads.iter().map(Workload::expected_requests).sum();
    // A rare workload beside a heavy one is left to the many seeds.
    let affordable = (10_000.0 / all) as u64;
    ((FEWEST_REQUESTS / lightest).ceil() as u64).min(affordable).min(MOST_PASSES)
}

/// The time from the start of the load to the start of its repeat.
pub(super) fn period(scenario: &Scenario) -> Time {
    let cycle = |workload: &Workload| match &workload.trace {
        Some(trace) => workload.settings.start + trace.cycle(),
        None => workload.ends(),
    };
    let has_rate = |workload: &Workload| {
        let mut stages = workload.settings.stages.iter().flat_map(Stage::walk);
        workload.trace.as_ref().is_some_and(|trace| !trace.span().is_zero())
            || stages.any(|stage| !matches!(stage, Stage::Burst { .. } | Stage::Repeat { .. }))
    };
    let period = scenario.workloads.iter().map(cycle).max().unwrap_or_default();
    // A lone burst or job says nothing of what follows it, so it comes at most once a minute.
    let shortest =
        if scenario.workloads.iter().any(has_rate) { Time::MILLISECOND } else { Time::MINUTE };
    period.max(shortest)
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

/// Cuts load that never changes down to [`SETTLING`], as its repeats stand for the rest.
pub(super) fn shorten_if_steady(scenario: &mut Scenario) {
    let length = scenario.length();
    let mut faults = scenario.deployments.iter().flat_map(|deployment| &deployment.faults);
    let timeless = faults.all(|fault| fault.is_active(Time::ZERO) && fault.ends() == Time::NEVER);
    let lengths = scenario.workloads.iter_mut().map(unchanging_length);
    if let Some(lengths) = lengths.collect::<Option<Vec<&mut Time>>>()
        && timeless
        && lengths.iter().all(|lasts| **lasts == length)
    {
        lengths.into_iter().for_each(|lasts| *lasts = length.min(SETTLING));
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
