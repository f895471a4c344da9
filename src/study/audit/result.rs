//! An audit's verdict. A run that tested no retry must not pass.

use serde::{Deserialize, Serialize};
use throttlelab_core::units::Time;
use throttlelab_core::wire::ByCause;

use super::RetryFault;
use super::findings::{AuditFinding, findings};
use super::log::{MOST_ATTEMPTS, SeenAttempt};
use super::requests::{Attempts, requests};
use crate::metrics::AuditFigures;
use crate::scenario::{Check, Expectation};

/// These figures must be zero, unless an expectation speaks of them.
const FAULTS: [&str; 5] =
    ["nested_retries", "early_retries", "late_retries", "oversized_retries", "bad_request_retries"];
const SAMPLE_REQUESTS: usize = 30;
pub const SAMPLE_ATTEMPTS: usize = 200;

/// How the program ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProgramEnd {
    Succeeded,
    /// With its exit code, unless a signal ended it.
    Failed(Option<i32>),
    TimedOut,
    TooManyAttempts,
    Interrupted,
}

fn figures(requests: &[Attempts], findings: &[AuditFinding]) -> AuditFigures {
    let attempts = || requests.iter().flatten();
    let mut throttled_by = ByCause::default();
    attempts().filter_map(|seen| seen.answer.cause).for_each(|cause| throttled_by[cause] += 1);
    let succeeded = attempts().filter(|seen| seen.answer.served).count() as u64;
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
        max_attempts: requests.iter().map(Vec::len).max().unwrap_or(0) as u64,
        early_retries: found(RetryFault::EarlyRetries),
        late_retries: found(RetryFault::LateRetries),
        nested_retries: found(RetryFault::NestedRetries),
        oversized_retries: found(RetryFault::OversizedRetries),
        bad_request_retries: found(RetryFault::BadRequestRetries),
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
    /// Why the run proves nothing, whatever the checks say.
    pub problems: Vec<AuditProblem>,
    /// The requests that took the most attempts.
    pub samples: Vec<Vec<SampleAttempt>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum AuditProblem {
    ProgramFailed { code: Option<i32> },
    TimedOut { after: Time },
    TooManyAttempts { attempts: usize },
    Interrupted,
    NothingSent,
    AllInvalid { status: u16, code: String },
    NeverRefused,
    Text { text: String },
}

/// What happened, before it is judged.
pub(super) struct Observed {
    pub attempts: Vec<SeenAttempt>,
    pub ending: ProgramEnd,
    pub ended_at: Time,
}

impl Audit {
    pub(super) fn judge(
        scenario: &str,
        program: &str,
        observed: &Observed,
        expect: &[Expectation],
    ) -> Self {
        let requests = requests(&observed.attempts);
        let was_stopped = !matches!(observed.ending, ProgramEnd::Succeeded | ProgramEnd::Failed(_));
        let findings = findings(&requests, was_stopped.then_some(observed.ended_at));
        let figures = figures(&requests, &findings);

        let unspoken = FAULTS
            .iter()
            .filter(|&&figure| expect.iter().all(|given| given.figure.path != [figure]))
            .map(|figure| Expectation::parse(&format!("{figure} == 0"), &figures, &[]))
            .map(|parsed| parsed.expect("each fault is a figure"));
        let checks: Vec<Check> = unspoken
            .chain(expect.iter().cloned())
            .map(|expectation| expectation.judge(program, |_| Some(&figures)))
            .collect();
        let problems = problems(observed, figures.max_attempts > 1);
        Self {
            scenario: scenario.to_owned(),
            program: program.to_owned(),
            ending: observed.ending,
            passed: problems.is_empty() && checks.iter().all(|check| check.passed),
            figures,
            findings,
            checks,
            problems,
            samples: samples(requests),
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

fn problems(observed: &Observed, has_retried: bool) -> Vec<AuditProblem> {
    let ending = match observed.ending {
        ProgramEnd::Succeeded => None,
        ProgramEnd::Failed(code) => Some(AuditProblem::ProgramFailed { code }),
        ProgramEnd::TimedOut => {
            Some(AuditProblem::TimedOut { after: Time::from_secs(observed.ended_at.floor_secs()) })
        }
        ProgramEnd::TooManyAttempts => {
            Some(AuditProblem::TooManyAttempts { attempts: MOST_ATTEMPTS })
        }
        ProgramEnd::Interrupted => Some(AuditProblem::Interrupted),
    };
    // A 401 or a 404 is a mistake in the set-up, and a client that leaves was not refused.
    let is_mistake = |seen: &SeenAttempt| {
        seen.is_bad_request() && seen.answer.error_code != Some("context_length_exceeded")
    };
    let tests_retries = |seen: &SeenAttempt| {
        !seen.answer.served && !is_mistake(seen) && (has_retried || !seen.client_left)
    };
    let traffic = match &observed.attempts[..] {
        [] => Some(AuditProblem::NothingSent),
        all @ [first, ..] if all.iter().all(is_mistake) => Some(AuditProblem::AllInvalid {
            status: first.answer.status,
            code: first.answer.error_code.unwrap_or_default().to_owned(),
        }),
        all => (!all.iter().any(tests_retries)).then_some(AuditProblem::NeverRefused),
    };
    ending.into_iter().chain(traffic).collect()
}

fn samples(mut requests: Vec<Attempts>) -> Vec<Vec<SampleAttempt>> {
    requests.sort_by_key(|request| std::cmp::Reverse(request.len()));
    let steps = |request: &Attempts| {
        let since_first = |time: Time| (time - request[0].arrival.at).as_micros() as f64 / 1e6;
        let step = |(index, seen): (usize, &SeenAttempt)| SampleAttempt {
            sent_s: since_first(seen.arrival.at),
            done_s: since_first(seen.answer.done),
            status: seen.answer.status,
            served: seen.answer.served,
            retry_after_ms: seen.hint().map(Time::ceil_millis),
            early: index > 0 && seen.arrival.at < request[index - 1].earliest_retry(),
        };
        request.iter().enumerate().take(SAMPLE_ATTEMPTS).map(step).collect()
    };
    requests.iter().take(SAMPLE_REQUESTS).map(steps).collect()
}
