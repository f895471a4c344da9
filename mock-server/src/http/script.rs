//! What a test wants the next calls to get, in place of filler.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use throttlelab_front::ApiError;

use super::ScriptedFailure;
use crate::service::Outcome;
use crate::units::{Count, Time};
use crate::wire::{Api, Cause};

const MOST_STEPS: usize = 10_000;
const MOST_BYTES: usize = 64 << 20;

/// What the model writes.
#[derive(Clone, Debug, PartialEq)]
pub enum ScriptedReply {
    Text(String),
    /// Without arguments, it gets some that fit its schema.
    ToolCall {
        name: String,
        arguments: Option<String>,
    },
    /// The content filter stops the reply.
    Filtered,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Act {
    Reply(ScriptedReply),
    /// With the error to send, where the outcome does not word it.
    Fail(ScriptedFailure, Option<ApiError>),
}

/// One entry of a script, as `POST /script` takes it.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "WrittenStep")]
pub struct Step {
    act: Act,
    times: u64,
    goes_first: bool,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Filtered {
    Prompt,
    Reply,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenStep {
    text: Option<String>,
    tool: Option<String>,
    arguments: Option<Value>,
    refuse: Option<Count<0, 1_000_000_000>>,
    cause: Option<Cause>,
    #[serde(default)]
    in_stream: bool,
    error: Option<Count<400, 599>>,
    message: Option<String>,
    hint: Option<Time>,
    content_filter: Option<Filtered>,
    times: Option<Count<0, 1_000_000_000>>,
}

impl TryFrom<WrittenStep> for Step {
    type Error = &'static str;

    fn try_from(step: WrittenStep) -> Result<Self, Self::Error> {
        let WrittenStep { hint, refuse, .. } = step;
        let fail = |outcome, error| Act::Fail(ScriptedFailure { outcome, hint }, error);
        let cause = step.cause.unwrap_or(Cause::Tokens);
        let refusal = if step.in_stream {
            Outcome::ThrottledInStream(cause)
        } else {
            Outcome::Throttled(cause)
        };
        // A string goes as it is, so that a test can send arguments that are not JSON.
        let arguments =
            step.arguments.map(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned));
        let acts = [
            step.text.map(|text| Act::Reply(ScriptedReply::Text(text))),
            step.tool.map(|name| Act::Reply(ScriptedReply::ToolCall { name, arguments })),
            refuse.map(|_| fail(refusal, None)),
            step.error.map(|status| match status.get() as u16 {
                429 => fail(refusal, step.message.map(|it| ApiError::new(429, "429", it))),
                status => {
                    fail(Outcome::of_failure(status, None), Some(error(status, step.message)))
                }
            }),
            step.content_filter.map(|filtered| match filtered {
                Filtered::Prompt => {
                    fail(Outcome::Rejected { status: 400 }, Some(filtered_prompt()))
                }
                Filtered::Reply => Act::Reply(ScriptedReply::Filtered),
            }),
        ];
        let mut acts = acts.into_iter().flatten();
        let (Some(act), None) = (acts.next(), acts.next()) else {
            return Err("a step has exactly one of text, tool, refuse, error and content_filter");
        };
        let times = refuse.or(step.times).map_or(1, Count::get);
        Ok(Self { act, times, goes_first: refuse.is_some() })
    }
}

fn error(status: u16, message: Option<String>) -> ApiError {
    let usual = match status {
        401 => ApiError::unauthorized(),
        404 => ApiError::deployment_not_found(),
        500.. => ApiError::server_error(status),
        _ => ApiError { status, ..ApiError::malformed("invalid_request", "The request failed.") },
    };
    ApiError { message: message.map_or(usual.message.clone(), Into::into), ..usual }
}

fn filtered_prompt() -> ApiError {
    let safe = json!({ "filtered": false, "severity": "safe" });
    let result = json!({ "hate": safe, "self_harm": safe, "sexual": safe, "violence": { "filtered": true, "severity": "medium" } });
    let inner = json!({ "code": "ResponsibleAIPolicyViolation", "content_filter_result": result });
    let message = "The response was filtered due to the prompt triggering Azure OpenAI's content management policy. Please modify your prompt and retry.";
    ApiError {
        param: Some("prompt"),
        innererror: Some(Box::new(inner)),
        ..ApiError::new(400, "content_filter", message)
    }
}

impl Step {
    fn bytes(&self) -> usize {
        match &self.act {
            Act::Reply(ScriptedReply::Text(text)) => text.len(),
            Act::Reply(ScriptedReply::ToolCall { name, arguments }) => {
                name.len() + arguments.as_ref().map_or(0, String::len)
            }
            Act::Fail(_, Some(error)) => error.message.len(),
            _ => 0,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("a script can hold {MOST_STEPS} steps and {} MiB; use `times`, or add more later", MOST_BYTES >> 20)]
pub struct ScriptTooLong;

#[derive(Default)]
pub struct Script {
    steps: Mutex<VecDeque<Step>>,
    /// Spares every call the lock while nobody has written a script.
    is_in_use: AtomicBool,
}

impl Script {
    /// A refusal is for the very next calls. Any other step waits its turn.
    pub fn add(&self, step: Step) -> Result<(), ScriptTooLong> {
        let mut steps = self.steps.lock();
        if steps.len() >= MOST_STEPS
            || steps.iter().chain([&step]).map(Step::bytes).sum::<usize>() > MOST_BYTES
        {
            return Err(ScriptTooLong);
        }
        self.is_in_use.store(true, Ordering::Release);
        let place = if step.goes_first {
            steps.iter().take_while(|it| it.goes_first).count()
        } else {
            steps.len()
        };
        if step.times > 0 {
            steps.insert(place, step);
        }
        Ok(())
    }

    pub fn clear(&self) {
        self.steps.lock().clear();
    }

    /// Embeddings pass a reply by, and leave it for the call that it was written for.
    pub(super) fn take(&self, api: Api) -> Option<Act> {
        let mut steps = self.is_in_use.load(Ordering::Acquire).then(|| self.steps.lock())?;
        let next = steps
            .front_mut()
            .filter(|it| api != Api::Embeddings || matches!(it.act, Act::Fail(..)))?;
        next.times -= 1;
        if next.times > 0 { Some(next.act.clone()) } else { steps.pop_front().map(|it| it.act) }
    }

    /// For a call that was invalid, or that a limit refused.
    pub(super) fn put_back(&self, act: Act) {
        self.steps.lock().push_front(Step { act, times: 1, goes_first: false });
    }
}
