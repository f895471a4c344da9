//! Reads a model call's body as a limiter would, so that a sender and the mock estimate it alike.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::charge::{embedding_estimate, message_estimate};
use super::prompt::{Item, Items};

/// The least `max_output_tokens` that the Responses API accepts.
pub const SMALLEST_RESPONSES_CAP: u64 = 16;

/// The fields of all four APIs that bear on a reply. Others are ignored.
#[derive(Deserialize)]
#[serde(expecting = "a JSON object")]
pub struct RequestBody<'a> {
    #[serde(borrow)]
    pub model: Option<Cow<'a, str>>,
    #[serde(borrow)]
    messages: Option<Items<'a>>,
    #[serde(borrow)]
    input: Option<Items<'a>>,
    #[serde(borrow)]
    prompt: Option<&'a RawValue>,
    #[serde(borrow)]
    instructions: Option<Item<'a>>,
    pub max_tokens: Option<i64>,
    pub max_completion_tokens: Option<i64>,
    pub max_output_tokens: Option<i64>,
    pub n: Option<i64>,
    pub best_of: Option<i64>,
    pub stream: Option<bool>,
    pub stream_options: Option<StreamOptions>,
    pub tools: Option<&'a RawValue>,
    pub tool_choice: Option<&'a RawValue>,
    pub response_format: Option<&'a RawValue>,
    pub text: Option<&'a RawValue>,
    #[serde(borrow)]
    pub previous_response_id: Option<Cow<'a, str>>,
    pub store: Option<bool>,
    pub encoding_format: Option<Encoding>,
    pub dimensions: Option<i64>,
}

#[derive(Deserialize)]
pub struct StreamOptions {
    pub include_usage: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Encoding {
    #[default]
    Float,
    Base64,
}

impl<'a> RequestBody<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, serde_json::Error> {
        // Control characters are valid between values only, which reading `content` does not check.
        if bytes.iter().copied().fold(u8::MAX, u8::min) < b' ' {
            serde_json::from_slice::<IgnoredAny>(bytes)?;
        }
        serde_json::from_slice(bytes)
    }

    /// The messages or inputs. `None` if the API's field for them is missing.
    pub fn take_input(&mut self, api: Api) -> Result<Option<Vec<Item<'a>>>, serde_json::Error> {
        let items = match api {
            Api::Chat => self.messages.take(),
            Api::Responses | Api::Embeddings => self.input.take(),
            // Read late, because the Responses API has a `prompt` of another shape.
            Api::Completions => {
                self.prompt.map(|raw| serde_json::from_str(raw.get())).transpose()?
            }
        };
        Ok(items.map(|items| items.0))
    }

    /// Puts the parsed `tools` and the instructions before the messages, as the model reads them.
    pub fn complete_prompt(&mut self, messages: &mut Vec<Item<'a>>, tools: &Value) {
        let tools = tools.get(0).map(|_| Item::of(tools.to_string()));
        messages.splice(..0, tools.into_iter().chain(self.instructions.take()));
    }
}

/// The tokens that a Standard limiter takes a prompt to have.
pub fn prompt_estimate(api: Api, prompt: &[Item]) -> u64 {
    let estimate = if api == Api::Embeddings { embedding_estimate } else { message_estimate };
    prompt.iter().map(|item| item.tokens(estimate)).sum()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Api {
    #[default]
    Chat,
    Responses,
    Embeddings,
    Completions,
}

impl Api {
    pub const ALL: [Self; 4] = [Self::Chat, Self::Responses, Self::Embeddings, Self::Completions];

    /// The end of the URL path, in both the classic and the v1 form.
    pub const fn operation(self) -> &'static str {
        match self {
            Self::Chat => "chat/completions",
            Self::Responses => "responses",
            Self::Embeddings => "embeddings",
            Self::Completions => "completions",
        }
    }

    /// The field of a request that holds the prompt.
    pub const fn input_field(self) -> &'static str {
        match self {
            Self::Chat => "messages",
            Self::Responses | Self::Embeddings => "input",
            Self::Completions => "prompt",
        }
    }
}
