//! The four APIs that limits apply to, which differ in their paths and fields.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
