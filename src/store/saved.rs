//! Saved results carry a format and a kind, so that every later release can open them.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::RESULTS_FILE;

/// Of `summary.json` and whatever else `--json` prints. Added fields do not change it.
pub const SUMMARY_FORMAT: u32 = 1;

const RESULTS_FORMAT: u32 = 2;
/// Format 1 has sentences under these keys. They open as the `Text` variant of what is now data.
const SENTENCES: [&str; 6] = ["warnings", "notes", "question", "reason", "evidence", "problems"];

/// These hold only figures, and nearly all of a large file.
const MEASUREMENTS: [&str; 2] = ["strategies", "first_run"];
/// Above what any scenario within the memory limit writes.
const LARGEST_FILE: u64 = 1 << 30;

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
    #[error("{} is larger than 1 GiB, the limit for saved results and baselines; name a file that throttlelab wrote", .0.display())]
    TooLarge(PathBuf),
    #[error("{} is in format {format}, and this throttlelab reads up to format {latest}; upgrade it", path.display())]
    Newer { path: PathBuf, format: u64, latest: u32 },
    #[error("{} is damaged, or is not what throttlelab saved: {source}; run the command again", path.display())]
    Damaged { path: PathBuf, source: serde_json::Error },
    #[error("{}, line {line}: this is not a record that throttlelab wrote for this run", path.display())]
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
        let unreadable = |source| SavedError::Unreadable { path: path.clone(), source };
        let (file, mut bytes) = (File::open(&path).map_err(unreadable)?, Vec::new());
        // A pipe or a device has no size to ask for.
        if file.metadata().map_err(unreadable)?.len() >= LARGEST_FILE
            || file.take(LARGEST_FILE).read_to_end(&mut bytes).map_err(unreadable)? as u64
                == LARGEST_FILE
        {
            return Err(SavedError::TooLarge(path));
        }
        let saved = Self { path, text: encoding_rs::UTF_8.decode(&bytes).0.into_owned() };
        drop(bytes);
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
        let Envelope { format, results, .. } = self.read::<Envelope<&RawValue>>()?;
        let text = if format == 1 { migrate(results) } else { Ok(results.get().into()) };
        text.and_then(|text| serde_json::from_str(&text)).map_err(|source| self.damaged(source))
    }

    fn damaged(&self, source: serde_json::Error) -> SavedError {
        SavedError::Damaged { path: self.path.clone(), source }
    }

    /// The whole file.
    pub fn read<'a, T: Deserialize<'a>>(&'a self) -> Result<T, SavedError> {
        serde_json::from_str(&self.text).map_err(|source| self.damaged(source))
    }
}

/// From format 1. A JSON tree takes many times its text, so the measurements stay as text.
fn migrate(results: &RawValue) -> serde_json::Result<Cow<'_, str>> {
    let mut parts: IndexMap<String, Box<RawValue>> = serde_json::from_str(results.get())?;
    for (key, part) in parts.iter_mut().filter(|(key, _)| !MEASUREMENTS.contains(&key.as_str())) {
        let mut value = serde_json::from_str(part.get())?;
        wrap_sentences(&mut value, SENTENCES.contains(&key.as_str()));
        *part = to_raw_value(&value)?;
    }
    serde_json::to_string(&parts).map(Cow::Owned)
}

fn wrap_sentences(value: &mut Value, is_sentence: bool) {
    match value {
        Value::String(text) if is_sentence => *value = json!({ "kind": "text", "text": text }),
        Value::Array(items) => items.iter_mut().for_each(|item| wrap_sentences(item, is_sentence)),
        // Any key in a scenario is the user's own.
        Value::Object(fields) => (fields.iter_mut().filter(|field| field.0 != "scenario"))
            .for_each(|(key, field)| wrap_sentences(field, SENTENCES.contains(&key.as_str()))),
        _ => {}
    }
}
