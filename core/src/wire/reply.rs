//! An HTTP 200 can still fail or be refused, so its body is read to the end, in any of the APIs.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::wire::Usage;

/// How a body ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum BodyEnd {
    Complete,
    /// It carried an error, given here as JSON.
    Error(String),
    /// It stopped early, or was not a reply of this API at all.
    #[default]
    Incomplete,
}

/// What has been learned from a body so far.
#[derive(Debug, Default)]
pub struct ReplyReader {
    pub end: BodyEnd,
    /// The stream has said that nothing more will come.
    pub is_closed: bool,
    pub usage: Option<Usage>,
    /// Events that carried generated text: about one a token.
    pub content_events: u64,
    /// The generated text of a whole reply, as JSON.
    pub content_bytes: u64,
    /// Some event was more than the notices that come before a refusal too.
    pub is_past_opening: bool,
    /// Some event was one of the API's.
    has_begun: bool,
    /// How this stream's text events look, once one has been parsed.
    text_event: Option<&'static Finder<'static>>,
    /// The latest event that was counted but not parsed.
    skimmed: Vec<u8>,
}

/// What usually comes just before the text of an event, in chat, Responses and completions.
static TEXT_EVENTS: LazyLock<[Finder; 3]> = LazyLock::new(|| {
    [r#""delta":{"content":""#, r#"{"type":"response.output_text.delta""#, r#""text":""#]
        .map(Finder::new)
});

impl ReplyReader {
    pub fn of_whole(body: &[u8]) -> Self {
        let mut reading = Self::default();
        if let Ok(message) = serde_json::from_slice::<Message>(body) {
            if message.choices().next().is_some()
                || message.data.as_ref().is_some_and(|data| !data.is_empty())
                || message.output.is_some()
            {
                reading.end = BodyEnd::Complete;
            }
            reading.content_bytes = message.content_bytes();
            reading.absorb(&message);
        }
        reading
    }

    pub fn event(&mut self, data: &[u8]) {
        // Most of a stream is text that only needs counting, so parsing waits for the last of it.
        let has_text = |marker: &Finder| {
            marker.find(data).is_some_and(|at| data.get(at + marker.needle().len()) != Some(&b'"'))
        };
        if self.text_event.is_some_and(has_text) {
            self.content_events += 1;
            self.skimmed.clear();
            self.skimmed.extend_from_slice(data);
        } else if data.trim_ascii() == b"[DONE]" {
            (self.is_closed, self.is_past_opening) = (true, true);
            if self.has_begun {
                self.complete();
            }
        } else if let Ok(message) = serde_json::from_slice::<Message>(data) {
            self.has_begun |= message.choices.is_some()
                || message.kind.as_ref().is_some_and(|kind| kind.starts_with("response."));
            self.is_past_opening |= !message.is_opening();
            if message.has_content() {
                self.content_events += 1;
                self.text_event = Some(message.text_event());
            }
            self.absorb(&message);
        } else {
            self.is_past_opening = true;
        }
    }

    /// Some servers put the finish reason and usage in the last text event.
    pub fn end_of_stream(&mut self) {
        let skimmed = std::mem::take(&mut self.skimmed);
        if let Ok(message) = serde_json::from_slice(&skimmed) {
            self.absorb(&message);
        }
    }

    fn complete(&mut self) {
        if self.end == BodyEnd::Incomplete {
            self.end = BodyEnd::Complete;
        }
    }

    fn absorb(&mut self, message: &Message) {
        let inner = message.response.as_deref().unwrap_or(message);
        // Where usage is sent more than once, it only grows.
        let stated =
            inner.usage.and_then(|usage| serde_json::from_str::<WireUsage>(usage.get()).ok());
        let usages = self.usage.into_iter().chain(stated.as_ref().map(WireUsage::billed));
        self.usage = usages.max_by_key(|usage| usage.total_tokens());
        let kind = message.kind.as_deref();
        if let Some(error) = message.error.or(inner.error) {
            self.end = BodyEnd::Error(error.get().to_owned());
        } else if kind == Some("error") {
            let parts = [message.code, message.message].map(|part| part.map_or("", RawValue::get));
            self.end = BodyEnd::Error(parts.join(" "));
        } else if kind == Some("response.failed") || inner.status.as_deref() == Some("failed") {
            // The reason may be in an `error` event before this one, or after it.
            if !matches!(self.end, BodyEnd::Error(_)) {
                self.end = BodyEnd::Error(String::new());
            }
        } else if matches!(kind, Some("response.completed" | "response.incomplete")) {
            self.is_closed = true;
            self.complete();
        } else if message.choices().any(|choice| choice.finish_reason.is_some()) {
            self.complete();
        }
    }
}

/// The fields that matter in a whole reply or an event, over all four APIs.
#[derive(Deserialize)]
struct Message<'a> {
    #[serde(borrow, rename = "type")]
    kind: Option<Cow<'a, str>>,
    #[serde(borrow)]
    status: Option<Cow<'a, str>>,
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    #[serde(borrow)]
    delta: Option<&'a RawValue>,
    #[serde(borrow)]
    response: Option<Box<Message<'a>>>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
    #[serde(borrow)]
    code: Option<&'a RawValue>,
    #[serde(borrow)]
    message: Option<&'a RawValue>,
    data: Option<Vec<Embedding>>,
    #[serde(borrow)]
    output: Option<Vec<Content<'a>>>,
    /// Read apart, since a reply with a senseless figure is still a reply.
    #[serde(borrow)]
    usage: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Embedding {
    #[serde(rename = "embedding")]
    _vector: IgnoredAny,
}

/// A chat message, or an output item of the Responses API.
#[derive(Deserialize)]
struct Content<'a> {
    #[serde(borrow)]
    content: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Part<'a> {
    #[serde(borrow)]
    text: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    #[serde(borrow)]
    text: Option<&'a RawValue>,
    #[serde(borrow)]
    message: Option<Content<'a>>,
    finish_reason: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    #[serde(borrow)]
    refusal: Option<&'a RawValue>,
    #[serde(borrow)]
    tool_calls: Option<&'a RawValue>,
}

