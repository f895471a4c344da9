//! CSV as portals and spreadsheets save it, with any usual delimiter and text above the header.

use std::io;
use std::io::Read;

use csv::{ByteRecord, ReaderBuilder, Terminator};

use crate::trace::collect::Collector;
use crate::trace::columns::{Field, Layout, Mismatch};
use crate::trace::error::{ReadError, Result};
use crate::trace::settings::ColumnNames;

const DELIMITERS: [u8; 4] = *b",;\t|";
const MOST_LINES_ABOVE_HEADER: usize = 50;

struct Header {
    layout: Layout,
    delimiter: u8,
    line: u64,
    /// Bytes up to the first row.
    length: u64,
}

/// `text` is the whole file, and `head` a copy of its start.
pub(super) fn read(head: &[u8], mut text: impl Read, to: &mut Collector) -> Result<()> {
    let line_end = if head.contains(&b'\n') { b'\n' } else { b'\r' };
    let Header { layout, delimiter, line: header_line, length } =
        find_header(head, line_end, &to.settings.columns)?;
    io::copy(&mut text.by_ref().take(length), &mut io::sink())?;
    to.values.expects_points = delimiter == b',';
    to.begin(&layout)?;
    // A closing comment ends the last row, so that the reader's position always gives a row's own
    // line, and shows up inside the row if a stray quote swallows the rest of the file.
    let closing = [line_end, b'#', 0, line_end];
    let mut rows = reader(delimiter, line_end)
        .buffer_capacity(1 << 16)
        .from_reader(text.chain(closing.as_slice()));
    let mut row = ByteRecord::new();
    let mut line = header_line;
    while rows.read_byte_record(&mut row).map_err(io::Error::from)? {
        if row.as_slice().ends_with(&closing) {
            return Err(
                ReadError::invalid("a quote is never closed; close or remove it").at(line + 1)
            );
        }
        line = if line_end == b'\n' { header_line + rows.position().line() - 1 } else { line + 1 };
        let cells = layout.cells(|column| row.get(column));
        let is_data = cells.get(Field::Timestamp).first().is_some_and(u8::is_ascii_digit);
        if !is_data && is_not_data(&row, &cells.text(Field::Timestamp), &layout) {
            continue;
        }
        if row.len() > layout.width() && !row.iter().skip(layout.width()).all(is_blank) {
            let message = format!(
                "the row has {} values but the header has {}; put quotes around values that contain `{}`",
                row.len(),
                layout.width(),
                char::from(delimiter).escape_default()
            );
            return Err(ReadError::invalid(message).at(line));
        }
        to.add(&layout, &cells, line)?;
    }
    Ok(())
}

fn reader(delimiter: u8, line_end: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(delimiter);
    builder.terminator(Terminator::Any(line_end));
    builder
}

fn is_blank(cell: &[u8]) -> bool {
    cell.trim_ascii().is_empty()
}

/// A blank row, a comment, a line of sums, or the header again where files were joined.
fn is_not_data(row: &ByteRecord, timestamp: &str, layout: &Layout) -> bool {
    let first = String::from_utf8_lossy(row.get(0).unwrap_or_default()).to_lowercase();
    let sums = matches!(first.trim().trim_end_matches(':'), "total" | "totals" | "grand total");
    // A spreadsheet's `#DIV/0!` starts a row of data, not a comment.
    let comment = first.starts_with("# ") || (first.starts_with(['#', '`']) && row.len() == 1);
    row.iter().all(is_blank)
        || comment
        || sums
        || timestamp.trim_matches(['\u{feff}', '"']) == layout.title(Field::Timestamp)
}

fn find_header(head: &[u8], line_end: u8, mapping: &ColumnNames) -> Result<Header> {
    let mut nearest: Option<(Mismatch, u64)> = None;
    let mut length = 0;
    let lines = head.split_inclusive(|&byte| byte == line_end).take(MOST_LINES_ABOVE_HEADER + 1);
    for (line, text) in (1..).zip(lines) {
        length += text.len() as u64;
        for delimiter in DELIMITERS {
            let mut names = reader(delimiter, line_end).from_reader(text).into_byte_records();
            let Some(Ok(names)) = names.next().filter(|_| !is_blank(text)) else { continue };
            let name = |cell| String::from_utf8_lossy(cell).trim().to_owned();
            match Layout::new(names.iter().map(name).collect(), mapping) {
                Ok(layout) => return Ok(Header { layout, delimiter, line, length }),
                Err(mismatch) => {
                    if nearest.as_ref().is_none_or(|best| mismatch.recognised > best.0.recognised) {
                        nearest = Some((mismatch, line));
                    }
                }
            }
        }
    }
    Err(match nearest {
        Some((mismatch, line)) => ReadError::invalid(mismatch.message).at(line),
        None => ReadError::invalid(
            "there is no header; start with timestamp,prompt_tokens,output_tokens",
        ),
    })
}
