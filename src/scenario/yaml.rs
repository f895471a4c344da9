//! The only module that knows the YAML library, whose major version changes often.

use std::fmt;
use std::ops::Range;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::{Location, NonFiniteFloatPolicy, Options, Spanned, UserMessageFormatter};

use super::secret::shown;

fn options() -> Options {
    let mut options = Options::default();
    // Keeps the key `n` and the name `no` as text.
    options.strict_booleans = true;
    // Lets each setting refuse `.nan` in its own words.
    options.non_finite_float_policy = NonFiniteFloatPolicy::AsString;
    options.alias_limits.max_total_replayed_events = 100_000;
    options.with_snippet = false;
    options
}

#[derive(Debug)]
pub struct SyntaxError {
    pub message: String,
    pub bytes: Option<Range<usize>>,
}

pub fn parse(text: &str) -> Result<Value, SyntaxError> {
    serde_saphyr::from_str_with_options(text, options()).map_err(|error| {
        let rendered = error.render_with_formatter(&UserMessageFormatter);
        let cause = rendered.split(" at line ").next().unwrap_or(&rendered);
        // It can quote the text, before anything is known of what that is.
        let cause = Vec::from_iter(cause.split(' ').map(shown)).join(" ");
        let message = if ["budget", "alias", "too large"].iter().any(|word| cause.contains(word)) && !cause.contains("unknown") {
            "this YAML nests or expands too far (limits: 64 levels, 100,000 values from aliases); use fewer aliases".to_owned()
        } else if cause.contains("duplicate") {
            format!("{}; keep one of them", cause.split(", set ").next().unwrap_or(&cause))
        } else if let Some(line) = text.lines().position(|line| line.starts_with("```")) {
            format!("line {} is a Markdown fence; remove the ``` lines", line + 1)
        } else if let Some(line) = text.lines().position(|line| line.contains('\u{a0}')) {
            format!("this is not valid YAML: {cause}; line {} has a no-break space, as text copied from a page can, so type its spaces again", line + 1)
        } else {
            format!("this is not valid YAML: {cause}; check the indentation (spaces, not tabs), brackets and quotes")
        };
        SyntaxError { message, bytes: error.location().and_then(|at| bytes_of(text, at)) }
    })
}

pub fn to_text(value: &Value) -> String {
    serde_saphyr::to_string(value).expect("a JSON value is valid YAML")
}

/// On one line, with quotes only where they are needed.
pub fn to_line(value: &Value) -> String {
    let text = |text: &str| {
        let is_plain = parse(&format!("[{text}]")).is_ok_and(|read| read == Value::from([text]));
        if is_plain { text.to_owned() } else { Value::from(text).to_string() }
    };
    match value {
        Value::String(string) => text(string),
        Value::Array(items) => {
            format!("[{}]", Vec::from_iter(items.iter().map(to_line)).join(", "))
        }
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, it)| format!("{}: {}", text(key), to_line(it)));
            format!("{{{}}}", Vec::from_iter(fields).join(", "))
        }
        other => other.to_string(),
    }
}

/// Where the value at `path` stands in `text`, or else the nearest key above it.
pub fn locate(text: &str, path: &[String], prefer_key: bool) -> Option<Range<usize>> {
    let root: Spanned<Node> = serde_saphyr::from_str_with_options(text, options()).ok()?;
    let (mut node, mut place) = (&root, root.referenced);
    for step in path {
        let child = node.value.children.iter().enumerate().find(|(index, (key, _))| {
            key.as_ref().map_or_else(|| index.to_string() == *step, |key| key.value == *step)
        });
        let Some((_, (key, value))) = child else { break };
        let at_key = key.as_ref().filter(|_| prefer_key || !value.value.is_scalar);
        (node, place) = (value, at_key.map_or(value.referenced, |key| key.referenced));
    }
    bytes_of(text, place)
}

fn bytes_of(text: &str, at: Location) -> Option<Range<usize>> {
    let skipped_lines = usize::try_from(at.line()).ok()?.checked_sub(1)?;
    let line_start: usize = text.split_inclusive('\n').take(skipped_lines).map(str::len).sum();
    let line = text[line_start..].lines().next().unwrap_or_default();
    let byte_at = |column: u64| {
        line_start + line.chars().take(column as usize).map(char::len_utf8).sum::<usize>()
    };
    let column = at.column().saturating_sub(1);
    Some(byte_at(column)..byte_at(column + at.span().len().max(1)))
}

/// The document's shape with positions. List items have no key.
#[derive(Default)]
struct Node {
    is_scalar: bool,
    children: Vec<(Option<Spanned<String>>, Spanned<Node>)>,
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Self::default())
    }
}

macro_rules! scalars {
    ($($method:ident: $type:ty),+) => {$(
        fn $method<E>(self, _: $type) -> Result<Self, E> {
            Ok(Self { is_scalar: true, ..self })
        }
    )+};
}

impl<'de> Visitor<'de> for Node {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any YAML")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element()? {
            self.children.push((None, item));
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = entries.next_entry()? {
            self.children.push((Some(key), value));
        }
        Ok(self)
    }
}
