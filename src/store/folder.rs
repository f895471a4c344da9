//! An output folder gets all of its files or none, and never loses one of the user's.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use parking_lot::Mutex;

use super::claim::{Claim, missing_folders};
use super::files::{aside, entries, has_fixed_name, is_ours, ours_in};
use super::{REPORT_FILE, RESULTS_FILE, SUMMARY_FILE, UNFINISHED_FILE};

const DEFAULT_PARENT: &str = "reports";

pub type Result<T, E = FolderError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum FolderError {
    #[error("{} already holds results ({}); choose another --out, or add --force to replace them", folder.display(), file.file_name().unwrap_or_default().display())]
    Occupied { folder: PathBuf, file: PathBuf },
    #[error("{} was not written by throttlelab, so it is not replaced; move it, or choose another --out", .0.display())]
    NotOurs(PathBuf),
    #[error("another throttlelab is writing to {}; give each run and each shard its own --out", .0.display())]
    InUse(PathBuf),
    #[error("cannot write to {}: {source}; choose a folder that can be written with --out", path.display())]
    Unwritable { path: PathBuf, source: io::Error },
}

/// This process's. Files are made only while it is held, so that none appears after an interrupt.
static CLAIMS: Mutex<Vec<Claim>> = Mutex::new(Vec::new());

/// Removes whatever was staged, and blocks all further writing. For just before an exit.
pub fn discard_unfinished() {
    parking_lot::MutexGuard::leak(CLAIMS.lock()).clear();
}

/// Files are staged in a hidden folder inside, and moved up together by [`OutputFolder::commit`].
#[derive(Debug)]
pub struct OutputFolder {
    path: PathBuf,
    staging: PathBuf,
    replace: bool,
    cleared: bool,
}

pub struct Committed {
    pub report: PathBuf,
    /// Each file of the user's that was in the way, and where ours went.
    pub put_aside: Vec<(PathBuf, PathBuf)>,
}

impl OutputFolder {
    /// Claims `path`, or else a new folder under `reports/` named after the scenario.
    pub fn for_results(path: Option<&Path>, scenario_name: &str, replace: bool) -> Result<Self> {
        let (this, is_exclusive) = Self::open(path, scenario_name, replace)?;
        if !is_exclusive {
            return Err(FolderError::InUse(this.path.clone()));
        }
        if let Some(file) =
            entries(&this.path).into_iter().find(|it| has_fixed_name(it) && !is_ours(it))
        {
            return Err(FolderError::NotOurs(file));
        }
        match ours_in(&this.path).pop().filter(|_| !replace) {
            Some(file) => Err(FolderError::Occupied { folder: this.path.clone(), file }),
            None => Ok(this),
        }
    }

    /// For new reports of the results in `path`, whose run may still be going.
    pub fn for_reports(path: &Path) -> Result<Self> {
        Ok(Self::open(Some(path), "", true)?.0)
    }

