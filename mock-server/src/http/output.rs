//! Programs parse what a model writes, so it is filler only where no schema was given.

use std::ops::Range;

use serde_json::{Map, Value, json};

/// Words of one token and four characters each, counting the space.
const FILLER: &str =
    " the red fox ran far and the old dog sat all day but one cat saw two men get out";
const BYTES_PER_TOKEN: usize = 4;
/// Bounds the example for a schema that refers to itself or asks for huge arrays.
const MOST_VALUES: usize = 10_000;
const DEEPEST: usize = 24;

#[derive(Debug)]
pub enum Text {
    Filler,
    /// Spread evenly over `tokens`.
    Json {
        characters: Vec<char>,
        tokens: u64,
    },
}

#[derive(Debug)]
pub struct Output {
    pub text: Text,
    /// The function that is called with the text as its arguments.
    pub tool: Option<String>,
}

impl Text {
    /// Appends these tokens, escaped for the inside of a JSON string.
    pub fn write(&self, tokens: Range<u64>, out: &mut String) {
        match self {
            Self::Filler => {
                // The text starts without its space.
                let mut at = (tokens.start as usize * BYTES_PER_TOKEN).max(1);
                let end = tokens.end as usize * BYTES_PER_TOKEN;
                while at < end {
                    let rest = &FILLER[at % FILLER.len()..];
                    let piece = &rest[..rest.len().min(end - at)];
                    out.push_str(piece);
                    at += piece.len();
                }
            }
            Self::Json { characters, tokens: all } => {
                let place = |token: u64| (characters.len() as u64 * token / all.max(&1)) as usize;
                let piece: String =
                    characters[place(tokens.start)..place(tokens.end)].iter().collect();
                let quoted = Value::String(piece).to_string();
                out.push_str(&quoted[1..quoted.len() - 1]);
            }
        }
    }

    pub fn plain(&self, tokens: Range<u64>) -> String {
        let mut quoted = String::from('"');
        self.write(tokens, &mut quoted);
        quoted.push('"');
        serde_json::from_str(&quoted).expect("`write` escapes its text")
    }
}

/// A small value that fits the common keywords of a JSON Schema.
pub fn example_of(schema: &Value) -> Value {
    Example { root: schema, values_left: MOST_VALUES }.of(schema, 0)
}

struct Example<'a> {
    root: &'a Value,
    values_left: usize,
}

impl Example<'_> {
    fn of(&mut self, schema: &Value, depth: usize) -> Value {
        self.values_left = self.values_left.saturating_sub(1);
        if depth > DEEPEST || self.values_left == 0 {
            return Value::Null;
        }
        if let Some(fixed) = schema.get("const").or(schema["enum"].get(0)) {
            let size = fixed.to_string().len();
            self.values_left = self.values_left.saturating_sub(size / 16);
            return fixed.clone();
        }
        let referred =
            schema["$ref"].as_str().and_then(|path| self.root.pointer(path.strip_prefix('#')?));
        let choices = ["anyOf", "oneOf", "allOf"].iter().find_map(|key| schema[key].as_array());
        // Deep down, null and empty arrays are what ends a recursive schema.
        let is_deep = depth > DEEPEST / 2;
        let chosen = choices.and_then(|all| {
            all.iter().find(|choice| is_deep && choice["type"] == "null").or(all.first())
        });
        if let Some(inner) = referred.or(chosen) {
            return self.of(inner, depth + 1);
        }
        let least = || schema.get("minimum").or(schema.get("maximum")).filter(|n| n.is_number());
        match schema["type"].as_str().or(schema["type"][0].as_str()) {
            Some("string") => json!(match schema["format"].as_str() {
                Some("date-time") => "2025-01-01T00:00:00Z",
                Some("date") => "2025-01-01",
                Some("uuid") => "00000000-0000-4000-8000-000000000000",
                Some("email") => "user@example.com",
                _ => "example",
            }),
            Some("integer" | "number") => least().cloned().unwrap_or(json!(1)),
            Some("boolean") => json!(true),
            Some("null") => Value::Null,
            Some("array") => {
                let length = schema["minItems"].as_u64().unwrap_or(u64::from(!is_deep));
                let item = |_| (self.values_left > 0).then(|| self.of(&schema["items"], depth + 1));
                (0..length).map_while(item).collect()
            }
            _ => {
                let mut object = Map::new();
                for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                    self.values_left = self.values_left.saturating_sub(name.len() / 16);
                    if self.values_left > 0 {
                        object.insert(name.clone(), self.of(property, depth + 1));
                    }
                }
                object.into()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_written_one_by_one_make_the_whole_text() {
        let json = Text::Json { characters: r#"{"é":"a\"b"}"#.chars().collect(), tokens: 50 };
        assert_eq!(json.plain(0..50), r#"{"é":"a\"b"}"#);
        assert_eq!(Text::Filler.plain(0..3), "the red fox");
        for text in [json, Text::Filler] {
            assert_eq!(
                (0..50).map(|i| text.plain(i..i + 1)).collect::<String>(),
                text.plain(0..50)
            );
        }
    }

    #[test]
    fn an_example_follows_references_and_enums() {
        let schema = json!({
            "type": "object",
            "properties": {
                "unit": { "$ref": "#/$defs/unit" },
                "days": { "type": "array", "items": { "type": "integer", "minimum": 3 } },
                "note": { "anyOf": [{ "type": "string" }, { "type": "null" }] }
            },
            "$defs": { "unit": { "enum": ["celsius", "kelvin"] } }
        });
        assert_eq!(
            example_of(&schema),
            json!({ "unit": "celsius", "days": [3], "note": "example" })
        );
    }

    #[test]
    fn a_schema_without_end_gives_a_bounded_example() {
        let schema = json!({ "type": "array", "minItems": u64::MAX, "items": { "$ref": "#" } });
        assert!(example_of(&schema).to_string().len() < 100_000);
    }
}
