//! Builds a body at the moment it is sent, so that waiting requests hold no prompt in memory.

use std::io::Write;
use std::sync::Arc;

use serde_json::{Map, Value};
use throttlelab_core::random::Seed;
use throttlelab_core::wire::request::SMALLEST_RESPONSES_CAP;
use throttlelab_core::wire::{Api, Usage};
use throttlelab_mock::service::Attempt;

use super::address::Address;
use super::filler::Filler;
use super::prompt_file::{Prompt, PromptFile};
use super::responses;

/// What a chat template adds to a prompt's tokens, with room to spare.
const TEMPLATE_TOKENS: u64 = 16;

/// What all of a workload's requests have in common.
#[derive(Clone, Debug)]
pub struct RequestTemplate {
    pub api: Api,
    /// Texts in one embeddings request; 1 for the other APIs.
    pub inputs: u64,
    pub prompts: Prompts,
}

#[derive(Clone, Debug)]
pub enum Prompts {
    /// The seed is new for each run, so that no run finds another's prompts in the cache.
    Synthetic {
        chars_per_token: f64,
        seed: Seed,
        /// Of the cached prefix, which all shards share.
        shared_seed: Seed,
    },
    File(Arc<PromptFile>),
}

impl RequestTemplate {
    pub fn synthetic(api: Api, seed: Seed) -> Self {
        let prompts = Prompts::Synthetic { chars_per_token: 4.0, seed, shared_seed: seed };
        Self { api, inputs: 1, prompts }
    }

