//! Keeps a scenario's text, so that an error can show its line in the writer's own terms.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde_json::Value;
use serde_path_to_error::Segment;
use throttlelab_core::problem::{Problem, unknown};

use super::secret::{HIDDEN, is_live_key, mentions_live, reads_as_name, shown_path, star_out_keys};
use super::{Override, Scenario, ScenarioFile, yaml};

const LARGEST_FILE: u64 = 4 << 20;

/// A finished message: what is wrong, where, and how to mend it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ScenarioError(pub String);

#[derive(Clone, Debug, Default)]
pub struct Source {
    /// What messages call it.
    label: String,
    text: String,
    /// Relative paths in the scenario start here.
    folder: PathBuf,
    default_name: String,
    overrides: Vec<Override>,
    written_by_user: bool,
}

impl Source {
    pub fn from_file(path: &Path) -> Result<Self, ScenarioError> {
        let label = path.display().to_string();
        let mut bytes = Vec::new();
        File::open(path).and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)).map_err(|error| {
            ScenarioError(format!("cannot read {label}: {error}; `throttlelab init` writes a scenario to start from"))
        })?;
        if bytes.len() as u64 > LARGEST_FILE {
            return Err(ScenarioError(format!(
                "{label} is over 4 MiB, the limit for a scenario; if it is a trace, name it under `trace:` in one"
            )));
        }
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let folder = path.parent().unwrap_or(path).to_owned();
        Ok(Self { label, folder, ..Self::from_text(&name, &text) })
    }

    /// Relative paths in `text` start in the working folder.
    pub fn from_text(name: &str, text: &str) -> Self {
        let (label, default_name) = (name.to_owned(), name.to_owned());
        Self {
            label,
            text: text.to_owned(),
            default_name,
            written_by_user: true,
            ..Self::default()
        }
    }

    /// Its files are looked for there.
    pub fn in_folder(self, folder: &Path) -> Self {
        Self { folder: folder.to_owned(), ..self }
    }

    /// A scenario that flags describe. Its errors show no text, as the user wrote none.
    pub fn from_flags(name: &str, document: &Value) -> Self {
        Self { written_by_user: false, ..Self::from_text(name, &document.to_string()) }
    }

    pub fn with(mut self, overrides: impl IntoIterator<Item = Override>) -> Self {
        self.overrides.extend(overrides);
        self
    }

    /// A valid scenario, which may have no workloads. See [`Scenario::check_runnable`].
    pub fn load(&self) -> Result<Scenario, ScenarioError> {
        let mut document =
            yaml::parse(&self.text).map_err(|error| self.render(&error.message, error.bytes))?;
        if document.is_null() {
            return Err(ScenarioError(format!(
                "{} is empty; `throttlelab init` writes a scenario to start from",
                self.label
            )));
        }
        for change in &self.overrides {
            change.apply(&mut document).map_err(|message| {
                ScenarioError(star_out_keys(&format!(
                    "cannot set {}: {message}",
                    change.shown_path()
                )))
            })?;
        }
        self.validate(&document).map_err(|it| self.explain(&without_secret(it, &document)))
    }

    fn validate(&self, document: &Value) -> Result<Scenario, Problem> {
        let mut file: ScenarioFile =
            serde_path_to_error::deserialize(document).map_err(problem_of)?;
        file.name.get_or_insert_with(|| self.default_name.clone());
        file.fill_defaults(document);
        let effective = file.effective(document);
        super::resolve::resolve(file, effective, &self.folder)
    }

    /// The problem with its file, line and surroundings.
    pub fn explain(&self, problem: &Problem) -> ScenarioError {
        if !self.written_by_user {
            return ScenarioError(star_out_keys(&problem.message));
        }
        let (path, shown) =
            (problem.path.join("."), shown_path(problem.path.iter().map(String::as_str)));
        let message =
            format!("{shown}{}{}", if path.is_empty() { "" } else { ": " }, problem.message);
        match self.overrides.iter().rfind(|change| change.touches(&path)) {
            Some(change) => ScenarioError(star_out_keys(&format!(
                "{message}\n --> {}, set on the command line",
                change.shown_path()
            ))),
            None => self.render(
                &message,
                yaml::locate(&self.text, &problem.path, problem.message.starts_with("unknown key")),
            ),
        }
    }

    /// Then no line is quoted. This goes by the text, since that may not parse.
    fn has_live_block(&self) -> bool {
        let lines = self.text.lines().filter(|line| !line.trim_start().starts_with('#'));
        lines.map(|line| line.split(" #").next().unwrap_or(line)).any(mentions_live)
    }

    fn render(&self, message: &str, bytes: Option<Range<usize>>) -> ScenarioError {
        let message = &star_out_keys(message);
        let Some(bytes) = bytes else { return ScenarioError(format!("{}: {message}", self.label)) };
        if self.has_live_block() {
            let before = &self.text[..bytes.start];
            let column = before.chars().rev().take_while(|&it| it != '\n').count() + 1;
            let line = before.matches('\n').count() + 1;
            return ScenarioError(format!("{message}\n --> {}:{line}:{column}", self.label));
        }
        // The value of an unknown key, such as `api_key`, could be anything.
        let end = if message.contains("unknown key") { bytes.end } else { self.text.len() };
        let masked = star_out_keys(&self.text[..end]);
        let snippet = Snippet::source(&masked)
            .path(&self.label)
            .annotation(AnnotationKind::Primary.span(bytes));
        ScenarioError(
            Renderer::plain()
                .render(&[Level::ERROR.no_name().primary_title(message).element(snippet)]),
        )
    }
}

