//! An audit's verdict. A check that could not have failed has not passed.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use throttlelab_core::units::Time;
use throttlelab_core::wire::ByCause;

use super::condition::Condition;
use super::evidence::AuditFinding;
use super::fault::RetryFault;
use super::framework::Framework;
use super::requests::Request;
use super::traffic::SeenAttempt;
use super::trial::{AuditProblem, ProgramEnd, Trial};
use crate::metrics::AuditFigures;
use crate::scenario::{Check, Expectation};

const SAMPLE_REQUESTS: usize = 30;
pub const SAMPLE_ATTEMPTS: usize = 200;

fn figures(requests: &[&Request], findings: &[AuditFinding]) -> AuditFigures {
    let attempts = || requests.iter().flat_map(|request| request.attempts());
    let mut throttled_by = ByCause::default();
    attempts().filter_map(|seen| seen.answer.cause).for_each(|cause| throttled_by[cause] += 1);
    let succeeded = requests.iter().filter(|it| it.last().answer.served).count() as u64;
    let (count, sent) = (requests.len() as u64, attempts().count() as u64);
    let found = |figure| {
        findings.iter().find(|finding| finding.figure == figure).map_or(0, |found| found.count)
    };
    AuditFigures {
        requests: count,
        succeeded,
        failed: count - succeeded,
        attempts: sent,
        throttled: throttled_by.total(),
        throttled_by,
        amplification: (count > 0).then(|| sent as f64 / count as f64),
        max_attempts: requests.iter().map(|it| it.attempts().count()).max().unwrap_or(0) as u64,
        early_retries: found(RetryFault::EarlyRetries),
        late_retries: found(RetryFault::LateRetries),
        nested_retries: found(RetryFault::NestedRetries),
        oversized_retries: found(RetryFault::OversizedRetries),
        bad_request_retries: found(RetryFault::BadRequestRetries),
        no_backoff: found(RetryFault::NoBackoff),
        too_many_attempts: found(RetryFault::TooManyAttempts),
        lost_requests: found(RetryFault::LostRequests),
        unrecovered: found(RetryFault::Unrecovered),
        oversized_waits: found(RetryFault::OversizedWaits),
        unjittered_retries: found(RetryFault::UnjitteredRetries),
        abandoned: found(RetryFault::Abandoned),
    }
}

/// One attempt of a request. Times count from the request's first.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SampleAttempt {
    pub sent_s: f64,
    pub done_s: f64,
    pub status: u16,
    pub served: bool,
    pub retry_after_ms: Option<u64>,
    pub early: bool,
    /// It went to another deployment than the first did.
    #[serde(default)]
    pub failed_over: bool,
    /// For a last attempt: how long the program had then waited, if it was stopped.
    #[serde(default)]
    pub stopped_after_s: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Audit {
    pub scenario: String,
    /// Without its arguments, which may hold secrets.
    pub program: String,
    /// The first of its arguments that is a file.
    #[serde(default)]
    pub script: Option<String>,
    /// Of throttlelab.
    #[serde(default)]
    pub version: Option<String>,
    pub ending: ProgramEnd,
    pub passed: bool,
    #[serde(flatten)]
    pub figures: AuditFigures,
    pub findings: Vec<AuditFinding>,
    pub checks: Vec<Check>,
    #[serde(default)]
    pub not_tested: Vec<NotTested>,
    /// The first that the program called and the mock lacks.
    #[serde(default)]
    pub unknown_route: Option<String>,
    /// Kinds of call that met only one refusal and the real limit.
    #[serde(default)]
    pub unreached_steps: usize,
    /// Of the calls that were at fault.
    #[serde(default)]
    pub frameworks: BTreeSet<Framework>,
    /// Empty unless the audit was a full one.
    #[serde(default)]
    pub conditions: Vec<ConditionResult>,
    /// Why the run proves nothing, whatever the checks say.
    pub problems: Vec<AuditProblem>,
    /// The requests that show the most.
    pub samples: Vec<Vec<SampleAttempt>>,
}

/// A check that the conditions could not have failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NotTested {
    pub expectation: String,
    pub figure: RetryFault,
    /// False if the audit ended before its condition.
    pub was_run: bool,
}

/// One run of a full audit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConditionResult {
    pub condition: Condition,
    /// The kind of call that it was for, from 1.
    pub step: usize,
    pub ending: ProgramEnd,
    pub requests: u64,
    pub succeeded: u64,
    pub attempts: u64,
    pub found: Vec<RetryFault>,
    /// The request that shows the most.
    pub sample: Vec<SampleAttempt>,
}

impl ConditionResult {
    pub(super) fn of(condition: Condition, trial: &Trial) -> Self {
        let AuditFigures { requests, succeeded, attempts, .. } =
            figures(&Vec::from_iter(&trial.requests), &[]);

        let found = trial.findings.iter().map(|it| it.figure).collect();
        Self {
            condition,
            step: trial.step + 1,
            ending: trial.ending,
            requests,
            succeeded,
            attempts,
            found,
            sample: samples(std::slice::from_ref(trial)).next().unwrap_or_default(),
        }
    }
}

