//! CI acts on the exit code alone, so every error is sorted here into one of a few.

use std::process::ExitCode;

use crate::run::live::{LiveError, Stop};
use crate::run::simulated::SimulationError;
use crate::scenario::ScenarioError;
use crate::store::{FolderError, SavedError};

pub const INTERRUPTED: u8 = 130;

/// A command that ran to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Success {
    Fine,
    ExpectationFailed,
}

impl Success {
    pub fn of(passed: bool) -> Self {
        if passed { Self::Fine } else { Self::ExpectationFailed }
    }

    pub fn exit_code(self) -> ExitCode {
        ExitCode::from(u8::from(self == Self::ExpectationFailed))
    }
}

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    BadInput(String),
    /// The run did not complete, or cannot be trusted.
    #[error("{0}")]
    Incomplete(String),
    #[error("it was interrupted")]
    Interrupted,
}

impl Failure {
    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(match self {
            Self::BadInput(_) => 2,
            Self::Incomplete(_) => 3,
            Self::Interrupted => INTERRUPTED,
        })
    }
}

impl From<ScenarioError> for Failure {
    fn from(error: ScenarioError) -> Self {
        Self::BadInput(error.0)
    }
}

impl From<SimulationError> for Failure {
    fn from(error: SimulationError) -> Self {
        match error {
            SimulationError::Settings(_) => Self::BadInput(error.to_string()),
            _ => Self::Incomplete(error.to_string()),
        }
    }
}

/// Once a folder has been opened, a failure to write means that the run did not complete.
impl From<FolderError> for Failure {
    fn from(error: FolderError) -> Self {
        match error {
            FolderError::Unwritable { .. } => Self::Incomplete(error.to_string()),
            _ => Self::BadInput(error.to_string()),
        }
    }
}

impl From<SavedError> for Failure {
    fn from(error: SavedError) -> Self {
        Self::BadInput(error.to_string())
    }
}

impl From<LiveError> for Failure {
    fn from(error: LiveError) -> Self {
        match error {
            LiveError::Input(_) => Self::BadInput(error.to_string()),
            LiveError::Stopped(Stop::Interrupted) => Self::Interrupted,
            LiveError::Run(_) | LiveError::Stopped(_) => Self::Incomplete(error.to_string()),
            LiveError::Folder(error) => error.into(),
        }
    }
}
