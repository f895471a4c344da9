//! serde speaks of structs and variants, which mean nothing to someone who is writing a scenario.

use serde_path_to_error::Segment;
use throttlelab_core::problem::{Problem, unknown};

pub fn problem_of(error: serde_path_to_error::Error<serde_json::Error>) -> Problem {
    let keys = error.path().iter().filter_map(|segment| match segment {
        Segment::Seq { index } => Some(index.to_string()),
        Segment::Map { key } | Segment::Enum { variant: key } => Some(key.clone()),
        Segment::Unknown => None,
    });
    Problem { path: keys.collect(), message: reword(&error.inner().to_string()) }
}

/// Puts serde's messages in a scenario writer's words.
fn reword(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    for (start, what) in [("unknown field", "key"), ("unknown variant", "choice")] {
        if message.starts_with(start) {
            return unknown(what, quoted.next().unwrap_or_default(), quoted);
        }
    }
    if message.starts_with("missing field") {
        return format!("`{}` is missing here; add it", quoted.next().unwrap_or_default());
    }
    let mismatch =
        message.strip_prefix("invalid type: ").or(message.strip_prefix("invalid value: "));
    let Some((found, expected)) = mismatch.and_then(|rest| rest.rsplit_once(", expected ")) else {
        return message.to_owned();
    };
    let found = match found {
        "null" | "unit value" => "nothing",
        "sequence" => "a list",
        "map" => "a map",
        "unit variant" => "a name without its settings",
        other => other.trim_start_matches("floating point ").trim_start_matches("integer "),
    };
    let expected = match expected {
        "a sequence" => "a list, with `- ` before each item",
        "a boolean" => "true or false",
        "a string" | "path string" => "text; put it in quotes",
        "u64" => "a whole number of zero or more",
        "map with a single key" => "one name with its settings indented under it",
        "string or map" => "a name, alone or with its settings",
        other if other.starts_with("struct") || other.ends_with("variant") => {
            "a map of `key: value` settings"
        }
        other => other,
    };
    format!("found {found}, but expected {expected}")
}