/// Messages quote what they found, which under `live` may be a key.
fn without_secret(Problem { path, mut message }: Problem, document: &Value) -> Problem {
    if path.iter().any(|key| is_live_key(key)) {
        let found = path.iter().fold(document, |node, key| &node[key]);
        let found = found.as_str().map_or_else(|| found.to_string(), str::to_owned);
        let keys = path.iter().filter(|key| !reads_as_name(key));
        for text in keys.chain([&found]) {
            message = message.replace(&format!("`{text}`"), HIDDEN);
            message = message.replace(&format!("{text:?}"), HIDDEN);
            if text.get(..8).is_some_and(|start| message.contains(start) && !reads_as_name(text)) {
                message = "this is not valid here; docs/live.md lists what is".to_owned();
            }
        }
    }
    Problem { path, message }
}

pub fn problem_of(error: serde_path_to_error::Error<serde_json::Error>) -> Problem {
    let keys = error.path().iter().filter_map(|segment| match segment {
        Segment::Seq { index } => Some(index.to_string()),
        Segment::Map { key } | Segment::Enum { variant: key } => Some(key.clone()),
        Segment::Unknown => None,
    });
    Problem { path: keys.collect(), message: reword(&error.inner().to_string()) }
}

/// Puts serde's messages in a scenario writer's words.
fn reword(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    for (start, what) in [("unknown field", "key"), ("unknown variant", "choice")] {
        if message.starts_with(start) {
            return unknown(what, quoted.next().unwrap_or_default(), quoted);
        }
    }
    if message.starts_with("missing field") {
        return format!("`{}` is missing here; add it", quoted.next().unwrap_or_default());
    }
    let mismatch =
        message.strip_prefix("invalid type: ").or(message.strip_prefix("invalid value: "));
    let Some((found, expected)) = mismatch.and_then(|rest| rest.rsplit_once(", expected ")) else {
        return message.to_owned();
    };
    let found = match found {
        "null" | "unit value" => "nothing",
        "sequence" => "a list",
        "map" => "a map",
        "unit variant" => "a name without its settings",
        other => other.trim_start_matches("floating point ").trim_start_matches("integer "),
    };
    let expected = match expected {
        "a sequence" => "a list, with `- ` before each item",
        "a boolean" => "true or false",
        "a string" | "path string" => "text; put it in quotes",
        "u64" => "a whole number of zero or more",
        "map with a single key" => "one name with its settings indented under it",
        "string or map" => "a name, alone or with its settings",
        other if other.starts_with("struct") || other.ends_with("variant") => {
            "a map of `key: value` settings"
        }
        other => other,
    };
    format!("found {found}, but expected {expected}")
}
