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
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Audit {
    pub scenario: String,
    /// Without its arguments, which may hold secrets.
    pub program: String,
    pub ending: ProgramEnd,
    pub passed: bool,
    #[serde(flatten)]
    pub figures: AuditFigures,
    pub findings: Vec<AuditFinding>,
    pub checks: Vec<Check>,
    #[serde(default)]
    pub not_tested: Vec<NotTested>,
    #[serde(default)]
    pub frameworks: BTreeSet<Framework>,
    /// Empty unless the audit was a full one.
    #[serde(default)]
    pub conditions: Vec<ConditionResult>,
    /// Why the run proves nothing, whatever the checks say.
    pub problems: Vec<AuditProblem>,
    /// The requests that took the most attempts.
    pub samples: Vec<Vec<SampleAttempt>>,
}

/// A check that the conditions could not have failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NotTested {
    pub expectation: String,
    pub figure: RetryFault,
}

/// One run of a full audit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConditionResult {
    pub condition: Condition,
    pub ending: ProgramEnd,
    pub requests: u64,
    pub succeeded: u64,
    pub attempts: u64,
    pub found: Vec<RetryFault>,
    /// The request that took the most attempts.
    pub sample: Vec<SampleAttempt>,
}

impl ConditionResult {
    pub(super) fn of(condition: Condition, trial: &Trial) -> Self {
        let AuditFigures { requests, succeeded, attempts, .. } =
            figures(&Vec::from_iter(&trial.requests), &[]);
        let longest = trial.requests.iter().min_by_key(|it| Reverse(it.attempts().count()));
        let found = trial.findings.iter().map(|it| it.figure).collect();
        Self {
            condition,
            ending: trial.ending,
            requests,
            succeeded,
            attempts,
            found,
            sample: longest.map(sample).unwrap_or_default(),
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
                Some(known) => known.count += found.count,
                None => findings.push(found.clone()),
            }
        }
        let mut requests = Vec::from_iter(trials.iter().flat_map(|trial| &trial.requests));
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
            match fault_in(&expectation)
                .filter(|fault| check.passed && trials.iter().all(|it| !it.tested.contains(fault)))
            {
                Some(figure) => {
                    not_tested.push(NotTested { expectation: check.expectation, figure })
                }
                None => checks.push(check),
            }
        }
        let problems = Vec::from_iter(trials.iter().flat_map(Trial::problems));
        let stopped =
            trials.iter().find(|it| !it.ending.is_its_own() && it.ending != ProgramEnd::SeenEnough);
        requests.sort_by_key(|request| Reverse(request.attempts().count()));
        Self {
            scenario: scenario.to_owned(),
            program: program.to_owned(),
            ending: stopped.unwrap_or(&trials[0]).ending,
            passed: problems.is_empty() && checks.iter().all(|check| check.passed),
            figures,
            findings,
            checks,
            not_tested,
            problems,
            frameworks: trials.iter().flat_map(|it| it.traffic.frameworks.clone()).collect(),
            conditions: trials
                .iter()
                .filter_map(|it| Some(ConditionResult::of(it.condition?, it)))
                .collect(),
            samples: requests.into_iter().take(SAMPLE_REQUESTS).map(sample).collect(),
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

fn sample(request: &Request) -> Vec<SampleAttempt> {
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
        };
        steps.extend(leg.iter().enumerate().take(SAMPLE_ATTEMPTS).map(step));
    }
    steps.sort_by(|a, b| a.sent_s.total_cmp(&b.sent_s));
    steps.truncate(SAMPLE_ATTEMPTS);
    steps
}
