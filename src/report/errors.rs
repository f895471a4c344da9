//! What the server said in a live run, since that is what tells the reader what to mend.

use super::diagnosis::cause_label;
use super::document::Section;
use super::text::{counted, if_any, quoted};
use crate::metrics::{ErrorCount, RecordedEnding};

pub fn section(errors: &[ErrorCount]) -> Section {
    let mut errors = errors.to_vec();
    errors.sort_by_key(|error| std::cmp::Reverse(error.count));
    Section::new("Errors").list(errors.iter().map(words))
}

fn words(ErrorCount { kind, count, message }: &ErrorCount) -> String {
    let what = match (kind.ending, kind.status) {
        (RecordedEnding::TimedOut, _) => "timed out".to_owned(),
        (RecordedEnding::Broken, _) => "got HTTP 200, but no whole reply".to_owned(),
        (_, Some(status)) => format!("got HTTP {status}"),
        (_, None) => "lost or never made a connection".to_owned(),
    };
    let why = kind.cause.map(cause_label).or(kind.code.as_deref());
    let said =
        if_any(Some(message).filter(|it| !it.is_empty()), |it| format!(" The first said: {it}"));
    let (attempts, deployment) = (counted(*count, "attempt"), quoted(&kind.deployment));
    format!("{attempts} at {deployment} {what}{}.{said}", if_any(why, |why| format!(" ({why})")))
}
