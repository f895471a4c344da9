//! Programs validate what a model writes, so a reply to a JSON Schema is a plain value that fits it.

mod pattern;

use pattern::LONGEST_STRING;
use serde_json::{Map, Value, json};

/// Bounds the example for a schema that refers to itself or asks for huge arrays.
const MOST_VALUES: usize = 10_000;
const DEEPEST: usize = 24;
/// So many characters count as one value.
const CHARACTERS_A_VALUE: usize = 16;

pub fn example_of(schema: &Value) -> Value {
    Example { root: schema, values_left: MOST_VALUES }.of(schema, 0, 0)
}

struct Example<'a> {
    root: &'a Value,
    values_left: usize,
}

impl<'a> Example<'a> {
    /// Where it can, it gives each `nth` another value, for an array of unique items.
    fn of(&mut self, schema: &Value, depth: usize, nth: usize) -> Value {
        if !self.spend(0) || depth > DEEPEST {
            return Value::Null;
        }
        let listed = schema["enum"].as_array().and_then(|all| all.get(nth).or(all.first()));
        if let Some(fixed) = schema.get("const").or(listed) {
            self.spend(fixed.to_string().len());
            return fixed.clone();
        }
        // Deep down, null and empty arrays are what ends a recursive schema.
        let is_deep = depth > DEEPEST / 2;
        if let Some(joined) = self.joined(schema, is_deep) {
            return self.of(&joined, depth + 1, nth);
        }
        let mut kinds = schema["type"].as_array().into_iter().flatten();
        let kind = kinds.find(|kind| (*kind == "null") == is_deep).or(schema["type"].get(0));
        match kind.unwrap_or(&schema["type"]).as_str() {
            Some("string") => {
                let text = string(schema, nth);
                self.spend(text.len());
                text.into()
            }
            Some(kind @ ("integer" | "number")) => number(schema, kind == "integer", nth),
            Some("boolean") => json!(nth == 0),
            Some("null") => Value::Null,
            Some("array") => self.array(schema, depth, is_deep),
            _ => self.object(schema, depth, nth),
        }
    }

    /// Counts a value of this many characters, and says whether more may follow.
    fn spend(&mut self, characters: usize) -> bool {
        self.values_left = self.values_left.saturating_sub(1 + characters / CHARACTERS_A_VALUE);
        self.values_left > 0
    }

    fn referred(&self, schema: &Value) -> Option<&'a Value> {
        self.root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
    }

    /// A schema that is made of others, as one.
    fn joined(&mut self, schema: &Value, is_deep: bool) -> Option<Value> {
        const LINKS: [&str; 4] = ["$ref", "anyOf", "oneOf", "allOf"];
        let choices = schema["anyOf"].as_array().or(schema["oneOf"].as_array());
        let chosen = choices.and_then(|all| {
            all.iter().find(|choice| (choice["type"] == "null") == is_deep).or(all.first())
        });
        let all = schema["allOf"].as_array().into_iter().flatten();
        let all = all.map(|part| self.referred(part).unwrap_or(part));
        let parts = Vec::from_iter(self.referred(schema).into_iter().chain(chosen).chain(all));
        parts.first()?;
        let own = schema.as_object()?.iter().filter(|(key, _)| !LINKS.contains(&key.as_str()));
        let mut joined = json!({});
        for (key, value) in own.chain(parts.into_iter().filter_map(Value::as_object).flatten()) {
            if key == "$defs" || !self.spend(value.to_string().len() / CHARACTERS_A_VALUE) {
                continue;
            }
            match (&mut joined[key], value) {
                (Value::Object(known), Value::Object(more)) => known.extend(more.clone()),
                (known, _) => *known = value.clone(),
            }
        }
        Some(joined)
    }

    fn array(&mut self, schema: &Value, depth: usize, is_deep: bool) -> Value {
        let leading = schema["prefixItems"].as_array().map_or(&[][..], Vec::as_slice);
        let least = count(schema, "minItems").unwrap_or(0).max(leading.len());
        let length =
            least.max(usize::from(!is_deep)).min(count(schema, "maxItems").unwrap_or(usize::MAX));
        let item = |index: usize| {
            let nth = if schema["uniqueItems"] == true { index } else { 0 };
            let schema = leading.get(index).unwrap_or(&schema["items"]);
            (self.values_left > 0).then(|| self.of(schema, depth + 1, nth))
        };
        (0..length).map_while(item).collect()
    }

    fn object(&mut self, schema: &Value, depth: usize, nth: usize) -> Value {
        let mut object = Map::new();
        let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let is_wanted = depth <= DEEPEST / 2 || required.iter().any(|it| it == name);
            if self.spend(name.len()) && is_wanted {
                object.insert(name.clone(), self.of(property, depth + 1, nth));
            }
        }
        let least = count(schema, "minProperties").unwrap_or(0);
        for number in object.len() + 1..=least.min(self.values_left) {
            object.insert(
                format!("key{number}"),
                self.of(&schema["additionalProperties"], depth + 1, nth),
            );
        }
        object.into()
    }
}

fn count(schema: &Value, keyword: &str) -> Option<usize> {
    schema[keyword].as_u64().map(|count| usize::try_from(count).unwrap_or(usize::MAX))
}