    /// Also says whether no other command has the folder.
    fn open(path: Option<&Path>, scenario_name: &str, replace: bool) -> Result<(Self, bool)> {
        let mut claims = CLAIMS.lock();
        let mut made = missing_folders(path.unwrap_or(Path::new(DEFAULT_PARENT)));
        let path = match path {
            Some(path) => path.to_owned(),
            None => {
                let path = new_default_folder(scenario_name)
                    .map_err(unwritable(Path::new(DEFAULT_PARENT)))?;
                made.insert(0, path.clone());
                path
            }
        };
        let claim = Claim::new(&path, made).map_err(unwritable(&path))?;
        let (staging, is_exclusive) = (claim.staging.clone(), claim.is_exclusive());
        claims.push(claim);
        Ok((Self { path, staging, replace, cleared: false }, is_exclusive))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A staged file. `name` may have folders in it.
    pub fn stage(&self, name: &str) -> Result<File> {
        let (_claims, path) = (CLAIMS.lock(), self.staging.join(name));
        fs::create_dir_all(path.parent().unwrap_or(&path))
            .and_then(|()| File::create(&path))
            .map_err(unwritable(&self.path.join(name)))
    }

    pub fn write(&self, name: &str, contents: &str) -> Result<()> {
        self.stage(name)?.write_all(contents.as_bytes()).map_err(unwritable(&self.path.join(name)))
    }

    /// Removes the results that are to be replaced now, for a run that writes in place.
    pub fn clear(&mut self) -> Result<()> {
        let _claims = CLAIMS.lock();
        if self.replace {
            remove(ours_in(&self.path))?;
        }
        // Whatever appears from here on is this run's, such as a report made while it goes.
        (self.replace, self.cleared) = (true, true);
        Ok(())
    }

    /// A file that outlives a crash, because it is not staged. Unless `fresh`, writes append.
    pub fn open_in_place(&self, name: &str, fresh: bool) -> Result<File> {
        let (_claims, path) = (CLAIMS.lock(), self.path.join(name));
        File::options().append(true).create_new(fresh).open(&path).map_err(unwritable(&path))
    }

    /// Puts a whole file in place at once, ahead of the rest.
    pub fn replace_in_place(&self, name: &str, contents: &str) -> Result<()> {
        self.write(name, contents)?;
        let (_claims, path) = (CLAIMS.lock(), self.path.join(name));
        fs::rename(self.staging.join(name), &path).map_err(unwritable(&path))
    }

    /// Moves the staged files into place: the results first, and the summary last.
    pub fn commit(self) -> Result<Committed> {
        let _claims = CLAIMS.lock();
        let mut names = files_under(&self.staging, Path::new(""));
        names
            .sort_by_key(|name| (name != Path::new(RESULTS_FILE), name == Path::new(SUMMARY_FILE)));
        let mut targets = names.iter().map(|name| self.path.join(name));
        if let Some(file) = targets.find(|file| !self.replace && is_ours(file)) {
            return Err(FolderError::Occupied { folder: self.path.clone(), file });
        }
        let has_results = names.first().is_some_and(|name| name == Path::new(RESULTS_FILE));
        if self.replace && has_results {
            // Earlier records must not be taken for this run's, nor a report made while it went.
            remove(
                ours_in(&self.path).into_iter().filter(|it| !(self.cleared && has_fixed_name(it))),
            )?;
        }
        let mut committed =
            Committed { report: self.path.join(REPORT_FILE), put_aside: Vec::new() };
        for name in &names {
            let usual = self.path.join(name);
            let mut path = usual.clone();
            while path.symlink_metadata().is_ok() && !is_ours(&path) {
                path = aside(&path);
            }
            fs::create_dir_all(path.parent().unwrap_or(&self.path))
                .and_then(|()| fs::rename(self.staging.join(name), &path))
                .map_err(unwritable(&path))?;
            if usual == committed.report {
                committed.report = path.clone();
            }
            committed.put_aside.extend((path != usual).then_some((usual, path)));
        }
        remove(Some(self.path.join(UNFINISHED_FILE)).filter(|it| has_results && is_ours(it)))?;
        Ok(committed)
    }
}

impl Drop for OutputFolder {
    fn drop(&mut self) {
        CLAIMS.lock().retain(|claim| claim.staging != self.staging);
    }
}

fn remove(files: impl IntoIterator<Item = PathBuf>) -> Result<()> {
    files.into_iter().try_for_each(|path| fs::remove_file(&path).map_err(unwritable(&path)))
}

/// Those in `root`'s folder `inner`, at any depth, relative to `root`.
fn files_under(root: &Path, inner: &Path) -> Vec<PathBuf> {
    let each = entries(&root.join(inner)).into_iter().flat_map(|path| {
        let name = inner.join(path.file_name().unwrap_or_default());
        if path.is_dir() { files_under(root, &name) } else { vec![name] }
    });
    each.collect()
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
