//! The user's own prompts, for results that filler cannot give. No error repeats their text.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_json::{Map, Value, json};
use throttlelab_core::wire::Api;
use throttlelab_core::wire::request::{RequestBody, prompt_estimate};

use super::responses;

/// The whole file is held in memory.
const LARGEST_FILE: u64 = 256 << 20;
const PROMPT_FIELDS: [&str; 3] = ["messages", "input", "prompt"];
/// Sent along with the prompt. Any other field, such as an id or a label, is ignored.
const CHAT_FIELDS: [&str; 3] = ["tools", "tool_choice", "response_format"];
const RESPONSES_FIELDS: [&str; 4] = ["instructions", "tools", "tool_choice", "text"];

#[derive(Debug)]
pub struct Prompt {
    /// The value of the API's prompt field, as JSON.
    pub json: String,
    /// Further fields, as `,"name":value`.
    pub companions: String,
    /// Tokens as a Standard limiter estimates them.
    pub estimate: u64,
}

impl Prompt {
    /// A text token is at least one byte.
    pub fn most_tokens(&self) -> u64 {
        (self.json.len() + self.companions.len()) as u64
    }
}

/// Never empty.
#[derive(Debug)]
pub struct PromptFile(Vec<Prompt>);

impl PromptFile {
    pub fn read(path: &Path, api: Api) -> Result<Self, String> {
        let failed = |problem: String| format!("prompts file {}: {problem}", path.display());
        let file = File::open(path).map_err(|error| failed(error.to_string()))?;
        if file.metadata().is_ok_and(|metadata| metadata.len() > LARGEST_FILE) {
            return Err(failed("it is over the limit of 256 MiB; use a sample of it".into()));
        }
        Self::parse(file.take(LARGEST_FILE), api).map_err(failed)
    }

    fn parse(bytes: impl Read, api: Api) -> Result<Self, String> {
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        let mut prompts = Vec::new();
        for (number, line) in (1..).zip(BufReader::new(text).lines()) {
            let failed = |problem: String| format!("line {number}: {problem}");
            let line = line.map_err(|error| failed(error.to_string()))?;
            if !line.trim().is_empty() {
                prompts.push(prompt(&line, api).map_err(failed)?);
            }
        }
        if prompts.is_empty() { Err("it holds no prompts".into()) } else { Ok(Self(prompts)) }
    }

    pub fn count(&self) -> u64 {
        self.0.len() as u64
    }

    /// Starts again from the top after the last line.
    pub fn nth(&self, index: u64) -> &Prompt {
        &self.0[(index % self.count()) as usize]
    }
}

