//! What is kept on disk: the output folder, and results that every later release must open.

mod claim;
mod files;
mod folder;
mod saved;

pub use files::{
    CHARTS_FOLDER, JUNIT_FILE, MARKDOWN_FILE, RECORDS_FILE, REPORT_FILE, RESULTS_FILE, SERIES_FILE,
    SUMMARY_FILE, UNFINISHED_FILE, seed_records_file, signature,
};
pub use folder::{FolderError, OutputFolder, discard_unfinished};
pub use saved::{ResultKind, SUMMARY_FORMAT, SavedError, SavedFile};
