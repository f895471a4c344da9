//! One command at a time writes results to a folder, and leaves nothing else of its own there.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::files::entries;

const LOCK_FILE: &str = ".throttlelab-lock";
const STAGING: &str = ".throttlelab-staging-";

/// Dropping it tidies up. The system frees the lock of a process that was killed.
#[derive(Debug)]
pub(super) struct Claim {
    folder: PathBuf,
    pub staging: PathBuf,
    /// `None` while another command has the folder.
    lock: Option<File>,
    /// The folders that were made for it, innermost first.
    made: Vec<PathBuf>,
}

impl Claim {
    pub fn new(folder: &Path, made: Vec<PathBuf>) -> io::Result<Self> {
        let staging = folder.join(format!("{STAGING}{}", std::process::id()));
        let mut claim = Self { folder: folder.to_owned(), staging, lock: None, made };
        fs::create_dir_all(folder)?;
        let path = folder.join(LOCK_FILE);
        let lock = File::options().append(true).create(true).open(&path)?;
        // Some shared volumes have no locks. A lock file that has gone was its last holder's.
        if !matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) && path.exists() {
            claim.lock = Some(lock);
            let is_staging = |path: &PathBuf| {
                path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(STAGING))
            };
            entries(folder).into_iter().filter(is_staging).try_for_each(fs::remove_dir_all)?;
        }
        Ok(claim)
    }

    pub fn is_exclusive(&self) -> bool {
        self.lock.is_some()
    }
}

impl Drop for Claim {
    /// Failing to tidy up must not hide the outcome. A folder with files in it stays.
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.staging);
        if self.is_exclusive() {
            _ = fs::remove_file(self.folder.join(LOCK_FILE));
        }
        self.lock = None;
        _ = self.made.iter().try_for_each(fs::remove_dir);
    }
}

/// Those of a path's folders that do not exist yet, innermost first.
pub(super) fn missing_folders(path: &Path) -> Vec<PathBuf> {
    let is_missing = |folder: &&Path| !folder.as_os_str().is_empty() && !folder.exists();
    path.ancestors().take_while(is_missing).map(Path::to_owned).collect()
}
