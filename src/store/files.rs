//! The files of a result. Users have files of the same names, so ours are told by what is in them.

use std::fs;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde_json::Value;

pub const SUMMARY_FILE: &str = "summary.json";
pub const RESULTS_FILE: &str = "results.json";
/// Stands in for `results.json` from the first send until the run's results are written.
pub const UNFINISHED_FILE: &str = "unfinished.json";
pub const RECORDS_FILE: &str = "attempts.jsonl";
pub const REPORT_FILE: &str = "report.html";
pub const MARKDOWN_FILE: &str = "report.md";
pub const SERIES_FILE: &str = "series.csv";
pub const JUNIT_FILE: &str = "junit.xml";
pub const CHARTS_FOLDER: &str = "charts";

const ASIDE: &str = "-throttlelab";
const SEED_RECORDS: (&str, &str) = ("attempts-seed-", ".jsonl");
/// Bytes at each end of a file that are enough to recognise it.
const SAMPLE: u64 = 4096;

/// Ends each file that has no other sign of where it came from. A renamed copy is the user's.
pub fn signature(name: &str) -> String {
    format!("<!-- Written by throttlelab as {name} -->\n")
}

/// For a comparison's seeds after the first.
pub fn seed_records_file(seed: u64) -> String {
    format!("{}{seed}{}", SEED_RECORDS.0, SEED_RECORDS.1)
}

/// Where a report goes when the user has a file at `path`.
pub(super) fn aside(path: &Path) -> PathBuf {
    let [stem, extension] = [path.file_stem(), path.extension()].map(Option::unwrap_or_default);
    path.with_file_name(format!("{}{ASIDE}.{}", stem.display(), extension.display()))
}

/// The name that the file has when nothing is in its way.
fn usual_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy().replace(ASIDE, "");
    let seed = name.strip_prefix(SEED_RECORDS.0).and_then(|it| it.strip_suffix(SEED_RECORDS.1));
    if seed.is_some_and(|seed| seed.parse::<u64>().is_ok()) { RECORDS_FILE.into() } else { name }
}

/// Whether other commands look for it by name, so that it cannot be put aside.
pub(super) fn has_fixed_name(path: &Path) -> bool {
    [SUMMARY_FILE, RESULTS_FILE, UNFINISHED_FILE, RECORDS_FILE].contains(&&*usual_name(path))
}

/// Whether throttlelab wrote it. A link never counts.
pub(super) fn is_ours(path: &Path) -> bool {
    let name = usual_name(path);
    let is_chart =
        name.ends_with(".svg") && path.parent().is_some_and(|it| it.ends_with(CHARTS_FOLDER));
    let is_known = is_chart
        || has_fixed_name(path)
        || [REPORT_FILE, MARKDOWN_FILE, SERIES_FILE, JUNIT_FILE].contains(&&*name);
    let Some((opening, ending)) = is_known.then(|| ends_of(path)).flatten() else {
        return false;
    };
    let has_format_then = |key: &str| {
        let text: String = opening.split_whitespace().collect();
        let rest = text.strip_prefix(r#"{"format":"#).unwrap_or_default();
        rest.trim_start_matches(char::is_numeric).starts_with(&format!(r#","{key}":""#))
    };
    match &*name {
        SUMMARY_FILE => has_format_then("mode"),
        RESULTS_FILE | UNFINISHED_FILE => has_format_then("kind"),
        RECORDS_FILE => {
            opening.is_empty()
                || (opening.starts_with(r#"{"strategy":"#)
                    && opening.contains(r#","scheduled_s":"#))
        }
        REPORT_FILE => opening.contains(" · throttlelab</title>"),
        SERIES_FILE => {
            opening.starts_with("strategy,start_s,width_s,")
                || opening.lines().take(1).any(|it| it.contains(",on_time,meets_targets,"))
        }
        _ if ending.ends_with(&signature(&name)) => true,
        _ if is_chart => {
            is_format_1(path.parent().unwrap_or(path))
                && ending.ends_with("<!-- Drawn by throttlelab -->\n")
        }
        _ => is_format_1(path) && names_scenario(path, &opening),
    }
}

/// A file's start and its end.
fn ends_of(path: &Path) -> Option<(String, String)> {
    let length = path.symlink_metadata().ok().filter(fs::Metadata::is_file)?.len();
    let mut file = fs::File::open(path).ok()?;
    let mut read_from = |start| {
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(start))
            .and_then(|_| (&file).take(SAMPLE).read_to_end(&mut bytes))
            .ok()?;
        Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
    };
    Some((read_from(0)?, read_from(length.saturating_sub(SAMPLE))?))
}

/// Whether the results beside `path` are in format 1, whose reports have no [`signature`].
fn is_format_1(path: &Path) -> bool {
    ends_of(&path.with_file_name(RESULTS_FILE))
        .is_some_and(|it| it.0.starts_with(r#"{"format":1,"#))
}

/// Whether it opens as our Markdown or JUnit of the results beside it does.
fn names_scenario(path: &Path, opening: &str) -> bool {
    let summary = fs::read(path.with_file_name(SUMMARY_FILE)).unwrap_or_default();
    let summary: Value = serde_json::from_slice(&summary).unwrap_or_default();
    summary["name"].as_str().or(summary["scenario"].as_str()).is_some_and(|name| {
        opening.replace('\\', "").starts_with(&format!("## {name}: "))
            || opening.contains(&format!("?>\n<testsuites name=\"{name}\" tests="))
    })
}

/// What is in a folder; nothing if it cannot be read.
pub(super) fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// The files of an earlier result.
pub(super) fn ours_in(folder: &Path) -> Vec<PathBuf> {
    let all = [entries(folder), entries(&folder.join(CHARTS_FOLDER))].concat();
    all.into_iter().filter(|path| is_ours(path)).collect()
}