fn prompt(line: &str, api: Api) -> Result<Prompt, String> {
    const SHAPE: &str = r#"write one prompt a line, as {"prompt": "…"} or {"messages": […]}"#;
    let value = serde_json::from_str(line)
        .map_err(|error| format!("not valid JSON at column {}; {SHAPE}", error.column()))?;
    let mut fields = match value {
        // The Batch API wraps each request in `body`.
        Value::Object(mut fields) => match fields.remove("body") {
            Some(Value::Object(body)) => body,
            _ => fields,
        },
        other => Map::from_iter([("prompt".to_owned(), other)]),
    };
    let given = PROMPT_FIELDS.iter().find_map(|&name| fields.remove(name));
    let is_message = |item: &Value| item.get("role").or(item.get("type")).is_some();
    let is_conversation = |list: &[Value]| !list.is_empty() && list.iter().all(is_message);
    let value = match (given, api) {
        (Some(Value::String(text)), Api::Chat) => json!([{ "role": "user", "content": text }]),
        (Some(text @ Value::String(_)), _) => text,
        (Some(Value::Array(list)), Api::Chat | Api::Responses) if is_conversation(&list) => {
            Value::Array(list)
        }
        (Some(Value::Array(_)), Api::Embeddings | Api::Completions) => {
            return Err(format!(r#"{} takes text; write {{"prompt": "…"}}"#, api.operation()));
        }
        _ => return Err(format!("no prompt found; {SHAPE}")),
    };
    fields.insert("input".to_owned(), value);
    let sent: &[&str] = match api {
        Api::Chat => {
            if is_for_responses(&fields) {
                return Err(
                    "this is written for the Responses API; set `api: responses` on the workload"
                        .into(),
                );
            }
            // Chat refuses an empty list of tools.
            fields.retain(|name, value| name != "tools" || *value != json!([]));
            // Chat has no such field.
            if let (Some(text), Value::Array(messages)) =
                (fields.remove("instructions"), &mut fields["input"])
            {
                messages.insert(0, json!({ "role": "system", "content": text }));
            }
            &CHAT_FIELDS
        }
        Api::Responses => {
            // A data set's own `text` column is no setting.
            fields.retain(|name, value| name != "text" || value.is_object());
            responses::translate(&mut fields);
            &RESPONSES_FIELDS
        }
        Api::Completions | Api::Embeddings => &[],
    };
    let companion = |name: &&str| Some(format!(r#","{name}":{}"#, fields.get(*name)?));
    let (json, companions) =
        (fields["input"].to_string(), sent.iter().filter_map(companion).collect());
    let estimate = estimate(api, &format!(r#"{{"{}":{json}{companions}}}"#, api.input_field()));
    Ok(Prompt { json, companions, estimate: estimate.ok_or(format!("no prompt found; {SHAPE}"))? })
}

/// By its kinds of input, or by tools with their names at the top.
fn is_for_responses(fields: &Map<String, Value>) -> bool {
    fn items(list: &Value) -> impl Iterator<Item = &Value> {
        list.as_array().into_iter().flatten()
    }
    let kinds =
        ["input_text", "input_image", "input_file", "function_call", "function_call_output"];
    let mut parts = items(&fields["input"]).flat_map(|item| items(&item["content"]).chain([item]));
    parts.any(|part| kinds.iter().any(|kind| part["type"] == *kind))
        || fields.get("tools").into_iter().flat_map(items).any(|tool| tool["name"].is_string())
}

fn estimate(api: Api, body: &str) -> Option<u64> {
    let mut body = RequestBody::parse(body.as_bytes()).ok()?;
    let mut prompt = body.take_input(api).ok()??;
    let tools = serde_json::to_value(body.tools).ok()?;
    body.complete_prompt(&mut prompt, &tools);
    Some(prompt_estimate(api, &prompt))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shape_of_line_gives_the_same_chat_prompt() {
        let messages = r#"[{"role":"user","content":"Hello there"}]"#;
        let file = format!(
            "\u{feff}\"Hello there\"\r\n\r\n{{\"id\":1,\"prompt\":\"Hello there\"}}\r\n\
             {{\"messages\":{messages}}}\n{{\"body\":{{\"messages\":{messages},\"n\":9}}}}"
        );
        let utf16: Vec<u8> = file.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [file.as_bytes(), &utf16] {
            let prompts = PromptFile::parse(bytes, Api::Chat).unwrap();
            assert_eq!(prompts.count(), 4);
            for prompt in &prompts.0 {
                assert_eq!(
                    (&*prompt.json, &*prompt.companions, prompt.estimate),
                    (messages, "", 3)
                );
            }
        }
    }

    #[test]
    fn a_bad_line_is_named_but_not_quoted() {
        for (line, api) in [
            (r#"{"prompt": "private"#, Api::Chat),
            (r#"{"question": "private"}"#, Api::Chat),
            (r#"[{"prompt": "private"}]"#, Api::Chat),
            (r#"{"input": "private", "tools": [{"type": "function", "name": "f"}]}"#, Api::Chat),
            (r#"{"messages": [{"content": "private"}]}"#, Api::Embeddings),
        ] {
            let error = PromptFile::parse(format!("\"ok\"\n{line}").as_bytes(), api).unwrap_err();
            assert!(error.starts_with("line 2") && !error.contains("private"), "{error}");
        }
    }
}
