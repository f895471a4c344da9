//! Whether two attempts are the same request, though a timestamp or an id in them may differ.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use http::header::HOST;
use serde_json::Value;
use throttlelab_mock::http::Arrival;

/// These label a call, and do not change what it asks for.
const LABELS: [&str; 5] = ["model", "user", "metadata", "seed", "safety_identifier"];

/// Hashes of a call. Its text is not kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    /// The host and the deployment.
    pub target: u64,
    pub body: u64,
    /// All of the body but its prompt and labels.
    pub settings: u64,
    pub prompt: u64,
    /// The prompt without its timestamps and ids.
    pub unstamped: u64,
    /// The prompt without any word that has a digit.
    pub unnumbered: u64,
    /// Only how many words each part of the prompt has.
    pub shape: u64,
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn digits(word: &str) -> usize {
    word.bytes().filter(u8::is_ascii_digit).count()
}

fn is_stamp(word: &str) -> bool {
    let is_hex = || word.len() >= 8 && word.bytes().all(|it| it.is_ascii_hexdigit());
    digits(word) >= 6 || (digits(word) > 0 && (word.len() >= 16 || is_hex()))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric() && !":.-_+/".contains(it))
}

fn hash_by(value: &Value, of_text: fn(&str) -> u64) -> u64 {
    let fold = |all, one| hash((all, hash_by(one, of_text)));
    match value {
        Value::String(text) => of_text(text),
        Value::Array(items) => items.iter().fold(0, fold),
        Value::Object(fields) => fields.values().fold(1, fold),
        other => hash(other),
    }
}

fn unstamped(text: &str) -> u64 {
    hash(Vec::from_iter(words(text).filter(|word| !is_stamp(word))))
}

impl Identity {
    pub fn of(arrival: &Arrival) -> Self {
        let mut fields: serde_json::Map<_, _> =
            serde_json::from_slice(arrival.body).unwrap_or_default();
        let prompt =
            arrival.api.and_then(|api| fields.shift_remove(api.input_field())).unwrap_or_default();
        fields.retain(|name, _| !LABELS.contains(&name.as_str()));
        Self {
            target: hash((arrival.head.headers.get(HOST), arrival.deployment)),
            body: arrival.fingerprint,
            settings: hash_by(&fields.into(), unstamped),
            prompt: hash(&prompt),
            unstamped: hash_by(&prompt, unstamped),
            unnumbered: hash_by(&prompt, |text| {
                hash(Vec::from_iter(words(text).filter(|it| digits(it) == 0)))
            }),
            shape: hash_by(&prompt, |text| words(text).count() as u64),
        }
    }
}

/// What a program sends when nothing is refused. Against it, a repeat can be told from a retry.
#[derive(Debug, Default)]
pub struct UsualCalls {
    by_prompt: HashMap<u64, usize>,
    by_shape: HashMap<u64, usize>,
    /// The program was stopped, so it may send more.
    is_partial: bool,
    pub served: u64,
}

impl UsualCalls {
    pub fn new(served: impl Iterator<Item = Identity>, is_partial: bool) -> Self {
        let mut usual = Self { is_partial, ..Self::default() };
        for identity in served {
            *usual.by_prompt.entry(identity.prompt).or_default() += 1;
            *usual.by_shape.entry(identity.shape).or_default() += 1;
            usual.served += 1;
        }
        usual
    }

    /// How many requests may share this call's [`request_key`].
    pub fn copies(&self, identity: &Identity) -> usize {
        match self.by_prompt.get(&identity.prompt).or(self.by_shape.get(&identity.shape)) {
            Some(2..) if self.is_partial => usize::MAX,
            copies => copies.copied().unwrap_or(1),
        }
    }
}

/// The same for all attempts of a request, at any deployment. A prompt that differs from run to
/// run has something in it that is made afresh, so it can differ from attempt to attempt too.
pub fn request_key(identity: &Identity, usual: Option<&UsualCalls>) -> u64 {
    match usual {
        Some(usual) if usual.by_prompt.contains_key(&identity.prompt) => identity.prompt,
        Some(_) => identity.shape,
        None => identity.unstamped,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_and_ids_are_stamps_and_counts_are_not() {
        let stamps = [
            "2027-01-02T18:05:01.123+00:00",
            "18:05:01",
            "1798912345.12",
            "3f2a9c1b",
            "0b6f7c1e-aaaa-4bbb-8ccc-ddddeeeeffff",
            "V1StGXR8_Z5jdHi6B-myT",
        ];
        assert!(stamps.into_iter().all(is_stamp));
        assert!(
            !["7", "200", "2027", "question10", "gpt-4.1", "deadbeef", "internationalization"]
                .into_iter()
                .any(is_stamp)
        );
    }
}
