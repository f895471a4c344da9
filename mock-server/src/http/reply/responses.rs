//! The Responses API, whose SDKs need each event of a stream, in order.

use serde_json::{Value, json};
use throttlelab_front::ApiError;

use super::Completion;
use super::delivery::CompletionWriter;

pub struct ResponsesWriter {
    completion: Completion,
    response_id: String,
    item_id: String,
    events_sent: u64,
}

impl ResponsesWriter {
    pub fn new(completion: Completion, response_id: String) -> Self {
        let kind = if completion.output.tool.is_some() { "fc" } else { "msg" };
        Self {
            response_id,
            item_id: format!("{kind}_{:x}", completion.id),
            completion,
            events_sent: 0,
        }
    }

    fn final_status(&self) -> &'static str {
        if self.completion.is_cut || self.completion.output.is_filtered {
            "incomplete"
        } else {
            "completed"
        }
    }

    fn text(&self) -> String {
        self.completion.output.text.plain(0..self.completion.visible_tokens)
    }

    fn part(text: &str) -> Value {
        json!({ "type": "output_text", "text": text, "annotations": [], "logprobs": [] })
    }

    /// The output item: finished if it has its text, else just begun.
    fn item(&self, text: Option<&str>) -> Value {
        let status = if text.is_some() { self.final_status() } else { "in_progress" };
        match &self.completion.output.tool {
            Some(name) => json!({
                "id": self.item_id, "type": "function_call", "status": status, "name": name,
                "call_id": format!("call_{:x}", self.completion.id),
                "arguments": text.unwrap_or_default(),
            }),
            None => json!({
                "id": self.item_id, "type": "message", "status": status, "role": "assistant",
                "content": text.map(Self::part).into_iter().collect::<Value>(),
            }),
        }
    }

    /// The response object, which has output and usage once it has its text.
    fn response(&self, status: &str, text: Option<&str>) -> String {
        let (id, Completion { created, model_json, usage, is_cut, .. }) =
            (&self.response_id, &self.completion);
        let output: Value = text.map(|text| self.item(Some(text))).into_iter().collect();
        let usage = json!(text.map(|_| json!({
            "input_tokens": usage.prompt_tokens,
            "input_tokens_details": { "cached_tokens": usage.cached_tokens },
            "output_tokens": usage.output_tokens,
            "output_tokens_details": { "reasoning_tokens": usage.reasoning_tokens },
            "total_tokens": usage.total_tokens(),
        })));
        let incomplete = match text {
            Some(_) if self.completion.output.is_filtered => r#"{"reason":"content_filter"}"#,
            Some(_) if *is_cut => r#"{"reason":"max_output_tokens"}"#,
            _ => "null",
        };
        format!(
            r#"{{"id":"{id}","object":"response","created_at":{created},"status":"{status}","model":{model_json},"error":null,"incomplete_details":{incomplete},"instructions":null,"metadata":{{}},"parallel_tool_calls":true,"temperature":1.0,"top_p":1.0,"tool_choice":"auto","tools":[],"output":{output},"usage":{usage}}}"#
        )
    }

    /// `fields` is the rest of the event's JSON object, without braces.
    fn event(&mut self, kind: &str, fields: impl std::fmt::Display, out: &mut String) {
        let number = self.events_sent;
        self.events_sent += 1;
        put!(
            out,
            "event: {kind}\ndata: {{\"type\":\"{kind}\",\"sequence_number\":{number},{fields}}}\n\n"
        );
    }

    fn response_event(&mut self, kind: &str, status: &str, text: Option<&str>, out: &mut String) {
        let response = self.response(status, text);
        self.event(&format!("response.{kind}"), format_args!(r#""response":{response}"#), out);
    }

    fn item_event(&mut self, kind: &str, text: Option<&str>, out: &mut String) {
        let item = self.item(text);
        self.event(kind, format_args!(r#""output_index":0,"item":{item}"#), out);
    }

    /// An event about the inside of the item.
    fn inner_event(&mut self, kind: &str, fields: impl std::fmt::Display, out: &mut String) {
        let content =
            if self.completion.output.tool.is_some() { "" } else { r#""content_index":0,"# };
        let fields = format!(r#""item_id":"{}","output_index":0,{content}{fields}"#, self.item_id);
        self.event(kind, fields, out);
    }

    fn part_event(&mut self, kind: &str, text: &str, out: &mut String) {
        self.inner_event(kind, format_args!(r#""part":{}"#, Self::part(text)), out);
    }
}

impl CompletionWriter for ResponsesWriter {
    fn whole(self) -> String {
        self.response(self.final_status(), Some(&self.text()))
    }

    fn visible_tokens(&self) -> u64 {
        self.completion.visible_tokens
    }

    fn open(&mut self, out: &mut String) {
        self.response_event("created", "in_progress", None, out);
        self.response_event("in_progress", "in_progress", None, out);
        self.item_event("response.output_item.added", None, out);
        if self.completion.output.tool.is_none() {
            self.part_event("response.content_part.added", "", out);
        }
    }

    fn token(&mut self, index: u64, out: &mut String) {
        let mut delta = String::new();
        self.completion.output.text.write(index..index + 1, &mut delta);
        let (kind, logprobs) = match self.completion.output.tool {
            Some(_) => ("response.function_call_arguments.delta", ""),
            None => ("response.output_text.delta", r#","logprobs":[]"#),
        };
        self.inner_event(kind, format_args!(r#""delta":"{delta}"{logprobs}"#), out);
    }

    fn close(&mut self, out: &mut String) {
        let text = self.text();
        let quoted = json!(text);
        if let Some(name) = &self.completion.output.tool {
            let fields = format!(r#""name":{},"arguments":{quoted}"#, json!(name));
            self.inner_event("response.function_call_arguments.done", fields, out);
        } else {
            let fields = format_args!(r#""text":{quoted},"logprobs":[]"#);
            self.inner_event("response.output_text.done", fields, out);
            self.part_event("response.content_part.done", &text, out);
        }
        self.item_event("response.output_item.done", Some(&text), out);
        self.response_event(self.final_status(), self.final_status(), Some(&text), out);
    }

    /// Azure sends the two last events in either order, and the failure may carry no error.
    fn refuse(&mut self, error: &ApiError, out: &mut String) {
        let fails_first = self.completion.id.is_multiple_of(2);
        self.response_event("created", "in_progress", None, out);
        if fails_first {
            self.response_event("failed", "failed", None, out);
        }
        self.event("error", format_args!(r#""error":{}"#, error.object()), out);
        if !fails_first {
            self.response_event("failed", "failed", None, out);
        }
    }
}
