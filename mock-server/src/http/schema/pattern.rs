//! A short string that matches a schema's `pattern`.

use std::ops::RangeInclusive;

use regex_syntax::hir::{Class, Hir, HirKind};

pub const LONGEST_STRING: usize = 10_000;

/// Taken in this order from a class that has them.
const PLAIN: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ1234567890";
const LONGEST_PATTERN: usize = 1000;

/// Of this many characters, if the pattern allows that. `None` for one that looks around.
pub fn example(pattern: &str, length: RangeInclusive<usize>, nth: usize) -> Option<String> {
    const TRIES: usize = 8;
    let pattern =
        regex_syntax::parse(Some(pattern).filter(|it| it.len() <= LONGEST_PATTERN)?).ok()?;
    let written = |wanted, nth| {
        let mut writer =
            Writer { text: String::new(), wanted, nth, steps_left: 4 * LONGEST_STRING };
        writer.write(&pattern);
        writer.text
    };
    let least = *length.start();
    let candidate = |nth| {
        let text = written(least.saturating_sub(written(0, nth).chars().count()), nth);
        // Anything may follow a match that is not tied to the end.
        if pattern.properties().look_set_suffix().is_empty() {
            format!("{text:x<least$}")
        } else {
            text
        }
    };
    (nth..nth + TRIES)
        .map(candidate)
        .find(|text| length.contains(&text.chars().count()))
        .or_else(|| Some(candidate(nth)))
}

struct Writer {
    text: String,
    /// Characters still to add to the shortest match.
    wanted: usize,
    nth: usize,
    steps_left: usize,
}

impl Writer {
    fn is_spent(&self) -> bool {
        self.steps_left == 0 || self.text.len() >= LONGEST_STRING
    }

    fn write(&mut self, part: &Hir) {
        self.steps_left = self.steps_left.saturating_sub(1);
        match part.kind() {
            HirKind::Empty | HirKind::Look(_) => {}
            HirKind::Literal(literal) => self.text += &String::from_utf8_lossy(&literal.0),
            HirKind::Class(class) => self.text.extend(member(class, self.nth)),
            HirKind::Capture(group) => self.write(&group.sub),
            HirKind::Concat(parts) => parts.iter().for_each(|part| self.write(part)),
            HirKind::Alternation(parts) => self.write(&parts[self.nth % parts.len()]),
            HirKind::Repetition(repeated) => {
                for count in 0..repeated.max.unwrap_or(u32::MAX) {
                    // An empty string is rarely what `*` is there for.
                    let is_extra = count >= repeated.min.max(u32::from(repeated.max.is_none()));
                    if self.is_spent() || (is_extra && self.wanted == 0) {
                        break;
                    }
                    let length = repeated.sub.properties().minimum_len().filter(|_| is_extra);
                    self.wanted = self.wanted.saturating_sub(length.unwrap_or(0));
                    self.write(&repeated.sub);
                }
            }
        }
    }
}

fn member(class: &Class, nth: usize) -> Option<char> {
    let Class::Unicode(class) = class else { return None };
    let has = |it: &char| class.iter().any(|range| (range.start()..=range.end()).contains(it));
    let printable = || (' '..='~').find(has).or(class.iter().next().map(|range| range.start()));
    PLAIN.chars().filter(has).nth(nth).or_else(printable)
}
