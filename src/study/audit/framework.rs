//! Which library sends a program's calls, since each has its own way to turn a layer of retries off.

use http::HeaderMap;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Framework {
    Langchain,
    PydanticAi,
    /// It does not name itself, but asks the Python SDK for raw responses, as few programs do.
    Litellm,
    /// Or LlamaIndex, which leaves no mark.
    PythonSdk,
    NodeSdk,
}

impl Framework {
    pub(super) fn of(headers: &HeaderMap) -> Option<Self> {
        let text = |name| headers.get(name).and_then(|it| it.to_str().ok()).unwrap_or_default();
        let agent = text("user-agent");
        Some(match text("x-stainless-lang") {
            "js" => Self::NodeSdk,
            "python" if agent.contains("langchain") => Self::Langchain,
            "python" if agent.contains("pydantic-ai") => Self::PydanticAi,
            "python" if text("x-stainless-raw-response") == "true" => Self::Litellm,
            "python" => Self::PythonSdk,
            _ => return None,
        })
    }
}
