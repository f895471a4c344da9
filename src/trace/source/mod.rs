//! Tells a file's format from its content, since an export's name often does not.

mod delimited;
mod json;
mod monitor;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use throttlelab_core::units::grouped;

use super::collect::Collector;
use super::error::ReadError;
use crate::trace::error::Result;

/// The header must lie within this many bytes of the start.
const HEAD_BYTES: u64 = 1 << 18;
/// Formats that cannot be read a row at a time are held in memory, up to this size.
const LARGEST_DOCUMENT: u64 = 1 << 29;

pub(super) fn read(path: &Path, collector: &mut Collector) -> Result<()> {
    let mut text = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(File::open(path)?);
    let mut head = Vec::new();
    text.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    if head.contains(&0) {
        return Err(ReadError::invalid(
            "this is not text; unpack an archive, and save a workbook as CSV (UTF-8)",
        ));
    }
    let whole = head.as_slice().chain(text);
    let mut marks = head.iter().filter(|byte| !byte.is_ascii_whitespace());
    collector.values.expects_points = true;
    match (marks.next(), marks.next()) {
        (None, _) => Err(ReadError::invalid("the file is empty")),
        (Some(b'{'), _) if memchr::memmem::find(&head, b"\"timeseries\"").is_some() => {
            monitor::read(&document(whole)?, collector)
        }
        (Some(b'{'), _) => json::read_lines(whole, collector),
        (Some(b'['), Some(b'{' | b']')) => json::read_array(&document(whole)?, collector),
        _ if monitor::is_table(&head) => monitor::read_table(&document(whole)?, collector),
        _ => delimited::read(&head, whole, collector),
    }
}

fn document(text: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    if text.take(LARGEST_DOCUMENT + 1).read_to_end(&mut bytes)? as u64 > LARGEST_DOCUMENT {
        return Err(ReadError::invalid(format!(
            "a single JSON document or table is limited to {} bytes; export CSV or JSON Lines",
            grouped(LARGEST_DOCUMENT)
        )));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
