//! What is kept on disk: the output folder, and results that every later release must open.

mod folder;
mod saved;

pub use folder::{
    CHART_SIGNATURE, CHARTS_FOLDER, FolderError, JUNIT_FILE, MARKDOWN_FILE, OutputFolder,
    RECORDS_FILE, REPORT_FILE, RESULTS_FILE, SERIES_FILE, SUMMARY_FILE, UNFINISHED_FILE,
    discard_unfinished,
};
pub use saved::{ResultKind, SUMMARY_FORMAT, SavedError, SavedFile};
