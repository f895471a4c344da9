//! Synthetic prompts of an exact length, in tokens and in characters.
//!
//! Azure's limiter charges by characters and its bill counts tokens, so both must be right. Every
//! word here is one token in o200k and cl100k, and two word lengths are mixed to meet the average.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use rand::RngExt;
use throttlelab_core::random::Seed;

/// The averages that the words can make up.
pub const CHARS_PER_TOKEN: RangeInclusive<f64> = 1.0..=LONGEST as f64;
/// With the space before it.
const LONGEST: usize = 12;

/// By length, from one letter up.
const WORDS: [&str; LONGEST - 1] = [
    "a b c d e f g h i j k l m n o p q r s t u v w x y z",
    "an as at be by do go he if in is it me my no of on or so to up us we",
    "air arm art bag bed box bus car cat cup day dog ear egg eye fan fox hat ice ink jar job key \
     lab law leg map net oak oil pen pie pot red row sea sky sun tea tin top toy van way web zoo",
    "bank bird boat book cake city coat desk door farm fish gate hill home lake lamp leaf milk \
     moon park rain road rock roof salt sand ship snow song star tree wind",
    "apple beach bread brick chair clock cloud field floor fruit glass grass horse house light \
     music night ocean paper piano plant radio river stone table train water wheel",
    "animal autumn basket bottle bridge button castle circle coffee corner flower forest garden \
     island letter market mirror number orange pencil planet school silver summer window winter",
    "airport balance blanket captain chapter country evening factory history journey kitchen \
     library machine morning picture science station teacher village weather",
    "building calendar computer daughter distance elephant festival hospital language magazine \
     material mountain notebook painting question sandwich shoulder umbrella",
    "adventure afternoon breakfast character chocolate community direction education furniture \
     knowledge landscape newspaper telephone vegetable yesterday",
    "background basketball collection conference dictionary experience foundation generation \
     instrument laboratory literature restaurant technology television university",
    "agriculture application celebration competition development electricity engineering \
     environment imagination information mathematics observation opportunity temperature",
];

/// For each length, a word for every value of a random byte, padded so that copies have one size.
static BY_LENGTH: LazyLock<Vec<[[u8; LONGEST]; 256]>> = LazyLock::new(|| {
    let table = |list: &str| {
        let words: Vec<_> = list.split(' ').collect();
        std::array::from_fn(|index| {
            let (word, mut padded) = (words[index % words.len()], [b' '; LONGEST]);
            padded[1..=word.len()].copy_from_slice(word.as_bytes());
            padded
        })
    };
    WORDS.map(table).to_vec()
});

/// The text before and after the number of words, and its tokens without the number's.
const INSTRUCTIONS: [(&str, &str, u64); 2] =
    [(" Using those words, write a story of about ", " words.", 12), (" Write ", " words.", 4)];

#[derive(Clone, Copy, Debug)]
pub struct Filler {
    pub tokens: u64,
    /// Within [`CHARS_PER_TOKEN`].
    pub chars_per_token: f64,
    /// How many tokens at the start are the same in every prompt with this `shared_seed`.
    pub shared_tokens: u64,
    pub shared_seed: Seed,
    pub seed: Seed,
    /// The reply to ask for, in tokens.
    pub reply_tokens: Option<u64>,
}

impl Filler {
    pub fn characters(&self) -> u64 {
        let exact = (self.tokens as f64 * self.chars_per_token).round() as u64;
        // Azure adds one to `characters / 4`. One fewer keeps its charge at the simulator's.
        if exact >= 100 { (exact - 1).max(self.tokens) } else { exact }
    }

    /// Appends the prompt, which needs no escaping in JSON.
    pub fn write(&self, out: &mut Vec<u8>) {
        let (instruction, instruction_tokens) = self.instruction().unwrap_or_default();
        let tokens = self.tokens - instruction_tokens;
        let characters = self.characters() - instruction.len() as u64;
        let shared_characters = |shared| (shared as f64 * self.chars_per_token) as u64;
        // The rest must be able to make up the exact length.
        let fits = |&shared: &u64| {
            let rest = characters.checked_sub(shared_characters(shared));
            rest.is_some_and(|rest| can_spell(tokens - shared, rest))
        };
        let shared = (0..=self.shared_tokens.min(tokens)).rfind(fits).unwrap_or(0);
        let start = out.len();
        // This length depends on the position alone, so longer prefixes extend shorter ones.
        write_words(out, shared, self.shared_seed, shared_characters);
        let (own, left) = (tokens - shared, characters - (out.len() - start) as u64);
        // In 2^32ths, rounded up. The optimiser would move an integer division into the loop.
        let step = ((left << 32) as f64 / own.max(1) as f64) as u64 + 1;
        write_words(out, own, self.seed, |count| (count * step) >> 32);
        out.extend_from_slice(instruction.as_bytes());
    }