fn string(schema: &Value, nth: usize) -> String {
    let least = count(schema, "minLength").unwrap_or(0).min(LONGEST_STRING);
    let most = count(schema, "maxLength").unwrap_or(usize::MAX);
    let day = nth % 28 + 1;
    match schema["format"].as_str() {
        Some("date-time") => format!("2025-01-{day:02}T00:00:00Z"),
        Some("date") => format!("2025-01-{day:02}"),
        Some("time") => format!("00:{day:02}:00Z"),
        Some("duration") => format!("P{day}D"),
        Some("uuid" | "uuid4") => format!("00000000-0000-4000-8000-{nth:012}"),
        Some("email") => format!("user{day}@example.com"),
        Some("hostname") => format!("host{day}.example.com"),
        Some("uri" | "url") => format!("https://example.com/{day}"),
        Some("ipv4") => format!("192.0.2.{day}"),
        Some("ipv6") => format!("2001:db8::{day}"),
        _ => {
            let matching =
                schema["pattern"].as_str().and_then(|it| pattern::example(it, least..=most, nth));
            matching.unwrap_or_else(|| {
                let number = if nth == 0 { String::new() } else { nth.to_string() };
                format!("{:x<least$}", number + "example").chars().take(most).collect()
            })
        }
    }
}

/// The nearest to 1 that is allowed.
fn number(schema: &Value, is_whole: bool, nth: usize) -> Value {
    let [least, above, most, below, multiple] =
        ["minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf"]
            .map(|keyword| schema[keyword].as_f64());
    let low = least.into_iter().chain(above).fold(f64::MIN, f64::max);
    let high = most.into_iter().chain(below).fold(f64::MAX, f64::min);
    let fits = |it: &f64| (low..=high).contains(it) && Some(*it) != above && Some(*it) != below;
    let step = multiple.filter(|&it| it > 0.0 && !(is_whole && it < 1.0)).unwrap_or(1.0);
    let nearest = (1f64.max(low).min(high) / step).round();
    let offset = nth as f64;
    let near = [offset, offset + 1.0, -offset, -offset - 1.0].map(|by| (nearest + by) * step);
    let value = near.into_iter().find(fits).unwrap_or(low.midpoint(high));
    if is_whole || (value.fract() == 0.0 && value.abs() < 1e15) {
        json!(value as i64)
    } else {
        json!(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_example_follows_references_and_enums() {
        let schema = json!({
            "type": "object",
            "properties": {
                "unit": { "$ref": "#/$defs/unit" },
                "days": { "type": "array", "items": { "type": "integer", "minimum": 3 } },
                "note": { "anyOf": [{ "type": "null" }, { "type": "string" }] },
                "both": { "allOf": [{ "$ref": "#/$defs/a" }, { "properties": { "b": { "const": 2 } } }] }
            },
            "$defs": { "unit": { "enum": ["celsius", "kelvin"] }, "a": { "properties": { "a": { "const": 1 } } } }
        });
        assert_eq!(
            example_of(&schema),
            json!({ "unit": "celsius", "days": [3], "note": "example", "both": { "a": 1, "b": 2 } })
        );
    }

    #[test]
    fn values_are_the_plainest_within_their_bounds() {
        let whole = json!({ "type": "integer" });
        for (schema, value) in [
            (
                json!({ "type": "integer", "minimum": -9007199254740991i64, "maximum": 9007199254740991i64 }),
                json!(1),
            ),
            (json!({ "type": "integer", "exclusiveMinimum": 17 }), json!(18)),
            (json!({ "type": "integer", "exclusiveMaximum": 0 }), json!(-1)),
            (json!({ "type": "integer", "minimum": 11, "multipleOf": 5 }), json!(15)),
            (json!({ "type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1 }), json!(0.5)),
            (json!({ "type": ["null", "number"], "minimum": 0, "maximum": 1 }), json!(1)),
            (json!({ "type": "string", "maxLength": 2 }), json!("ex")),
            (json!({ "type": "string", "minLength": 9 }), json!("examplexx")),
            (json!({ "type": "string", "pattern": "^[A-Z]{3}-\\d{4}$" }), json!("AAA-1111")),
            (json!({ "type": "string", "pattern": "^[a-z]+$", "minLength": 3 }), json!("aaa")),
            (
                json!({ "type": "string", "pattern": "^(https?)://[^ ]+\\.(com|org)$" }),
                json!("http://a.com"),
            ),
            (
                json!({ "type": "array", "items": whole, "minItems": 3, "uniqueItems": true }),
                json!([1, 2, 3]),
            ),
            (json!({ "type": "array", "items": whole, "maxItems": 0 }), json!([])),
            (json!({ "type": "string", "pattern": "^SKU", "minLength": 5 }), json!("SKUxx")),
            (json!({ "type": "string", "pattern": "^(longer|no)$", "maxLength": 3 }), json!("no")),
            (json!({ "type": "string", "pattern": "(?i)^yes$" }), json!("yes")),
            (json!({ "minProperties": 1, "additionalProperties": whole }), json!({ "key1": 1 })),
            (
                json!({ "type": "array", "prefixItems": [whole, { "type": "boolean" }] }),
                json!([1, true]),
            ),
        ] {
            assert_eq!(example_of(&schema), value, "{schema}");
        }
    }

    #[test]
    fn a_schema_without_end_gives_a_bounded_example() {
        let huge = json!({ "type": "string", "pattern": "((a{999}){999}){999}" });
        for items in [json!({ "$ref": "#" }), huge] {
            let schema = json!({ "type": "array", "minItems": u64::MAX, "items": items });
            assert!(example_of(&schema).to_string().len() < 200_000);
        }
    }
}
