//! An output folder gets all of its files or none, so that half a result is never taken for one.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use parking_lot::Mutex;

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
/// Ends each chart file, to tell it from the user's own in the same folder.
pub const CHART_SIGNATURE: &str = "<!-- Drawn by throttlelab -->\n";
const RESULT_FILES: [&str; 8] = [
    SUMMARY_FILE,
    RESULTS_FILE,
    RECORDS_FILE,
    REPORT_FILE,
    MARKDOWN_FILE,
    SERIES_FILE,
    JUNIT_FILE,
    UNFINISHED_FILE,
];
const DEFAULT_PARENT: &str = "reports";

pub type Result<T, E = FolderError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum FolderError {
    #[error("{} already holds results ({file}); choose another --out, or add --force to replace them", folder.display())]
    Occupied { folder: PathBuf, file: String },
    #[error("cannot write to {}: {source}; choose a folder that can be written with --out", path.display())]
    Unwritable { path: PathBuf, source: io::Error },
}

/// Staging folders of this process, each with the output folder if that was made for it.
static UNFINISHED: Mutex<Vec<(PathBuf, Option<PathBuf>)>> = Mutex::new(Vec::new());

fn discard(which: impl Fn(&Path) -> bool) {
    let mut unfinished = UNFINISHED.lock();
    for (staging, made) in unfinished.extract_if(.., |(staging, _)| which(staging)) {
        // Failing to tidy up must not hide the outcome. A folder with files in it stays.
        _ = fs::remove_dir_all(staging);
        _ = made.map(fs::remove_dir);
    }
}

/// Removes whatever was staged but not committed. For an interrupt, which runs no destructors.
pub fn discard_unfinished() {
    discard(|_| true);
}

/// Files are staged in a hidden folder inside, and moved up together by [`OutputFolder::commit`].
#[derive(Debug)]
pub struct OutputFolder {
    path: PathBuf,
    staging: PathBuf,
    replace: bool,
    cleared: bool,
}

