//! Small pieces of English. A user's or a server's text passes through here, so that it stays text.

use throttlelab_core::units::grouped;

/// Text from a user or a server with its control characters shown, not obeyed. Lines are kept.
pub fn printable(text: &str) -> String {
    let show = |character: char| match character {
        '\n' => character.to_string(),
        // XML has no place for the last two.
        _ if character.is_control() || matches!(character, '\u{FFFE}' | '\u{FFFF}') => {
            character.escape_default().to_string()
        }
        _ => character.to_string(),
    };
    text.chars().map(show).collect()
}

/// A user's name for something, set off from the sentence around it.
pub fn quoted(name: &str) -> String {
    format!("“{}”", clipped(name, 60))
}

/// One line of at most `most` characters, with control characters shown and not obeyed.
pub fn clipped(text: &str, most: usize) -> String {
    let line = printable(text).replace('\n', " ");
    let length = line.chars().count();
    if length <= most {
        return line;
    }
    // Long names often differ only at their ends.
    let (start, end) = (most * 2 / 3, most.saturating_sub(1 + most * 2 / 3));
    line.chars().take(start).chain(['…']).chain(line.chars().skip(length - end)).collect()
}

/// `1 request`, `1,200 requests`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// `a`, `a and b`, `a, b and c`.
pub fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    match items.into_iter().map(|item| item.to_string()).collect::<Vec<String>>().as_slice() {
        [most @ .., last] if !most.is_empty() => format!("{} and {last}", most.join(", ")),
        items => items.concat(),
    }
}

/// With a capital first.
pub fn capitalised(text: &str) -> String {
    let mut rest = text.chars();
    rest.next().into_iter().flat_map(char::to_uppercase).chain(rest).collect()
}

/// What `show` makes of a value, or nothing without one.
pub fn if_any<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map(show).unwrap_or_default()
}

pub fn only_if(applies: bool, text: &str) -> &str {
    if applies { text } else { "" }
}

/// A user's name for something, in a table.
pub fn label(name: &str) -> String {
    clipped(name, 80)
}
