//! Which tool the model calls. It must differ from step to step, or an agent's loop would never end.

use serde::Deserialize;
use serde_json::Value;
use throttlelab_front::{ApiError, Result};

/// Before the last tool, where one must be called and nobody has said how many.
const USUAL_CALLS: u64 = 3;

#[derive(Clone, Copy)]
pub struct Function<'a> {
    pub name: &'a str,
    pub parameters: &'a Value,
}

/// Chat wraps a definition in a field that Responses does without.
pub fn unwrapped<'v>(value: &'v Value, field: &str) -> &'v Value {
    value.get(field).unwrap_or(value)
}

pub fn functions(tools: &Value) -> Vec<Function<'_>> {
    let all = tools.as_array().into_iter().flatten().map(|tool| unwrapped(tool, "function"));
    all.filter_map(|it| {
        Some(Function { name: it["name"].as_str()?, parameters: &it["parameters"] })
    })
    .collect()
}

/// `made` counts the calls since the user last spoke, and `wanted` is how many there are to be.
pub fn chosen<'a>(
    functions: &[Function<'a>],
    choice: &Value,
    made: u64,
    wanted: Option<u64>,
) -> Result<Option<Function<'a>>> {
    let unknown = || {
        let message = "Invalid 'tool_choice': no such function is in 'tools'.";
        ApiError::invalid("invalid_value", "tool_choice", message)
    };
    if let Some(name) = unwrapped(choice, "function")["name"].as_str() {
        return functions.iter().find(|it| it.name == name).map(|it| Some(*it)).ok_or_else(unknown);
    }
    let in_turn = |among: &[Function<'a>], calls: u64| {
        (made < calls && !among.is_empty()).then(|| among[made as usize % among.len()])
    };
    match choice.as_str() {
        Some("none") => Ok(None),
        Some("required") => {
            // Agents that require a call take their answer as one. They list that tool last, or name it so.
            let mut others = functions.to_vec();
            let answer = others.iter().position(|it| it.name.starts_with("final_"));
            let answer = others.remove(answer.or(others.len().checked_sub(1)).ok_or_else(unknown)?);
            let calls = wanted.unwrap_or(USUAL_CALLS.min(others.len() as u64));
            Ok(in_turn(&others, calls).or(Some(answer)))
        }
        _ => Ok(in_turn(functions, wanted.unwrap_or(0))),
    }
}

#[derive(Deserialize)]
struct Conversation {
    #[serde(alias = "input")]
    messages: Vec<Message>,
}

#[derive(Deserialize)]
struct Message {
    role: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
}

/// Tools' results since the user last spoke. `earlier` were in the response that this one follows.
pub fn calls_made(body: &[u8], earlier: u64) -> u64 {
    let Ok(Conversation { messages }) = serde_json::from_slice(body) else { return 0 };
    messages.iter().fold(earlier, |made, it| match it.role.as_deref().or(it.kind.as_deref()) {
        Some("user") => 0,
        Some("tool" | "function_call_output") => made + 1,
        _ => made,
    })
}
