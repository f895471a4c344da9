//! Real prompts vary widely and the largest fill a limit, so a size can be a distribution.

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use throttlelab_core::units::{Count, Factor, Setting};

pub type Tokens = Count<0, 100_000_000>;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum TokenSize {
    Fixed(Tokens),
    Drawn(Distribution),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Distribution {
    /// Both ends included.
    Uniform {
        min: Tokens,
        max: Tokens,
    },
    /// Draws outside `min` and `max` are moved to them.
    Normal {
        mean: Tokens,
        #[serde(alias = "stddev", alias = "std_dev")]
        sd: Tokens,
        min: Option<Tokens>,
        max: Option<Tokens>,
    },
    /// Draws above `max` are moved to it.
    Lognormal {
        median: Tokens,
        p95: Tokens,
        max: Option<Tokens>,
    },
    Mix(Vec<MixPart>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MixPart {
    #[serde(default)]
    pub weight: Factor,
    pub tokens: TokenSize,
}

impl TokenSize {
    pub const fn fixed(tokens: u64) -> Self {
        Self::Fixed(Tokens::clamped(tokens))
    }
}

impl Distribution {
    fn check(&self) -> Result<(), String> {
        match *self {
            Self::Uniform { min, max } | Self::Normal { min: Some(min), max: Some(max), .. }
                if min > max =>
            {
                Err(format!("`min` ({min}) is above `max` ({max}); swap them"))
            }
            Self::Lognormal { median, .. } if median.get() == 0 => {
                Err("`median` is 0; it must be at least 1".into())
            }
            Self::Lognormal { median, p95, .. } if p95 < median => Err(format!(
                "`p95` ({p95}) is below `median` ({median}); it must be at least as large"
            )),
            Self::Mix(ref parts) if parts.is_empty() => {
                Err("the mix is empty; add parts such as { weight: 3, tokens: 500 }".into())
            }
            _ => Ok(()),
        }
    }
}

impl Setting for TokenSize {
    const EXPECTED: &'static str =
        "a number of tokens, or one of uniform, normal, lognormal and mix";

    fn parse(text: &str) -> Result<Self, String> {
        Tokens::parse(text).map(Self::Fixed)
    }

    fn from_map<'de, D: Deserializer<'de>>(map: D) -> Result<Self, D::Error> {
        let distribution = Distribution::deserialize(map)?;
        distribution.check().map_err(D::Error::custom)?;
        Ok(Self::Drawn(distribution))
    }
}

throttlelab_core::setting!(TokenSize, any_of [Tokens, Distribution]);