impl Audit {
    /// There is at least one trial.
    pub(super) fn of(
        scenario: &str,
        program: &str,
        trials: Vec<Trial>,
        expect: &[Expectation],
    ) -> Self {
        let mut findings: Vec<AuditFinding> = Vec::new();
        for found in trials.iter().flat_map(|trial| &trial.findings) {
            match findings.iter_mut().find(|known| known.figure == found.figure) {
                // The same fault shows under several conditions.
                Some(known) => known.count = known.count.max(found.count),
                None => findings.push(found.clone()),
            }
        }
        let requests = Vec::from_iter(trials.iter().flat_map(|trial| &trial.requests));
        let figures = figures(&requests, &findings);
        let fault_in = |it: &Expectation| {
            RetryFault::ALL.into_iter().find(|fault| it.figure.path == [fault.figure()])
        };
        let unspoken = RetryFault::ALL
            .into_iter()
            .filter(|&fault| {
                fault.fails_by_default()
                    && expect.iter().all(|given| fault_in(given) != Some(fault))
            })
            // A bound on attempts is the user's own word on how many are too many.
            .filter(|&fault| {
                fault != RetryFault::TooManyAttempts
                    || expect.iter().all(|given| given.figure.path != ["max_attempts"])
            })
            .map(|fault| Expectation::parse(&format!("{} == 0", fault.figure()), &figures, &[]))
            .map(|parsed| parsed.expect("each fault is a figure"));
        let (mut checks, mut not_tested) = (Vec::new(), Vec::new());
        for expectation in unspoken.chain(expect.iter().cloned()) {
            let check = expectation.judge(program, |_| Some(&figures));
            match fault_in(&expectation).filter(|fault| check.passed && !is_tested(*fault, &trials))
            {
                Some(figure) => {
                    let was_run = trials.iter().any(|it| {
                        !it.requests.is_empty()
                            && it.ending != ProgramEnd::Interrupted
                            && it.condition.is_none_or(|it| it.tests().contains(&figure))
                    });
                    not_tested.push(NotTested { expectation: check.expectation, figure, was_run })
                }
                None => checks.push(check),
            }
        }
        let problems = Vec::from_iter(trials.iter().flat_map(Trial::problems));
        let stopped =
            trials.iter().find(|it| !it.ending.is_its_own() && it.ending != ProgramEnd::SeenEnough);

        Self {
            scenario: scenario.to_owned(),
            program: program.to_owned(),
            script: None,
            version: Some(env!("CARGO_PKG_VERSION").to_owned()),
            ending: stopped.unwrap_or(&trials[0]).ending,
            passed: problems.is_empty() && checks.iter().all(|check| check.passed),
            figures,
            findings,
            checks,
            not_tested,
            problems,
            frameworks: trials
                .iter()
                .filter(|it| it.has_fault())
                .filter_map(|it| it.requests.first()?.first().framework)
                .collect(),
            unknown_route: trials.iter().find_map(|it| it.traffic.unknown_route.clone()),
            unreached_steps: 0,
            conditions: trials
                .iter()
                .filter_map(|it| Some(ConditionResult::of(it.condition?, it)))
                .collect(),
            samples: samples(&trials).take(SAMPLE_REQUESTS).collect(),
        }
    }

    /// Whether a check that names this finding's figure failed. Other findings are advice.
    pub fn fails_on(&self, finding: &AuditFinding) -> bool {
        self.checks.iter().any(|check| finding.is_why(check))
    }

    pub fn status(&self) -> AuditStatus {
        let missed = self.figures.attempts > 0 && self.checks.iter().any(|check| !check.passed);
        match (self.passed, missed) {
            (true, _) => AuditStatus::Passed,
            (false, true) => AuditStatus::Failed,
            (false, false) => AuditStatus::Inconclusive,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AuditStatus {
    Passed,
    Failed,
    /// It did not pass, yet nothing that the program sent missed a target.
    Inconclusive,
}

/// At every step that was tried, and with nothing to put that in doubt.
fn is_tested(fault: RetryFault, trials: &[Trial]) -> bool {
    let mut meant = trials
        .iter()
        .filter(|it| it.condition.is_none_or(|it| it.tests().contains(&fault)))
        .peekable();
    let is_in_doubt =
        fault == RetryFault::TooManyAttempts && trials.iter().any(|it| it.was_still_retrying);
    trials.iter().any(|it| it.found(fault))
        || (meant.peek().is_some() && meant.all(|it| it.tested.contains(&fault)) && !is_in_doubt)
}

/// Those of a run with a fault come first.
fn samples(trials: &[Trial]) -> impl Iterator<Item = Vec<SampleAttempt>> {
    let mut all = Vec::from_iter(trials.iter().flat_map(|trial| {
        trial.requests.iter().enumerate().map(move |(place, it)| (place, trial, it))
    }));
    all.sort_by_cached_key(|&(place, trial, request)| {
        (!trial.has_fault(), place, Reverse(request.attempts().count()))
    });
    all.into_iter().map(|(_, trial, request)| {
        sample(request, (!trial.ending.is_its_own()).then_some(trial.ended_at))
    })
}

fn sample(request: &Request, stopped_at: Option<Time>) -> Vec<SampleAttempt> {
    let is_open = |seen: &SeenAttempt| !seen.answer.served && seen.id == request.last().id;
    let since_first = |time: Time| (time - request.first().at).as_micros() as f64 / 1e6;
    let mut steps = Vec::new();
    for (place, leg) in request.legs.iter().enumerate() {
        let step = |(index, seen): (usize, &SeenAttempt)| SampleAttempt {
            sent_s: since_first(seen.at),
            done_s: since_first(seen.answer.done),
            status: seen.answer.status,
            served: seen.answer.served,
            retry_after_ms: seen.hint().map(Time::ceil_millis),
            early: index > 0 && seen.at < leg[index - 1].earliest_retry(),
            failed_over: place > 0,
            stopped_after_s: stopped_at
                .filter(|_| is_open(seen))
                .map(|at| since_first(at) - since_first(seen.answer.done)),
        };
        steps.extend(leg.iter().enumerate().take(SAMPLE_ATTEMPTS).map(step));
    }
    steps.sort_by(|a, b| a.sent_s.total_cmp(&b.sent_s));
    steps.truncate(SAMPLE_ATTEMPTS);
    steps
}
