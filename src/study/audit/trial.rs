//! One run of the program, judged.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use throttlelab_core::units::Time;

use super::behaviour::{Behaviour, Terms};
use super::condition::Condition;
use super::evidence::{AuditFinding, FaultyCall};
use super::fault::RetryFault;
use super::findings::findings;
use super::layers::rounds;
use super::requests::Request;
use super::traffic::{MOST_ATTEMPTS, SeenAttempt, Traffic};
use super::waits::{Wait, backs_off, waits_of};

/// How the program ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProgramEnd {
    Succeeded,
    /// With its exit code, unless a signal ended it.
    Failed(Option<i32>),
    /// It was stopped, since there was no more to learn.
    SeenEnough,
    TimedOut,
    TooManyAttempts,
    Interrupted,
}

impl ProgramEnd {
    pub(super) fn is_its_own(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed(_))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum AuditProblem {
    ProgramFailed {
        code: Option<i32>,
    },
    TimedOut {
        after: Time,
    },
    TooManyAttempts {
        attempts: usize,
    },
    Interrupted,
    NothingSent,
    /// It made calls in its first run, and none in this one.
    NothingSentAgain {
        condition: Condition,
    },
    UnknownRoute {
        route: String,
    },
    AllInvalid {
        status: u16,
        code: String,
    },
    NeverRefused,
    Text {
        text: String,
    },
}

pub struct Trial {
    pub condition: Option<Condition>,
    pub traffic: Traffic,
    pub ending: ProgramEnd,
    pub ended_at: Time,
    /// Those that show a fault come first, and then those with the most attempts.
    pub requests: Vec<Request>,
    /// How many kinds of call were let through.
    pub step: usize,
    /// It was stopped while it retried at a steady pace, which it may never have ended.
    pub was_still_retrying: bool,
    pub most_open: usize,
    pub findings: Vec<AuditFinding>,
    /// The faults that it showed, or could have.
    pub tested: Vec<RetryFault>,
    /// No request could succeed, however it was retried.
    was_hopeless: bool,
}

impl Trial {
    pub fn judge(traffic: Traffic, ending: ProgramEnd, ended_at: Time, terms: &Terms) -> Self {
        let condition = terms.condition;
        let seen =
            Behaviour::new(&traffic.attempts, (!ending.is_its_own()).then_some(ended_at), terms);
        let mut findings = findings(&seen);
        findings.retain(|found| condition.is_none_or(|it| it.shows(found.figure)));

        let tests = condition.map_or(&RetryFault::ALL[..], Condition::tests).iter().copied();
        let tested = tests
            .filter(|&it| seen.could_show(it))
            .chain(findings.iter().map(|it| it.figure))
            .collect();
        let was_still_retrying = !ending.is_its_own()
            && condition.is_some_and(Condition::has_no_hint)
            && seen.legs().any(|leg| {
                leg.len() > 3
                    && !backs_off(leg)
                    && leg.last().is_some_and(|it| ended_at < it.at + Time::from_secs(5))
            });
        let (most_open, mut requests) = (seen.most_open(), seen.requests);
        requests.sort_by_cached_key(|request| {
            let is_wrong =
                |wait: Wait| wait.is_early() || wait.is_late() || !wait.failure.is_curable();
            let looks_wrong =
                request.legs.iter().any(|leg| rounds(leg).is_some() || waits_of(leg).any(is_wrong));
            Reverse((looks_wrong, !request.last().answer.served, request.attempts().count()))
        });
        let call =
            requests.first().filter(|_| requests.len() > 1).map(Request::first).map(|worst| {
                FaultyCall {
                    api: worst.api,
                    deployment: traffic
                        .deployments
                        .get(&worst.identity.target)
                        .cloned()
                        .unwrap_or_default(),
                    number: requests.iter().filter(|it| it.first().id <= worst.id).count(),
                }
            });
        for found in &mut findings {
            let is_of_many = found.figure == RetryFault::LostRequests;
            (found.condition, found.call) = (
                condition,
                call.clone().filter(|_| !is_of_many && found.figure.fails_by_default()),
            );
        }
        let step = terms.earlier_steps.count;
        let was_hopeless = !terms.is_curable
            && requests.iter().any(|it| !it.last().answer.served && !is_mistake(it.last()));
        Self {
            condition,
            traffic,
            ending,
            ended_at,
            requests,
            step,
            was_still_retrying,
            most_open,
            findings,
            tested,
            was_hopeless,
        }
    }

    pub fn found(&self, fault: RetryFault) -> bool {
        self.findings.iter().any(|it| it.figure == fault)
    }

    pub fn has_fault(&self) -> bool {
        self.findings.iter().any(|it| it.figure.fails_by_default())
    }

    /// Why it proves nothing, whatever the checks say.
    pub fn problems(&self) -> Vec<AuditProblem> {
        let may_fail =
            self.was_hopeless || self.condition.is_some_and(|it| it != Condition::NoRefusal);
        let ending = match self.ending {
            ProgramEnd::Succeeded | ProgramEnd::SeenEnough => None,
            ProgramEnd::Failed(code) => (!may_fail).then_some(AuditProblem::ProgramFailed { code }),
            ProgramEnd::TimedOut => {
                Some(AuditProblem::TimedOut { after: Time::from_secs(self.ended_at.floor_secs()) })
            }
            ProgramEnd::TooManyAttempts => {
                Some(AuditProblem::TooManyAttempts { attempts: MOST_ATTEMPTS })
            }
            ProgramEnd::Interrupted => return vec![AuditProblem::Interrupted],
        };
        let has_retried = self.requests.len() < self.traffic.attempts.len();
        // A client that leaves was not refused.
        let tests_retries = |seen: &SeenAttempt| {
            !seen.answer.served && !is_mistake(seen) && (has_retried || !seen.client_left)
        };
        let traffic = match (&self.traffic.attempts[..], &self.traffic.unknown_route) {
            ([], Some(route)) => Some(AuditProblem::UnknownRoute { route: route.clone() }),
            ([], None) => Some(match self.condition {
                None | Some(Condition::NoRefusal) => AuditProblem::NothingSent,
                Some(condition) => AuditProblem::NothingSentAgain { condition },
            }),
            (all @ [first, ..], _) if all.iter().all(is_mistake) => {
                Some(AuditProblem::AllInvalid {
                    status: first.answer.status,
                    code: first.answer.error_code.unwrap_or_default().to_owned(),
                })
            }
            (_, Some(route)) if ending.is_some() => {
                Some(AuditProblem::UnknownRoute { route: route.clone() })
            }
            (all, _) => (self.condition.is_none() && !all.iter().any(tests_retries))
                .then_some(AuditProblem::NeverRefused),
        };
        ending.into_iter().chain(traffic).collect()
    }
}

/// A 401 or a 404 is a mistake in the set-up.
fn is_mistake(seen: &SeenAttempt) -> bool {
    seen.is_bad_request() && seen.answer.error_code != Some("context_length_exceeded")
}
