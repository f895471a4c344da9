//! `results.json`: any command's results, under a format version and a kind.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::RESULTS_FILE;

/// Of `summary.json` and whatever else `--json` prints. Added fields do not change it.
pub const SUMMARY_FORMAT: u32 = 1;
/// Format 1 held sentences where this holds data, so each such type has a `Text` variant.
const RESULTS_FORMAT: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ResultKind {
    Run,
    Compare,
    Plan,
    Audit,
}

#[derive(Debug, thiserror::Error)]
pub enum SavedError {
    #[error("cannot read {}: {source}; name a folder that a command wrote its results to", path.display())]
    Unreadable { path: PathBuf, source: io::Error },
    #[error("{} is in format {format}, and this throttlelab reads up to format {latest}; upgrade it", path.display())]
    Newer { path: PathBuf, format: u64, latest: u32 },
    #[error("{} is damaged, or is not what throttlelab saved: {source}; run the command again", path.display())]
    Damaged { path: PathBuf, source: serde_json::Error },
    #[error("{}, line {line}: this is not an attempt of this run", path.display())]
    BadRecord { path: PathBuf, line: u64 },
    /// It is sound, but not what the command needs.
    #[error("{0}")]
    Unsuitable(String),
}

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    format: u32,
    kind: ResultKind,
    results: T,
}

/// A saved JSON file in a format that this version reads.
#[derive(Debug)]
pub struct SavedFile {
    path: PathBuf,
    text: String,
}

impl SavedFile {
    /// The text of `results.json`.
    pub fn encode(kind: ResultKind, results: &impl Serialize) -> String {
        serde_json::to_string(&Envelope { format: RESULTS_FORMAT, kind, results })
            .expect("results have only text keys")
    }

    /// `results.json`, or the folder that holds it.
    pub fn open(path: &Path) -> Result<Self, SavedError> {
        Self::open_named(path, RESULTS_FILE)
    }

    /// The file at `path`, or the one called `name` if that is a folder.
    pub fn open_named(path: &Path, name: &str) -> Result<Self, SavedError> {
        #[derive(Deserialize)]
        struct Head {
            format: u64,
            results: Option<IgnoredAny>,
        }
        let path = if path.is_dir() { path.join(name) } else { path.to_owned() };
        let bytes = fs::read(&path)
            .map_err(|source| SavedError::Unreadable { path: path.clone(), source })?;
        let saved = Self { path, text: encoding_rs::UTF_8.decode(&bytes).0.into_owned() };
        let Head { format, results } = saved.read()?;
        let latest = if results.is_some() { RESULTS_FORMAT } else { SUMMARY_FORMAT };
        if format > latest.into() {
            return Err(SavedError::Newer { path: saved.path, format, latest });
        }
        Ok(saved)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn kind(&self) -> Result<ResultKind, SavedError> {
        #[derive(Deserialize)]
        struct Tag {
            kind: ResultKind,
        }
        Ok(self.read::<Tag>()?.kind)
    }

    /// What [`SavedFile::encode`] was given.
    pub fn results<T: DeserializeOwned>(&self) -> Result<T, SavedError> {
        Ok(self.read::<Envelope<T>>()?.results)
    }

    /// The whole file.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, SavedError> {
        serde_json::from_str(&self.text)
            .map_err(|source| SavedError::Damaged { path: self.path.clone(), source })
    }
}