impl OutputFolder {
    /// `path`, or else a new folder under `reports/` named after the scenario.
    pub fn create(path: Option<&Path>, scenario_name: &str, replace: bool) -> Result<Self> {
        let (path, made) = match path {
            Some(path) => (path.to_owned(), !path.exists()),
            None => (
                new_default_folder(scenario_name).map_err(unwritable(Path::new(DEFAULT_PARENT)))?,
                true,
            ),
        };
        if let Some(file) = RESULT_FILES.iter().find(|file| !replace && path.join(file).exists()) {
            return Err(FolderError::Occupied { folder: path, file: (*file).to_owned() });
        }
        fs::create_dir_all(&path).map_err(unwritable(&path))?;
        let staging = tempfile::TempDir::with_prefix_in(".unfinished-", &path);
        let staging = staging.map_err(unwritable(&path))?.keep();
        UNFINISHED.lock().push((staging.clone(), made.then(|| path.clone())));
        Ok(Self { path, staging, replace, cleared: false })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A staged file. `name` may have folders in it.
    pub fn stage(&self, name: &str) -> Result<File> {
        let path = self.staging.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&path))
            .and_then(|()| File::create(&path))
            .map_err(unwritable(&self.path.join(name)))
    }

    pub fn write(&self, name: &str, contents: &str) -> Result<()> {
        self.stage(name)?.write_all(contents.as_bytes()).map_err(unwritable(&self.path.join(name)))
    }

    /// Removes the results that are to be replaced now, for a run that writes in place.
    pub fn clear(&mut self) -> Result<()> {
        if self.replace {
            self.remove_earlier_results()?;
        }
        // Whatever appears from here on is this run's, such as a report made while it goes.
        (self.replace, self.cleared) = (true, true);
        Ok(())
    }

    fn remove(&self, names: &[&str]) -> Result<()> {
        let mut present =
            names.iter().map(|name| self.path.join(name)).filter(|path| path.exists());
        present.try_for_each(|path| fs::remove_file(&path).map_err(unwritable(&path)))
    }

    /// A file that outlives a crash, because it is not staged. Unless `fresh`, writes append.
    pub fn open_in_place(&self, name: &str, fresh: bool) -> Result<File> {
        let path = self.path.join(name);
        let file =
            if fresh { File::create(&path) } else { File::options().append(true).open(&path) };
        file.map_err(unwritable(&path))
    }

    /// Puts a whole file in place at once, ahead of the rest.
    pub fn replace_in_place(&self, name: &str, contents: &str) -> Result<()> {
        let path = self.path.join(name);
        self.write(name, contents)?;
        fs::rename(self.staging.join(name), &path).map_err(unwritable(&path))
    }

    /// An earlier run's records and reports must not be taken for this one's.
    fn remove_earlier_results(&self) -> Result<()> {
        let is_our_chart = |path: &PathBuf| {
            path.extension().is_some_and(|extension| extension == "svg")
                && fs::read_to_string(path).is_ok_and(|svg| svg.ends_with(CHART_SIGNATURE))
        };
        let charts = fs::read_dir(self.path.join(CHARTS_FOLDER)).into_iter().flatten().flatten();
        for chart in charts.map(|entry| entry.path()).filter(is_our_chart) {
            fs::remove_file(&chart).map_err(unwritable(&chart))?;
        }
        self.remove(&RESULT_FILES)
    }

    /// Moves the staged files into place, the summary last, and returns the folder.
    pub fn commit(self) -> Result<PathBuf> {
        // Holding the list keeps an interrupt from discarding half of the files.
        let _unfinished = UNFINISHED.lock();
        let staged = fs::read_dir(&self.staging)
            .and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
        let mut names: Vec<std::ffi::OsString> = staged.map_err(unwritable(&self.path))?;
        names.sort_by_key(|name| name == SUMMARY_FILE);
        if let Some(name) = names.iter().find(|name| !self.replace && self.path.join(name).exists())
        {
            let file = name.to_string_lossy().into_owned();
            return Err(FolderError::Occupied { folder: self.path.clone(), file });
        }
        let has_results = names.iter().any(|name| name == RESULTS_FILE);
        if self.replace && has_results && !self.cleared {
            self.remove_earlier_results()?;
        }
        for name in &names {
            move_into(&self.staging.join(name), &self.path.join(name))
                .map_err(unwritable(&self.path.join(name)))?;
        }
        if has_results {
            self.remove(&[UNFINISHED_FILE])?;
        }
        Ok(self.path.clone())
    }
}

impl Drop for OutputFolder {
    fn drop(&mut self) {
        discard(|staging| staging == self.staging);
    }
}

/// Renames, or joins a folder to one that is already there.
fn move_into(from: &Path, to: &Path) -> io::Result<()> {
    if !(from.is_dir() && to.is_dir()) {
        return fs::rename(from, to);
    }
    fs::read_dir(from)?.try_for_each(|entry| {
        let name = entry?.file_name();
        move_into(&from.join(&name), &to.join(&name))
    })
}

fn unwritable(path: &Path) -> impl Fn(io::Error) -> FolderError + use<> {
    let path = path.to_owned();
    move |source| FolderError::Unwritable { path: path.clone(), source }
}

fn new_default_folder(scenario_name: &str) -> io::Result<PathBuf> {
    let safe = |character: char| {
        if character.is_alphanumeric() || character == '_' { character } else { '-' }
    };
    let name: String = scenario_name.chars().map(safe).take(40).collect();
    let stem = format!("{name}-{}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"));
    fs::create_dir_all(DEFAULT_PARENT)?;
    for number in 1.. {
        let suffix = if number == 1 { String::new() } else { format!("-{number}") };
        let path = Path::new(DEFAULT_PARENT).join(format!("{stem}{suffix}"));
        match fs::create_dir(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            made => return made.map(|()| path),
        }
    }
    Err(io::ErrorKind::AlreadyExists.into())
}
