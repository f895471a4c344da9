//! A user's name can look like a formula, so CSV is written safe to open in a spreadsheet.

use super::text::printable;

pub struct Sheet(csv::Writer<Vec<u8>>);

impl Sheet {
    pub fn new<S: Into<String>>(headings: impl IntoIterator<Item = S>) -> Self {
        let mut sheet = Self(csv::Writer::from_writer(Vec::new()));
        sheet.row(headings.into_iter().map(|heading| text(&heading.into())));
        sheet
    }

    /// As many cells as there are headings. Pass names through [`text`].
    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.0.write_record(cells).expect("rows are of one length");
    }

    pub fn finish(self) -> String {
        let bytes = self.0.into_inner().expect("writing to memory succeeds");
        String::from_utf8(bytes).expect("every cell was text")
    }
}

/// A cell that no spreadsheet takes for a formula.
pub fn text(name: &str) -> String {
    let name = printable(name);
    if name.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{name}") } else { name }
}

/// An empty cell where there is no value.
pub fn optional(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
