//! JSON Lines, and one JSON list of objects as `az monitor log-analytics query` prints it.

use std::borrow::Cow;
use std::fmt;
use std::io::{BufRead, BufReader, Read};

use indexmap::IndexSet;
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::trace::collect::Collector;
use crate::trace::columns::Layout;
use crate::trace::error::{ReadError, Result};

const LONGEST_LINE: u64 = 1 << 26;
const MOST_KEYS: usize = 1000;
/// Deep enough for `response.usage.prompt_tokens_details.cached_tokens`.
const DEEPEST: usize = 4;

pub(super) fn read_lines(text: impl Read, to: &mut Collector) -> Result<()> {
    let mut text = BufReader::with_capacity(1 << 16, text);
    let mut objects = Objects::default();
    let mut bytes = Vec::new();
    for line in 1.. {
        bytes.clear();
        match text.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes)? as u64 {
            0 => break,
            LONGEST_LINE => return Err(ReadError::invalid("a line is limited to 64 MiB").at(line)),
            _ => {}
        }
        let object = String::from_utf8_lossy(bytes.trim_ascii());
        if !object.is_empty() {
            objects.add(object.trim_start_matches('\u{feff}'), line, to)?;
        }
    }
    Ok(())
}

pub(super) fn read_array(text: &str, to: &mut Collector) -> Result<()> {
    let list: Vec<&RawValue> = serde_json::from_str(text).map_err(malformed)?;
    let mut objects = Objects::default();
    let mut line_of = line_finder(text);
    list.iter().try_for_each(|object| objects.add(object.get(), line_of(object.get()), to))
}

/// Gives the line of each of a series of slices of `text`, which must come in order.
pub(super) fn line_finder(text: &str) -> impl FnMut(&str) -> u64 {
    let (mut line, mut counted) = (1, 0);
    move |part| {
        let start = part.as_ptr().addr() - text.as_ptr().addr();
        line += memchr::memchr_iter(b'\n', &text.as_bytes()[counted..start]).count() as u64;
        counted = start;
        line
    }
}

pub(super) fn malformed(error: serde_json::Error) -> ReadError {
    ReadError::invalid(format!("the JSON cannot be read ({error}); export the file again"))
        .at(error.line() as u64)
}

/// Treats objects as rows, whose columns are all the keys seen so far.
#[derive(Default)]
struct Objects {
    keys: IndexSet<String>,
    layout: Option<Layout>,
}

impl Objects {
    fn add(&mut self, object: &str, line: u64, to: &mut Collector) -> Result<()> {
        let known = self.keys.len();
        let mut values = vec![None; known];
        self.flatten(object, "", 1, &mut values).map_err(|error| {
            let advice = "write one complete JSON object a line";
            ReadError::invalid(format!("unreadable at column {}; {advice}", error.column()))
                .at(line)
        })?;
        let layout = match self.layout.take().filter(|_| self.keys.len() == known) {
            Some(layout) => layout,
            None => {
                let layout = Layout::new(self.keys.iter().cloned().collect(), &to.settings.columns)
                    .map_err(|mismatch| ReadError::invalid(mismatch.message).at(line))?;
                to.begin(&layout)?;
                layout
            }
        };
        let cells = layout.cells(|column| values[column].as_deref().map(str::as_bytes));
        to.add(self.layout.insert(layout), &cells, line)
    }

    fn flatten<'a>(
        &mut self,
        object: &'a str,
        parent: &str,
        depth: usize,
        values: &mut Vec<Option<Cow<'a, str>>>,
    ) -> serde_json::Result<()> {
        let Entries(entries) = serde_json::from_str(object)?;
        for (position, (JsonString(key), value)) in entries.into_iter().enumerate() {
            let key = if parent.is_empty() { key } else { format!("{parent}.{key}").into() };
            let value = match value.get().as_bytes()[0] {
                b'{' if depth < DEEPEST => {
                    self.flatten(value.get(), &key, depth + 1, values)?;
                    continue;
                }
                b'{' | b'[' => continue,
                b'"' => serde_json::from_str::<JsonString>(value.get())?.0,
                _ => Cow::Borrowed(value.get()),
            };
            // Keys nearly always come in the same order, which saves hashing them.
            let in_place = self.keys.get_index(position).is_some_and(|known| *known == key);
            match in_place.then_some(position).or_else(|| self.keys.get_index_of(&*key)) {
                Some(column) => values[column] = Some(value),
                None if self.keys.len() < MOST_KEYS => {
                    self.keys.insert(key.into_owned());
                    values.push(Some(value));
                }
                None => {}
            }
        }
        Ok(())
    }
}

#[derive(Deserialize)]
struct JsonString<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object's entries, with the values left unparsed.
#[derive(Default)]
struct Entries<'a>(Vec<(JsonString<'a>, &'a RawValue)>);

impl<'de> Deserialize<'de> for Entries<'de> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Entries<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}
