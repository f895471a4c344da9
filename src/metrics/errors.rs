//! A count of failures does not say what to mend, so the first message of each kind is kept.

use serde::{Deserialize, Serialize};
use throttlelab_core::wire::Cause;

use super::{AttemptRecord, RecordedEnding};

/// Beyond this many, a server's codes no longer tell kinds apart.
const MOST_CODED_KINDS: usize = 30;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ErrorKind {
    pub deployment: String,
    pub ending: RecordedEnding,
    pub status: Option<u16>,
    pub cause: Option<Cause>,
    pub code: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ErrorCount {
    #[serde(flatten)]
    pub kind: ErrorKind,
    pub count: u64,
    pub message: String,
}

/// In order of first appearance.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, derive_more::Deref)]
pub struct ErrorLog(Vec<ErrorCount>);

impl ErrorLog {
    /// Counts an attempt if it failed. For a new kind, asks for the message and returns it.
    pub fn add(
        &mut self,
        record: &AttemptRecord,
        message: impl FnOnce() -> String,
    ) -> Option<String> {
        let AttemptRecord { ending, status, cause, .. } = *record;
        if matches!(ending, RecordedEnding::Served | RecordedEnding::Unfinished) {
            return None;
        }
        let (deployment, code) = (record.deployment.to_string(), record.error_code.clone());
        self.count(ErrorKind { deployment, ending, status, cause, code }, 1, message)
    }

    pub fn merge(&mut self, other: Self) {
        for ErrorCount { kind, count, message } in other.0 {
            self.count(kind, count, || message);
        }
    }

    fn count(
        &mut self,
        mut kind: ErrorKind,
        count: u64,
        message: impl FnOnce() -> String,
    ) -> Option<String> {
        if self.len() >= MOST_CODED_KINDS && self.iter().all(|known| known.kind != kind) {
            kind.code = None;
        }
        if let Some(known) = self.0.iter_mut().find(|known| known.kind == kind) {
            known.count = known.count.saturating_add(count);
            return None;
        }
        let message = message();
        self.0.push(ErrorCount { kind, count, message: message.clone() });
        Some(message)
    }
}