impl<'a> Message<'a> {
    fn choices(&self) -> impl Iterator<Item = &Choice<'a>> {
        self.choices.iter().flatten()
    }

    fn text_event(&self) -> &'static Finder<'static> {
        let [chat, responses, completions] = &*TEXT_EVENTS;
        match self.choices().next() {
            None => responses,
            Some(Choice { delta: None, .. }) => completions,
            Some(_) => chat,
        }
    }

    fn is_opening(&self) -> bool {
        matches!(
            self.kind.as_deref(),
            Some("response.created" | "response.queued" | "response.in_progress")
        ) || self.choices.as_ref().is_some_and(Vec::is_empty)
    }

    fn content_bytes(&self) -> u64 {
        let chat = self.choices().filter_map(|it| it.text.or_else(|| it.message.as_ref()?.content));
        let items = self
            .output
            .iter()
            .flatten()
            .filter_map(|item| serde_json::from_str::<Vec<Part>>(item.content?.get()).ok());
        chat.chain(items.flatten().filter_map(|part| part.text))
            .map(|text| text.get().len() as u64)
            .sum()
    }

    /// Filter results, the role and reasoning summaries come first, and are not the first token.
    fn has_content(&self) -> bool {
        let filled = |raw: Option<&RawValue>| raw.is_some_and(|raw| raw.get().len() > 2);
        let visible = self.kind.as_deref().is_some_and(|kind| !kind.contains("reasoning"));
        let in_choice = |choice: &Choice| {
            let delta = choice.delta.iter().flat_map(|it| [it.content, it.refusal, it.tool_calls]);
            delta.chain([choice.text]).any(filled)
        };
        (visible && filled(self.delta)) || self.choices().any(in_choice)
    }
}

/// Chat's names and the Responses API's. Some gateways send both.
#[derive(Deserialize)]
struct WireUsage {
    prompt_tokens: Option<u32>,
    input_tokens: Option<u32>,
    completion_tokens: Option<u32>,
    output_tokens: Option<u32>,
    prompt_tokens_details: Option<Details>,
    input_tokens_details: Option<Details>,
    completion_tokens_details: Option<Details>,
    output_tokens_details: Option<Details>,
}

#[derive(Clone, Copy, Deserialize)]
struct Details {
    cached_tokens: Option<u32>,
    reasoning_tokens: Option<u32>,
}