    fn lines<'a>(&self, file: &'a PromptFile, request: u64) -> impl Iterator<Item = &'a Prompt> {
        let first = request * self.inputs;
        (first..first + self.inputs).map(|line| file.nth(line))
    }

    /// The attempt within what its API takes, and with the size of the prompt that is really sent.
    pub fn as_sent(&self, request: u64, attempt: &Attempt) -> Attempt {
        let mut sent = *attempt;
        if self.api == Api::Responses {
            (sent.cap, sent.choices) = (sent.cap.map(|cap| cap.max(SMALLEST_RESPONSES_CAP)), 1);
        }
        if let Prompts::File(file) = &self.prompts {
            let estimate = self.lines(file, request).map(|line| line.estimate).sum();
            (sent.prompt_tokens, sent.prompt_estimate, sent.cached_tokens) =
                (estimate, estimate, 0);
        }
        sent
    }

    /// A request's prompts, if they are the user's own.
    pub fn own_text(&self, request: u64) -> String {
        let Prompts::File(file) = &self.prompts else { return String::new() };
        self.lines(file, request).flat_map(|line| [&*line.json, &line.companions]).collect()
    }

    /// For a test request: the last that a run would reach, so that it warms no cache.
    pub fn spare_request(&self) -> u64 {
        let Prompts::File(file) = &self.prompts else { return 0 };
        (file.count() / self.inputs).saturating_sub(1)
    }

    /// The most that an attempt can be billed. With no cap, it is only what the prompt asks for.
    pub fn most_usage(&self, request: u64, attempt: &Attempt) -> Usage {
        let attempt = &self.as_sent(request, attempt);
        let text = match &self.prompts {
            Prompts::Synthetic { .. } => attempt.prompt_tokens,
            Prompts::File(file) => self.lines(file, request).map(Prompt::most_tokens).sum(),
        };
        let template = matches!(self.api, Api::Chat | Api::Responses);
        Usage {
            prompt_tokens: text + if template { TEMPLATE_TOKENS } else { 0 },
            cached_tokens: 0,
            ..attempt.usage_after(attempt.cap.unwrap_or(attempt.output_tokens))
        }
    }

    /// The same for every attempt of a request.
    pub fn body(&self, to: &BodyFields, request: u64, attempt: &Attempt) -> Vec<u8> {
        let attempt = &self.as_sent(request, attempt);
        let mut body = Vec::with_capacity(256 + 4 * attempt.prompt_estimate as usize);
        body.extend_from_slice(to.openings[self.api as usize].as_bytes());
        let mut number = |name: &str, value: u64| _ = write!(body, r#""{name}":{value},"#);
        if self.api != Api::Embeddings {
            if let Some(cap) = attempt.cap {
                number(to.cap_fields[self.api as usize], cap);
            }
            if attempt.choices > 1 {
                number("n", attempt.choices);
            }
            if attempt.stream {
                body.extend_from_slice(br#""stream":true,"#);
                if to.stream_usage && self.api != Api::Responses {
                    body.extend_from_slice(br#""stream_options":{"include_usage":true},"#);
                }
            }
        }
        body.extend_from_slice(match self.api {
            Api::Chat => br#""messages":"#,
            Api::Completions => br#""prompt":"#,
            Api::Responses => br#""input":"#,
            Api::Embeddings => br#""input":["#,
        });
        self.write_prompts(&mut body, request, attempt);
        body.extend_from_slice(if self.api == Api::Embeddings { b"]}" } else { b"}" });
        body
    }

    /// Separated by commas.
    fn write_prompts(&self, body: &mut Vec<u8>, request: u64, attempt: &Attempt) {
        match &self.prompts {
            Prompts::File(file) => {
                for line in self.lines(file, request) {
                    _ = write!(body, "{}{},", line.json, line.companions);
                }
            }
            &Prompts::Synthetic { chars_per_token, seed, shared_seed } => {
                let (before, after): (&[u8], &[u8]) = match self.api {
                    Api::Chat => (br#"[{"role":"user","content":""#, br#""}],"#),
                    _ => (b"\"", b"\","),
                };
                let inputs = self.inputs.min(attempt.prompt_tokens).max(1);
                for input in 0..inputs {
                    body.extend_from_slice(before);
                    Filler {
                        tokens: ((attempt.prompt_tokens + input) / inputs).max(1),
                        chars_per_token,
                        shared_tokens: attempt.cached_tokens / inputs,
                        shared_seed,
                        seed: seed.nth(request * self.inputs + input),
                        reply_tokens: (self.api != Api::Embeddings).then(|| reply_to_ask(attempt)),
                    }
                    .write(body);
                    body.extend_from_slice(after);
                }
            }
        }
        body.pop();
    }
}

/// Models write less than they are asked for, so a reply that should reach its cap asks for more.
fn reply_to_ask(attempt: &Attempt) -> u64 {
    let visible = attempt.generated().saturating_sub(attempt.reasoning_tokens).max(1);
    if attempt.cap == Some(attempt.generated()) { 2 * visible } else { visible }
}

/// What one deployment wants in every body.
#[derive(Clone, Debug)]
pub struct BodyFields {
    /// By [`Api`], from the first brace to a comma.
    openings: [String; 4],
    /// By [`Api`].
    cap_fields: [&'static str; 4],
    stream_usage: bool,
}

impl BodyFields {
    /// `extra` is `live.body`.
    pub fn new(address: &Address, extra: &Map<String, Value>) -> Self {
        let opening = |api| {
            let mut fields = Map::from_iter([("model".to_owned(), address.remote_name().into())]);
            fields.extend(extra.clone());
            if api == Api::Responses {
                responses::translate(&mut fields);
                // Otherwise Azure keeps every prompt and reply for 30 days.
                fields.entry("store").or_insert(false.into());
            }
            if api == Api::Embeddings {
                // As OpenAI's SDKs ask for them. It is a quarter of the bytes.
                fields.entry("encoding_format").or_insert("base64".into());
            }
            let mut text = Value::Object(fields).to_string();
            text.pop();
            text + ","
        };
        Self {
            openings: Api::ALL.map(opening),
            cap_fields: Api::ALL.map(|api| address.cap_field(api)),
            stream_usage: address.settings.stream_usage.unwrap_or(true),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::address::tests::address;
    use super::*;

    fn body(api: Api, inputs: u64) -> Value {
        let settings = json!({ "endpoint": "http://localhost", "body": { "user": "a\"b" } });
        let address = address("gpt-5", settings).unwrap();
        let fields = BodyFields::new(&address, &super::super::credential::body(&address).unwrap());
        let template = RequestTemplate { inputs, ..RequestTemplate::synthetic(api, Seed::new(1)) };
        let attempt = Attempt { stream: true, ..Attempt::new(20, 5, Some(50)) };
        serde_json::from_slice(&template.body(&fields, 0, &attempt)).unwrap()
    }

    #[test]
    fn each_api_gets_its_own_fields() {
        for (api, fields) in [
            (Api::Chat, "model user max_completion_tokens stream stream_options messages"),
            (Api::Responses, "model user store max_output_tokens stream input"),
            (Api::Completions, "model user max_tokens stream stream_options prompt"),
            (Api::Embeddings, "model user encoding_format input"),
        ] {
            let body = body(api, 1);
            assert!(body.as_object().unwrap().keys().eq(fields.split(' ')), "{body}");
            assert_eq!((&body["model"], &body["user"]), (&json!("main"), &json!("a\"b")));
        }
    }

    #[test]
    fn embedding_inputs_share_the_request_s_tokens() {
        let body = body(Api::Embeddings, 3);
        let inputs = body["input"].as_array().unwrap().iter();
        let lengths: Vec<_> = inputs.map(|input| input.as_str().unwrap().len()).collect();
        assert_eq!(lengths, [6 * 4, 7 * 4, 7 * 4]);
    }
}
