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
        let mut is_hidden: Vec<bool> = pieces.iter().map(|piece| !reads_as_name(piece)).collect();
        // Taken as one text, since an echo may be broken up. Each character keeps its piece's number.
        let bare: Vec<String> = pieces.iter().map(|piece| letters_and_digits(piece)).collect();
        let owners: Vec<usize> =
            bare.iter().enumerate().flat_map(|(number, it)| vec![number; it.len()]).collect();
        let whole = bare.concat();
        for secret in &secrets {
            let length = secret.len().min(SHARED_RUN);
            for end in
                (length..=whole.len()).filter(|&end| secret.contains(&whole[end - length..end]))
            {
                is_hidden[owners[end - length]..=owners[end - 1]].fill(true);
            }
        }
        let words: Vec<usize> =
            (0..bare.len()).filter(|&number| !bare[number].is_empty()).collect();
        let is_byte = |&number: &usize| {
            bare[number].len() <= 4
                && u16::from_str_radix(bare[number].trim_start_matches("0x"), 16).is_ok()
        };
        for bytes in words.windows(SHARED_RUN).filter(|run| run.iter().all(is_byte)) {
            is_hidden[bytes[0]..=bytes[SHARED_RUN - 1]].fill(true);
        }
        let prompt = letters_and_digits(prompt);
        for (start, words) in pieces.windows(QUOTED_WORDS).enumerate() {
            let quoted = letters_and_digits(&words.concat());
            if quoted.len() >= SHARED_RUN && prompt.contains(&quoted) {
                is_hidden[start..start + QUOTED_WORDS].fill(true);
            }
        }
        let mut line = String::new();
        for (number, piece) in pieces.iter().enumerate() {
            if !is_hidden[number] {
                line += piece;
            } else if is_hidden.get(number + 1) != Some(&true) {
                line = line + HIDDEN + &piece[piece.trim_end_matches(parts).len()..];
            }
        }
        let line = line.replace(char::is_control, " ");
        Vec::from_iter(line.split_whitespace()).join(" ").chars().take(LONGEST_MESSAGE).collect()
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
            "o p e n s e s a m e",
            "%6f%70%65%6e%2f%73%65%73%61%6d%65%2b%70%6c%65%61%73%65",
            "[111, 112, 101, 110, 47, 115, 101, 115, 97]",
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
