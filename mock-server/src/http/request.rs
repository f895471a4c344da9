//! Checks a call as Azure would, so that a program's mistakes show here as they would there.

use std::ops::RangeInclusive;

use http::{HeaderMap, HeaderName};
use serde_json::Value;
use serde_json::value::RawValue;
use throttlelab_front::{ApiError, Result};
use xxhash_rust::xxh3::xxh3_64;

use super::cache::Prefixes;
use super::output::{Output, Text};
use super::response_id::{History, ResponseIds};
use super::schema::example_of;
use super::script::ScriptedReply;
use super::tools::unwrapped;
use super::{cache, tools};
use crate::service::{Attempt, DeploymentSettings};
use crate::wire;
use crate::wire::Api;
use crate::wire::charge::{embedding_estimate, message_estimate};
use crate::wire::prompt::Item;
use crate::wire::request::{Encoding, RequestBody, SMALLEST_RESPONSES_CAP, prompt_estimate};

const MOST_INPUTS: usize = 2048;
const MOST_CHOICES: u64 = 128;
const LARGEST_CAP: u64 = 10_000_000;
/// Over all choices. A reply that is not streamed is built in memory.
const LONGEST_REPLY: u64 = 2_000_000;
const LARGEST_SCHEMA_BYTES: usize = 2 << 20;
const DEFAULT_DIMENSIONS: u64 = 1536;
const MOST_DIMENSIONS: u64 = 3072;

/// A valid call. It holds none of the prompt.
pub struct Call {
    pub attempt: Attempt,
    pub prefixes: Prefixes,
    pub wanted: Wanted,
}

pub enum Wanted {
    Text {
        output: Output,
        choices: u64,
        include_usage: bool,
        /// Up to the reply, for a response that is stored.
        history: Option<History>,
    },
    Vectors {
        seeds: Vec<u64>,
        dimensions: u64,
        encoding: Encoding,
    },
}

/// What the server knows that bears on a reply.
pub struct Context<'a> {
    pub body: &'a [u8],
    pub ids: ResponseIds,
    pub tool_calls: Option<u64>,
    pub scripted: Option<&'a ScriptedReply>,
}

fn unreadable(error: serde_json::Error) -> ApiError {
    ApiError::malformed(
        "invalid_json",
        format!("We could not parse the JSON body of your request: {error}."),
    )
}

pub fn missing(param: &'static str) -> ApiError {
    let message = format!("Missing required parameter: '{param}'.");
    ApiError::invalid("missing_required_parameter", param, message)
}

fn in_range(
    param: &'static str,
    value: Option<i64>,
    range: RangeInclusive<u64>,
) -> Result<Option<u64>> {
    let Some(value) = value else { return Ok(None) };
    let (least, most) = range.into_inner();
    let (code, expected) = match u64::try_from(value) {
        Ok(value) if value > most => {
            ("integer_above_max_value", format!("above maximum value. Expected a value <= {most}"))
        }
        Ok(value) if value >= least => return Ok(Some(value)),
        _ => {
            ("integer_below_min_value", format!("below minimum value. Expected a value >= {least}"))
        }
    };
    let message = format!("Invalid '{param}': integer {expected}, but got {value} instead.");
    Err(ApiError::invalid(code, param, message))
}

fn small_json(param: &'static str, raw: Option<&RawValue>) -> Result<Value> {
    match raw.map(RawValue::get) {
        None => Ok(Value::Null),
        Some(text) if text.len() > LARGEST_SCHEMA_BYTES => Err(ApiError::invalid(
            "invalid_value",
            param,
            format!("Invalid '{param}': larger than {} MiB.", LARGEST_SCHEMA_BYTES >> 20),
        )),
        Some(text) => serde_json::from_str(text).map_err(unreadable),
    }
}

/// The numbers by which a load generator tells the mock what it means.
#[derive(Default)]
pub struct Directions {
    output: Option<u64>,
    reasoning: Option<u64>,
    prompt: Option<u64>,
    cached: Option<u64>,
    pub consumer: Option<u64>,
}

impl Directions {
    pub fn read(headers: &HeaderMap) -> Result<Self> {
        let mut directions = Self::default();
        for (name, value) in headers {
            let field = match name.as_str() {
                wire::OUTPUT_TOKENS_HEADER => &mut directions.output,
                wire::REASONING_TOKENS_HEADER => &mut directions.reasoning,
                wire::PROMPT_TOKENS_HEADER => &mut directions.prompt,
                wire::CACHED_TOKENS_HEADER => &mut directions.cached,
                wire::CONSUMER_HEADER => &mut directions.consumer,
                _ => continue,
            };
            let number = value.to_str().ok().and_then(|text| text.parse::<u32>().ok());
            *field = Some(number.ok_or_else(|| not_a_count(name))?.into());
        }
        Ok(directions)
    }
}

