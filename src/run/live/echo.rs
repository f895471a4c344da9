//! A server may repeat what it was sent, in any encoding, so its words are filtered before use.

use serde_json::Value;

use crate::scenario::secret::{HIDDEN, reads_as_name};

/// A word that has this many letters and digits of a secret in a row is hidden.
const SHARED_RUN: usize = 8;
/// Shorter secrets would hide ordinary words.
const SHORTEST_SECRET: usize = 4;
/// This many words in a row from a prompt are a quotation of it.
const QUOTED_WORDS: usize = 4;
const LONGEST_MESSAGE: usize = 400;

/// What a server or the system said. It cannot be printed or saved, except through [`Self::quote`].
#[derive(Clone, Default, derive_more::Debug, derive_more::From)]
#[debug("{HIDDEN}")]
pub struct ServerText(String);

impl ServerText {
    /// For classifying it.
    pub(super) fn inspect<T>(&self, read: impl FnOnce(&str) -> T) -> T {
        read(&self.0)
    }

    fn field(&self, name: &str) -> Option<Self> {
        let body: Value = serde_json::from_str(&self.0).ok()?;
        let text = body["error"][name].as_str().or(body[name].as_str())?;
        Some(Self(text.to_owned()))
    }

    /// Such as `content_filter`.
    pub fn code(&self) -> Option<Self> {
        self.field("code")
    }

    /// Its message on one short line, without `secrets`, any of `prompt`, or what could be a key.
    pub fn quote(&self, secrets: &[String], prompt: &str) -> String {
        let message = self.field("message");
        let text = &message.as_ref().unwrap_or(self).0;
        let parts = |it: char| it.is_whitespace() || it.is_control() || "<>,\"".contains(it);
        let pieces: Vec<&str> = text.split_inclusive(parts).take(LONGEST_MESSAGE).collect();
        let secrets =
            secrets.iter().flat_map(|secret| secret.split_whitespace()).map(letters_and_digits);
        let secrets: Vec<_> = secrets.filter(|it| it.len() >= SHORTEST_SECRET).collect();
        let is_secret = |word: &&str| {
            let bare = letters_and_digits(word);
            let repeats = |secret: &String| {
                let length = secret.len().min(SHARED_RUN);
                bare.len() >= length
                    && (0..=bare.len() - length).any(|at| secret.contains(&bare[at..at + length]))
            };
            !reads_as_name(word) || secrets.iter().any(repeats)
        };
        let mut is_hidden: Vec<bool> = pieces.iter().map(is_secret).collect();
        let prompt = letters_and_digits(prompt);
        for (start, words) in pieces.windows(QUOTED_WORDS).enumerate() {
            let quoted = letters_and_digits(&words.concat());
            if quoted.len() >= SHARED_RUN && prompt.contains(&quoted) {
                is_hidden[start..start + QUOTED_WORDS].fill(true);
            }
        }
        let shown = pieces.iter().zip(is_hidden).map(|(piece, is_hidden)| match is_hidden {
            true => HIDDEN.to_owned() + &piece[piece.trim_end_matches(parts).len()..],
            false => (*piece).to_owned(),
        });
        let line = shown.collect::<String>().replace(char::is_control, " ");
        let mut words: Vec<&str> = line.split_whitespace().collect();
        words.dedup_by(|word, before| *word == HIDDEN && *before == HIDDEN);
        words.join(" ").chars().take(LONGEST_MESSAGE).collect()
    }
}

/// What is left of a text under any escaping of its other characters.
fn letters_and_digits(text: &str) -> String {
    text.chars().filter(char::is_ascii_alphanumeric).map(|it| it.to_ascii_lowercase()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_echo_is_hidden_however_it_is_escaped_and_the_rest_is_kept() {
        let secrets = ["Bearer open/sesame+please".to_owned()];
        for echo in [
            "open/sesame+please",
            r"open\/sesame\u002Bplease",
            "open%2Fsesame%2Bplease",
            "b3Blbi9zZXNhbWUrcGxlYXNl",
            "OPEN/SESAME…",
        ] {
            let said = ServerText(format!("Version 2024-12-01-preview refuses {echo} today"));
            assert_eq!(
                said.quote(&secrets, ""),
                "Version 2024-12-01-preview refuses (hidden) today"
            );
        }
    }

    #[test]
    fn a_quotation_of_the_prompt_is_hidden() {
        let said =
            ServerText(r#"{"error":{"message":"Bad input: the patient has a rash today"}}"#.into());
        assert_eq!(said.quote(&[], "Note: the patient has a rash."), "Bad input: (hidden) today");
    }
}
