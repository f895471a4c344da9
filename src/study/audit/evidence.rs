//! A fault that was found, with its evidence.

use serde::{Deserialize, Serialize};
use throttlelab_core::units::Time;
use throttlelab_core::wire::Api;

use super::condition::Condition;
use super::fault::RetryFault;
use crate::scenario::Check;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AuditFinding {
    pub figure: RetryFault,
    pub count: u64,
    pub evidence: FaultEvidence,
    /// In a full audit, where the evidence is from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub condition: Option<Condition>,
    /// Where the program makes several kinds of call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<FaultyCall>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FaultyCall {
    pub api: Api,
    pub deployment: String,
    /// Which of the run's requests it was, from 1.
    pub number: usize,
}

/// The worst case of a fault.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum FaultEvidence {
    Wait { hint: Time, waited: Time, reads_ms_as_seconds: bool },
    StillWaiting { hint: Time, waited: Time },
    Resent,
    ResentAfter { status: u16, code: Option<String> },
    Rounds { attempts: usize, rounds: usize },
    WaitedAlike,
    Hurried { retries: usize, longest_wait: Time },
    KeptOn { attempts: usize },
    FanOut { at_once: usize, lost: usize, of: usize },
    GaveUp { attempt: usize, status: u16, left_early: bool },
    Text { text: String },
}

impl AuditFinding {
    pub(super) fn counted(
        figure: RetryFault,
        count: usize,
        evidence: FaultEvidence,
    ) -> Option<Self> {
        (count > 0).then_some(Self {
            figure,
            count: count as u64,
            evidence,
            condition: None,
            call: None,
        })
    }

    /// Whether `check` failed on this finding's figure.
    pub fn is_why(&self, check: &Check) -> bool {
        !check.passed && check.expectation.trim_start().starts_with(&self.figure.figure())
    }
}
