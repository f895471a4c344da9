//! Programs parse what a model writes, so it is filler only where no schema was given.

use std::ops::Range;

use serde_json::Value;

/// Words of one token and four characters each, counting the space.
const FILLER: &str =
    " the red fox ran far and the old dog sat all day but one cat saw two men get out";
const BYTES_PER_TOKEN: usize = 4;

#[derive(Debug)]
pub enum Text {
    Filler,
    /// Spread evenly over `tokens`.
    Given {
        characters: Vec<char>,
        tokens: u64,
    },
}

#[derive(Debug)]
pub struct Output {
    pub text: Text,
    /// The function that is called with the text as its arguments.
    pub tool: Option<String>,
    /// The content filter ended it.
    pub is_filtered: bool,
}

impl Text {
    /// Appends these tokens, escaped for the inside of a JSON string.
    pub fn write(&self, tokens: Range<u64>, out: &mut String) {
        match self {
            Self::Filler => {
                // The text starts without its space.
                let mut at = (tokens.start as usize * BYTES_PER_TOKEN).max(1);
                let end = tokens.end as usize * BYTES_PER_TOKEN;
                while at < end {
                    let rest = &FILLER[at % FILLER.len()..];
                    let piece = &rest[..rest.len().min(end - at)];
                    out.push_str(piece);
                    at += piece.len();
                }
            }
            Self::Given { characters, tokens: all } => {
                let place = |token: u64| (characters.len() as u64 * token / all.max(&1)) as usize;
                let piece: String =
                    characters[place(tokens.start)..place(tokens.end)].iter().collect();
                let quoted = Value::String(piece).to_string();
                out.push_str(&quoted[1..quoted.len() - 1]);
            }
        }
    }

    pub fn plain(&self, tokens: Range<u64>) -> String {
        let mut quoted = String::from('"');
        self.write(tokens, &mut quoted);
        quoted.push('"');
        serde_json::from_str(&quoted).expect("`write` escapes its text")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_written_one_by_one_make_the_whole_text() {
        let json = Text::Given { characters: r#"{"é":"a\"b"}"#.chars().collect(), tokens: 50 };
        assert_eq!(json.plain(0..50), r#"{"é":"a\"b"}"#);
        assert_eq!(Text::Filler.plain(0..3), "the red fox");
        for text in [json, Text::Filler] {
            assert_eq!(
                (0..50).map(|i| text.plain(i..i + 1)).collect::<String>(),
                text.plain(0..50)
            );
        }
    }
}