impl WireUsage {
    fn billed(&self) -> Usage {
        let count = |tokens: Option<u32>| tokens.map_or(0, u64::from);
        let input = self.prompt_tokens_details.or(self.input_tokens_details);
        let output = self.completion_tokens_details.or(self.output_tokens_details);
        Usage {
            prompt_tokens: count(self.prompt_tokens.or(self.input_tokens)),
            cached_tokens: count(input.and_then(|details| details.cached_tokens)),
            output_tokens: count(self.completion_tokens.or(self.output_tokens)),
            reasoning_tokens: count(output.and_then(|details| details.reasoning_tokens)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(events: &[&str]) -> ReplyReader {
        let mut reading = ReplyReader::default();
        events.iter().for_each(|event| reading.event(event.as_bytes()));
        reading.end_of_stream();
        reading
    }

    const TEXT: &str = r#"{"choices":[{"delta":{"content":"Hi"},"finish_reason":null}]}"#;

    #[test]
    fn filter_results_and_the_role_are_not_tokens() {
        let opening = read(&[
            r#"{"choices":[],"id":"","prompt_filter_results":[{}]}"#,
            r#"{"choices":[{"delta":{"content":"","role":"assistant"}}]}"#,
            r#"{"choices":[{"content_filter_results":{}}]}"#,
            r#"{"type":"response.reasoning_summary_text.delta","delta":"Hm"}"#,
        ]);
        assert_eq!((opening.content_events, opening.end), (0, BodyEnd::Incomplete));
    }

    #[test]
    fn a_stream_is_complete_only_once_it_says_so() {
        assert_eq!(read(&[TEXT, TEXT]).end, BodyEnd::Incomplete);
        assert_eq!(read(&[r#"{"hello":1}"#, "[DONE]"]).end, BodyEnd::Incomplete);
        let usage = r#"{"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":2,
            "prompt_tokens_details":{"cached_tokens":4},"completion_tokens_details":null}}"#;
        let whole = read(&[TEXT, TEXT, usage, "[DONE]"]);
        assert_eq!((whole.end, whole.content_events), (BodyEnd::Complete, 2));
        let expected =
            Usage { prompt_tokens: 9, cached_tokens: 4, output_tokens: 2, reasoning_tokens: 0 };
        assert_eq!(whole.usage, Some(expected));
    }

    #[test]
    fn a_completion_s_empty_last_chunk_is_not_a_token() {
        let text = r#"{"choices":[{"text":"Hi","finish_reason":null}]}"#;
        let reading =
            read(&[text, text, text, r#"{"choices":[{"text":"","finish_reason":"stop"}]}"#]);
        assert_eq!((reading.end, reading.content_events), (BodyEnd::Complete, 3));
    }

    #[test]
    fn the_last_text_event_may_carry_the_ending() {
        let last = r#"{"choices":[{"delta":{"content":"!"},"finish_reason":"stop"}],
            "usage":{"completion_tokens":3}}"#;
        let reading = read(&[TEXT, TEXT, last]);
        assert_eq!(reading.end, BodyEnd::Complete);
        assert_eq!(reading.usage.unwrap().output_tokens, 3);
    }

    #[test]
    fn a_refusal_inside_a_stream_is_found_in_either_order() {
        let failed = r#"{"type":"response.failed","response":{"status":"failed","error":null}}"#;
        let error = r#"{"type":"error","error":{"code":"rate_limit_exceeded"}}"#;
        let flat = r#"{"type":"error","code":"rate_limit_exceeded","message":"Slow down"}"#;
        let inside =
            r#"{"type":"response.failed","response":{"error":{"code":"rate_limit_exceeded"}}}"#;
        for events in [&[failed, error][..], &[error, failed], &[flat, "[DONE]"], &[inside]] {
            let end = read(events).end;
            assert!(matches!(&end, BodyEnd::Error(text) if text.contains("rate_limit")), "{end:?}");
        }
    }

    #[test]
    fn a_page_or_an_empty_object_is_not_a_reply() {
        for body in [
            "",
            "<html>Sign in</html>",
            "{}",
            r#"{"data":[]}"#,
            r#"{"data":[{"id":"a"}]}"#,
            r#"{"choices":[{"text":"cut"#,
        ] {
            assert_eq!(ReplyReader::of_whole(body.as_bytes()).end, BodyEnd::Incomplete, "{body}");
        }
        let response = br#"{"status":"incomplete","error":null,"output":[],
            "usage":{"input_tokens":5,"output_tokens":16}}"#;
        let reading = ReplyReader::of_whole(response);
        assert_eq!((reading.end, reading.usage.unwrap().total_tokens()), (BodyEnd::Complete, 21));
    }
}