    /// The fullest instruction that leaves at least half of the prompt to be unique.
    fn instruction(&self) -> Option<(String, u64)> {
        // English runs to about three words in four tokens.
        let words = (self.reply_tokens? * 3).div_ceil(4).to_string();
        INSTRUCTIONS.iter().find_map(|(before, after, tokens)| {
            let tokens = tokens + words.len().div_ceil(3) as u64;
            let text = [before, words.as_str(), after].concat();
            let rest = self.characters().checked_sub(text.len() as u64)?;
            (2 * tokens <= self.tokens && can_spell(self.tokens - tokens, rest))
                .then_some((text, tokens))
        })
    }
}

fn can_spell(tokens: u64, characters: u64) -> bool {
    (tokens..=tokens * LONGEST as u64).contains(&characters)
}

/// Appends `count` tokens, of which the first `n` take `length_of(n)` characters.
fn write_words(out: &mut Vec<u8>, count: u64, seed: Seed, length_of: impl Fn(u64) -> u64) {
    let (tables, mut rng, start) = (&*BY_LENGTH, seed.rng(), out.len());
    out.resize(start + length_of(count) as usize + LONGEST, 0);
    let (mut at, mut bits) = (start, 0_u64);
    for index in 0..count {
        bits = if index % 8 == 0 { rng.random() } else { bits >> 8 };
        let (byte, end) = (bits as u8, start + length_of(index + 1) as usize);
        match tables.get((end - at).wrapping_sub(2)) {
            Some(words) => out[at..at + LONGEST].copy_from_slice(&words[usize::from(byte)]),
            // With no room for a space, tokens part where letters meet digits.
            None if out[..at].last().is_some_and(u8::is_ascii_digit) => out[at] = b'a' + byte % 26,
            None => out[at] = b'0' + byte % 10,
        }
        at = end;
    }
    out.truncate(at);
}

#[cfg(test)]
mod tests {
    use throttlelab_core::wire::charge::message_estimate;

    use super::*;

    fn filler(tokens: u64, chars_per_token: f64, shared_tokens: u64, request: u64) -> String {
        let mut text = Vec::new();
        let (shared_seed, seed) = (Seed::new(0), Seed::new(1).nth(request));
        let reply_tokens = Some(200 * request);
        Filler { tokens, chars_per_token, shared_tokens, shared_seed, seed, reply_tokens }
            .write(&mut text);
        String::from_utf8(text).unwrap()
    }

    #[test]
    fn a_real_tokenizer_counts_what_was_asked_for() {
        let tokenizers = [tiktoken_rs::o200k_base().unwrap(), tiktoken_rs::cl100k_base().unwrap()];
        for chars_per_token in [1.0, 1.3, 2.5, 3.7, 4.0, 5.5, 7.5, 9.5, 11.5, 12.0] {
            for (request, tokens) in (1..).zip([1, 2, 9, 10, 25, 26, 27, 100, 777, 4000]) {
                for shared in [0, tokens / 2, tokens] {
                    let text = filler(tokens, chars_per_token, shared, request);
                    for tokenizer in &tokenizers {
                        assert_eq!(tokenizer.encode_ordinary(&text).len() as u64, tokens, "{text}");
                    }
                    let wanted = (tokens as f64 * chars_per_token).round();
                    assert!((text.len() as f64 - wanted).abs() <= wanted / 100.0, "{text}");
                }
            }
        }
    }

    #[test]
    fn the_charge_is_the_token_count_at_four_characters_a_token() {
        assert_eq!(message_estimate(filler(800, 4.0, 0, 1).len() as u64), 800);
    }

    #[test]
    fn prompts_differ_from_their_first_tokens() {
        let openings: std::collections::HashSet<_> =
            (0..2000).map(|request| filler(100, 4.0, 0, request)[..32].to_owned()).collect();
        assert_eq!(openings.len(), 2000);
    }

    #[test]
    fn a_cached_share_is_a_common_prefix() {
        let (short, long) = (filler(2000, 4.5, 1000, 1), filler(3000, 4.5, 1500, 2));
        assert_eq!(short[..4500], long[..4500]);
        assert_ne!(short[4500..4540], long[4500..4540]);
    }

    #[test]
    fn the_prompt_asks_for_the_reply_length() {
        assert!(filler(100, 4.0, 0, 1).ends_with("a story of about 150 words."));
    }
}
