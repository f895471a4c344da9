//! Chat completions and legacy completions. These are the busiest paths, so they write JSON directly.

use serde_json::Value;
use throttlelab_front::ApiError;

use super::Completion;
use super::delivery::CompletionWriter;
use crate::wire::{Api, Usage};

macro_rules! all_safe {
    () => {
        r#""content_filter_results":{"hate":{"filtered":false,"severity":"safe"},"self_harm":{"filtered":false,"severity":"safe"},"sexual":{"filtered":false,"severity":"safe"},"violence":{"filtered":false,"severity":"safe"}}"#
    };
}

const FILTERED: &str =
    r#""content_filter_results":{"violence":{"filtered":true,"severity":"medium"}}"#;
const PROMPT_FILTER: &str =
    concat!(r#""prompt_filter_results":[{"prompt_index":0,"#, all_safe!(), "}]");

pub struct ChatWriter {
    completion: Completion,
    is_chat: bool,
    include_usage: bool,
    /// How every chunk of a stream begins.
    chunk_head: String,
    /// What surrounds each token of the first choice, which is nearly all of a stream.
    token_frame: (String, String),
}

impl ChatWriter {
    pub fn new(mut completion: Completion, api: Api, include_usage: bool) -> Self {
        let is_chat = api == Api::Chat;
        completion.output.tool.take_if(|_| !is_chat);
        Self {
            completion,
            is_chat,
            include_usage,
            chunk_head: String::new(),
            token_frame: Default::default(),
        }
    }

    /// Up to the opening bracket of `choices`.
    fn head(&self, chat_object: &str, out: &mut String) {
        let Completion { id, created, model_json, .. } = &self.completion;
        let (prefix, object) =
            if self.is_chat { ("chatcmpl", chat_object) } else { ("cmpl", "text_completion") };
        append!(out, r#"{"id":""#, prefix, "-", *id, r#"","object":""#, object);
        append!(out, r#"","created":"#, *created, r#","model":"#, &**model_json);
        append!(out, r#","system_fingerprint":"fp_throttlelab","choices":["#);
    }

    fn finish_reason(&self) -> &'static str {
        match &self.completion {
            Completion { output, .. } if output.is_filtered => r#""content_filter""#,
            Completion { is_cut: true, .. } => r#""length""#,
            Completion { output, .. } if output.tool.is_some() => r#""tool_calls""#,
            _ => r#""stop""#,
        }
    }

    /// An assistant's message with its first `tokens`. In a stream, a tool call has an index.
    fn message(&self, choice: u64, tokens: u64, call_index: &str, out: &mut String) {
        let Completion { id, output, .. } = &self.completion;
        out.push_str(r#"{"role":"assistant","refusal":null,"content":"#);
        match &output.tool {
            None => out.push('"'),
            Some(name) => put!(
                out,
                r#"null,"tool_calls":[{{{call_index}"id":"call_{id:x}{choice}","type":"function","function":{{"name":{},"arguments":""#,
                Value::from(&**name)
            ),
        }
        output.text.write(0..tokens, out);
        out.push_str(if output.tool.is_some() { r#""}}]}"# } else { r#""}"# });
    }

    fn usage(&self, out: &mut String) {
        let usage = self.completion.usage;
        let Usage { prompt_tokens, cached_tokens, output_tokens, reasoning_tokens } = usage;
        append!(out, r#""usage":{"prompt_tokens":"#, prompt_tokens, r#","completion_tokens":"#);
        append!(out, output_tokens, r#","total_tokens":"#, usage.total_tokens());
        append!(out, r#","prompt_tokens_details":{"cached_tokens":"#, cached_tokens);
        append!(out, r#"},"completion_tokens_details":{"reasoning_tokens":"#);
        append!(out, reasoning_tokens, "}}");
    }

    /// One chunk for each choice, around what `content` writes.
    fn chunks(&self, finish_reason: &str, out: &mut String, content: impl Fn(u64, &mut String)) {
        for choice in 0..self.completion.choices {
            self.open_chunk(choice, finish_reason, out);
            content(choice, out);
            out.push_str(self.chunk_end());
        }
    }

    fn open_chunk(&self, choice: u64, finish_reason: &str, out: &mut String) {
        append!(out, &*self.chunk_head, r#"{"index":"#, choice);
        append!(out, r#","logprobs":null,"finish_reason":"#, finish_reason, ",");
        out.push_str(if self.is_chat { r#""delta":"# } else { r#""text":"# });
    }

    fn chunk_end(&self) -> &'static str {
        if self.include_usage { "}],\"usage\":null}\n\n" } else { "}]}\n\n" }
    }

    /// What comes before and after a token's text, within its choice.
    fn token_quotes(&self) -> (&'static str, &'static str) {
        match (self.is_chat, &self.completion.output.tool) {
            (false, _) => ("\"", "\""),
            (true, None) => (r#"{"content":""#, r#""}"#),
            (true, Some(_)) => {
                (r#"{"tool_calls":[{"index":0,"function":{"arguments":""#, r#""}}]}"#)
            }
        }
    }

    fn filter_chunk(out: &mut String) {
        put!(
            out,
            r#"data: {{"choices":[],"created":0,"id":"","model":"","object":"",{PROMPT_FILTER}}}"#
        );
        out.push_str("\n\n");
    }
}

impl CompletionWriter for ChatWriter {
    fn whole(self) -> String {
        let Completion { visible_tokens, choices, ref output, .. } = self.completion;
        let mut body = String::with_capacity(((visible_tokens * 4 + 400) * choices + 600) as usize);
        let out = &mut body;
        self.head("chat.completion", out);
        for choice in 0..choices {
            let comma = if choice == 0 { "" } else { "," };
            append!(out, comma, r#"{"index":"#, choice);
            append!(out, r#","finish_reason":"#, self.finish_reason());
            out.extend([
                r#","logprobs":null,"#,
                if output.is_filtered { FILTERED } else { all_safe!() },
                ",",
            ]);
            if self.is_chat {
                out.push_str(r#""message":"#);
                self.message(choice, visible_tokens, "", out);
            } else {
                out.push_str(r#""text":""#);
                output.text.write(0..visible_tokens, out);
                out.push('"');
            }
            out.push('}');
        }
        out.extend(["],", PROMPT_FILTER, ","]);
        self.usage(out);
        out.push('}');
        body
    }

    fn visible_tokens(&self) -> u64 {
        self.completion.visible_tokens
    }

    fn open(&mut self, out: &mut String) {
        let mut head = String::from("data: ");
        self.head("chat.completion.chunk", &mut head);
        self.chunk_head = head;
        let (mut opening, (before, after)) = (String::new(), self.token_quotes());
        self.open_chunk(0, "null", &mut opening);
        self.token_frame = (opening + before, [after, self.chunk_end()].concat());
        Self::filter_chunk(out);
        if self.is_chat {
            self.chunks("null", out, |choice, out| self.message(choice, 0, r#""index":0,"#, out));
        }
    }

    fn token(&mut self, index: u64, out: &mut String) {
        let (text, (before, after)) = (&self.completion.output.text, self.token_quotes());
        out.push_str(&self.token_frame.0);
        text.write(index..index + 1, out);
        out.push_str(&self.token_frame.1);
        for choice in 1..self.completion.choices {
            self.open_chunk(choice, "null", out);
            out.push_str(before);
            text.write(index..index + 1, out);
            out.extend([after, self.chunk_end()]);
        }
    }

    fn close(&mut self, out: &mut String) {
        let nothing = if self.is_chat { "{}" } else { r#""""# };
        self.chunks(self.finish_reason(), out, |_, out| out.push_str(nothing));
        if self.include_usage {
            out.extend([&self.chunk_head, "],"]);
            self.usage(out);
            out.push_str("}\n\n");
        }
        out.push_str("data: [DONE]\n\n");
    }

    fn refuse(&mut self, error: &ApiError, out: &mut String) {
        Self::filter_chunk(out);
        put!(out, "data: {}\n\n", error.body());
    }
}