fn not_a_count(header: &HeaderName) -> ApiError {
    let message = format!("The header '{header}' must be a whole number from 0 to {}.", u32::MAX);
    ApiError::malformed("invalid_value", message)
}

/// A body that has yet to be checked.
pub struct Unchecked<'a>(pub RequestBody<'a>);

impl<'a> Unchecked<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        RequestBody::parse(bytes).map(Self).map_err(unreadable)
    }

    /// The call, as one to the deployment at `index`.
    pub fn into_call(
        mut self,
        api: Api,
        index: usize,
        deployment: &DeploymentSettings,
        directions: &Directions,
        context: &Context,
    ) -> Result<Call> {
        let items = self.take_items(api)?;
        let mut call = match api {
            Api::Embeddings => self.embeddings(&items, deployment)?,
            _ => self.generation(api, items, index, deployment, directions, context)?,
        };
        let attempt = &mut call.attempt;
        attempt.deployment = index;
        if let Some(tokens) = directions.prompt {
            let longest_share = attempt.longest_input as f64 / attempt.prompt_tokens.max(1) as f64;
            attempt.longest_input = (tokens as f64 * longest_share).round() as u64;
            attempt.prompt_tokens = tokens;
        }
        if let Some(tokens) = directions.cached {
            (attempt.cached_tokens, call.prefixes) = (tokens, Prefixes::default());
        }
        Ok(call)
    }

    fn take_items(&mut self, api: Api) -> Result<Vec<Item<'a>>> {
        let param = api.input_field();
        let items = self.0.take_input(api).map_err(unreadable)?.ok_or_else(|| missing(param))?;
        let invalid =
            |code, why| Err(ApiError::invalid(code, param, format!("Invalid '{param}': {why}.")));
        if items.is_empty() {
            invalid("empty_array", "empty array. Expected an array with minimum length 1")
        } else if items.len() > MOST_INPUTS && api != Api::Responses {
            invalid("array_above_max_length", "array too long. Expected a maximum length of 2048")
        } else if api == Api::Chat && !items.iter().all(|message| message.has_role) {
            invalid("invalid_type", "expected an array of objects, each with a 'role'")
        } else {
            Ok(items)
        }
    }

    fn embeddings(&self, inputs: &[Item], deployment: &DeploymentSettings) -> Result<Call> {
        let sizes = inputs.iter().map(|input| input.tokens(embedding_estimate));
        let full = deployment.model.embedding_dimensions.map(|dimensions| dimensions.get());
        let asked = in_range("dimensions", self.0.dimensions, 1..=full.unwrap_or(MOST_DIMENSIONS))?;
        let seed = |input: &Item| {
            xxh3_64(input.text.as_deref().unwrap_or_default().as_bytes()) ^ input.token_ids
        };
        Ok(Call {
            attempt: Attempt {
                longest_input: sizes.max().unwrap_or(0),
                ..Attempt::new(prompt_estimate(Api::Embeddings, inputs), 0, Some(0))
            },
            prefixes: Prefixes::default(),
            wanted: Wanted::Vectors {
                seeds: inputs.iter().map(seed).collect(),
                dimensions: asked.or(full).unwrap_or(DEFAULT_DIMENSIONS),
                encoding: self.0.encoding_format.unwrap_or_default(),
            },
        })
    }

    fn generation(
        mut self,
        api: Api,
        mut items: Vec<Item<'a>>,
        index: usize,
        deployment: &DeploymentSettings,
        directions: &Directions,
        context: &Context,
    ) -> Result<Call> {
        let cap = self.cap(api, deployment)?;
        let n = in_range("n", self.0.n, 1..=MOST_CHOICES)?.unwrap_or(1);
        let best_of = in_range("best_of", self.0.best_of, 1..=MOST_CHOICES)?.unwrap_or(1);
        let tools = small_json("tools", self.0.tools)?;
        let previous = self.0.previous_response_id.as_deref().filter(|_| api == Api::Responses);
        let earlier = previous.map(|id| context.ids.read(id)).transpose()?.unwrap_or_default();
        let tool_calls =
            if tools.is_array() { tools::calls_made(context.body, earlier.tool_calls) } else { 0 };
        let history = (api == Api::Responses && self.0.store != Some(false))
            .then(|| History { tokens: earlier.tokens + prompt_estimate(api, &items), tool_calls });
        self.0.complete_prompt(&mut items, &tools);

        let (tool, given) = self.content(&tools, tool_calls, context)?;
        let characters = given.map(|text| text.chars().collect::<Vec<_>>());
        let reasoning_tokens = directions.reasoning.unwrap_or(0);
        let natural_length = characters
            .as_ref()
            .map_or(deployment.reply_tokens, |text| message_estimate(text.len() as u64));
        let longest = deployment.hard_limits().cap.unwrap_or(u64::MAX);
        let output_tokens =
            directions.output.unwrap_or(natural_length + reasoning_tokens).min(longest);
        let prompt_tokens = earlier.tokens + prompt_estimate(api, &items);
        let attempt = Attempt {
            reasoning_tokens,
            choices: n.max(best_of),
            stream: self.0.stream == Some(true),
            ..Attempt::new(prompt_tokens, output_tokens, cap)
        };
        if attempt.usage_after(attempt.generated()).output_tokens > LONGEST_REPLY {
            let message = format!("The reply would be longer than {LONGEST_REPLY} tokens in all.");
            return Err(ApiError::malformed("invalid_value", message));
        }
        let text = characters.map_or(Text::Filler, |characters| Text::Given {
            characters,
            tokens: output_tokens.saturating_sub(reasoning_tokens),
        });
        let texts = || items.iter().filter_map(|item| item.text.as_deref());
        let is_cacheable = texts().map(str::len).sum::<usize>() >= cache::SHORTEST_BYTES;
        let prefixes = is_cacheable.then(|| Prefixes::of(&texts().collect::<String>(), index));
        let include_usage = self.0.stream_options.and_then(|it| it.include_usage) == Some(true);
        let output =
            Output { text, tool, is_filtered: context.scripted == Some(&ScriptedReply::Filtered) };
        let wanted = Wanted::Text { output, choices: n, include_usage, history };
        Ok(Call { attempt, prefixes: prefixes.unwrap_or_default(), wanted })
    }

    fn cap(&self, api: Api, deployment: &DeploymentSettings) -> Result<Option<u64>> {
        let (param, cap) = match api {
            Api::Chat if self.0.max_tokens.is_some() && deployment.model.is_reasoning() => {
                return Err(ApiError::max_tokens_unsupported());
            }
            Api::Chat if self.0.max_completion_tokens.is_some() => {
                ("max_completion_tokens", self.0.max_completion_tokens)
            }
            Api::Responses => ("max_output_tokens", self.0.max_output_tokens),
            _ => ("max_tokens", self.0.max_tokens),
        };
        let least = if api == Api::Responses { SMALLEST_RESPONSES_CAP } else { 1 };
        in_range(param, cap, least..=LARGEST_CAP)
    }

    /// The function that is called, and the text or arguments, unless they are filler.
    fn content(
        &self,
        tools: &Value,
        calls_made: u64,
        context: &Context,
    ) -> Result<(Option<String>, Option<String>)> {
        let (functions, choice) =
            (tools::functions(tools), small_json("tool_choice", self.0.tool_choice)?);
        let chosen = tools::chosen(&functions, &choice, calls_made, context.tool_calls)?;
        let written = |schema: &Value| example_of(schema).to_string();
        Ok(match (context.scripted, chosen) {
            (Some(ScriptedReply::Text(text)), _) => (None, Some(text.clone())),
            (Some(ScriptedReply::Filtered), _) => (None, Some(String::new())),
            (Some(ScriptedReply::ToolCall { name, arguments }), _) => {
                let schema = functions
                    .iter()
                    .find(|it| it.name == name)
                    .map_or(&Value::Null, |it| it.parameters);
                (Some(name.clone()), arguments.clone().or_else(|| Some(written(schema))))
            }
            (None, Some(function)) => {
                (Some(function.name.to_owned()), Some(written(function.parameters)))
            }
            (None, None) => {
                let format = small_json("response_format", self.0.response_format.or(self.0.text))?;
                let format = unwrapped(&format, "format");
                let wants_json =
                    matches!(format["type"].as_str(), Some("json_schema" | "json_object"));
                (None, wants_json.then(|| written(&unwrapped(format, "json_schema")["schema"])))
            }
        })
    }
}
