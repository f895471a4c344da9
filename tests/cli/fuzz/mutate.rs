//! Small random changes to valid input.

use std::ops::Range;

use rand::RngExt;
use serde_json::{Value, json};
use throttlelab_core::random::Rng;

/// The edges of integer types and of the limits that settings have.
const NUMBERS: &str = "0 1 2 3 7 63 64 128 1000 2048 9999 10000 86400 1000000 10000000 100000000 \
    1000000000 4294967295 4294967296 10000000000 1000000000000 9007199254740993 \
    9223372036854775807 18446744073709551615 18446744073709551616 -1 -9223372036854775808 0.5 \
    0.001 0.000001 1e-9 1e-300 1e19 1e308";
const TIMES: &str = "0s 1ns 1us 1ms 250ms 1s 59s 1m 1h 1d 30d 3650d";
const RATES: &str = "0/s 1e-300/s 1/d 1/min 1/s 100/s 10000/s 1000000/s";
const SHARES: &str = "0% 1e-9% 1% 50% 99.9999% 100%";
const FRAGMENTS: &str = "\n|\r|\r\n|\n\n|\t| |\0|\"|'|\\|,|;|:|.|-|=|*|&|#|%|/|{|}|[|]|<|>|é|İ|ﬃ|語|🦀|\
    \u{feff}|\u{202e}|\u{a0}|\\ud800|null|NaN|inf|.nan|&a |*a|<<: |!!binary |---\n";

pub struct Mutator(pub Rng);

impl Mutator {
    pub fn below(&mut self, count: usize) -> usize {
        self.0.random_range(0..count)
    }

    pub fn pick<T>(&mut self, items: impl IntoIterator<Item = T>) -> T {
        let mut items: Vec<T> = items.into_iter().collect();
        items.swap_remove(self.below(items.len()))
    }

    fn span(&mut self, length: usize) -> Range<usize> {
        let (start, longest) = (self.below(length + 1), self.pick([1, 4, 40]));
        start..length.min(start + 1 + self.below(longest))
    }

    /// One of `samples`, with a few changes to its bytes.
    pub fn text(&mut self, samples: &[impl AsRef<[u8]>]) -> Vec<u8> {
        let mut bytes = self.pick(samples).as_ref().to_vec();
        for _ in 0..self.pick([1, 1, 2, 4]) {
            let span = self.span(bytes.len());
            let before = span.start..span.start;
            let (replaced, with) = match self.below(12) {
                0 => (span, Vec::new()),
                1 => (span, vec![self.0.random()]),
                2 => (span.start..bytes.len(), Vec::new()),
                3 => (before, bytes[span].repeat(self.pick([1, 2, 200]))),
                4 => {
                    let donor = self.pick(samples).as_ref();
                    (before, donor[self.span(donor.len())].to_vec())
                }
                5 | 6 => (before, self.pick(FRAGMENTS.split('|')).into()),
                _ => (next_number(&bytes, span.start), self.pick(NUMBERS.split(' ')).into()),
            };
            bytes.splice(replaced, with);
        }
        bytes
    }

    /// Changes one value: mostly to an extreme of its kind, or to what a donor has under its key.
    pub fn value(&mut self, document: &mut Value, donors: &[Value]) {
        let places = pointers(document, "");
        let place = self.pick(&places);
        let (parent, key) = place.rsplit_once('/').unwrap_or_default();
        let old = document.pointer(place).unwrap().clone();
        let new = match self.below(12) {
            0 => {
                match document.pointer_mut(parent).unwrap() {
                    Value::Object(map) => _ = map.shift_remove(key),
                    Value::Array(items) => _ = items.pop(),
                    _ => {}
                }
                return;
            }
            1 => self.pick([json!(null), json!([]), json!({}), json!(""), json!([old, old])]),
            2 if old.is_string() => {
                json!(String::from_utf8_lossy(&self.text(&[old.as_str().unwrap()])))
            }
            _ => self.extreme(&old).unwrap_or_else(|| {
                let donor = self.pick(donors);
                let alike = pointers(donor, "");
                let alike = alike.iter().filter(|other| other.rsplit('/').next() == Some(key));
                self.pick(alike.filter_map(|other| donor.pointer(other)).chain([&old])).clone()
            }),
        };
        *document.pointer_mut(place).unwrap() = new;
    }

    /// Tries `count` changes and keeps those that leave it valid, so that extremes meet.
    pub fn valid_values(
        &mut self,
        document: &mut Value,
        count: usize,
        is_valid: impl Fn(&Value) -> bool,
    ) {
        let donors = [document.clone()];
        for _ in 0..count {
            let mut changed = document.clone();
            self.value(&mut changed, &donors);
            if is_valid(&changed) {
                *document = changed;
            }
        }
    }

    fn extreme(&mut self, like: &Value) -> Option<Value> {
        let choices = match like {
            Value::Bool(truth) => return Some(json!(!truth)),
            Value::Number(_) => return self.pick(NUMBERS.split(' ')).parse().ok(),
            Value::String(text) if text.starts_with(|first: char| first.is_ascii_digit()) => {
                match text {
                    _ if text.contains('/') => RATES,
                    _ if text.ends_with('%') => SHARES,
                    _ if text.ends_with(['s', 'm', 'h', 'd']) => TIMES,
                    _ => NUMBERS,
                }
            }
            _ => return None,
        };
        Some(json!(self.pick(choices.split(' '))))
    }
}

fn next_number(bytes: &[u8], from: usize) -> Range<usize> {
    let start = from + bytes[from..].iter().position(u8::is_ascii_digit).unwrap_or(0);
    start..start + bytes[start..].iter().take_while(|byte| byte.is_ascii_digit()).count()
}

/// The JSON pointer of every value. Long lists give only their ends, so as not to swamp the rest.
pub fn pointers(value: &Value, place: &str) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(map) => map
            .iter()
            .map(|(key, child)| (key.replace('~', "~0").replace('/', "~1"), child))
            .collect(),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .filter(|(index, _)| items.len() <= 10 || [0, items.len() - 1].contains(index))
            .map(|(index, child)| (index.to_string(), child))
            .collect(),
        _ => Vec::new(),
    };
    let below = children.iter().flat_map(|(key, child)| pointers(child, &format!("{place}/{key}")));
    std::iter::once(place.to_owned()).chain(below).collect()
}
