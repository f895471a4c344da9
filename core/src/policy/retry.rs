//! Retry layers as they are written, where whatever is left out comes from a preset.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::layer::bits;
use super::{
    Backoff, FailureKind, HintHeaders, HintUse, Jitter, LongHint, MOST_LAYERS, Misread, PresetName,
    RetryBudget, RetryLayer,
};
use crate::problem::Problem;
use crate::routing::BreakerSettings;
use crate::units::{Count, Factor, Setting, Time, grouped};

/// Bounds the work in one instant of virtual time when every wait is zero.
const MOST_ATTEMPTS: u64 = 10_000;

macro_rules! retry_layer {
    ($($(#[$attribute:meta])* $field:ident: $written:ty,)+) => {
        /// One layer as written. What is left out comes from its preset.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct LayerSettings {
            pub preset: Option<PresetName>,
            /// The failures that are retried. Default: throttled, server_error and no_reply.
            pub on: Option<Vec<FailureKind>>,
            $($(#[$attribute])* pub $field: Option<$written>,)+
        }



        impl LayerSettings {
            fn over(&self, base: RetryLayer) -> RetryLayer {
                RetryLayer {
                    on: self.on.as_deref().map_or(base.on, bits),
                    $($field: self.$field.map_or(base.$field, Into::into),)+
                    ..base
                }
            }
        }
    };
}

retry_layer! {
    /// Attempts after the first. Default 2.
    retries: Count<0, 9999>,
    /// Default: exponential.
    backoff: Backoff,
    /// Default 1s.
    base: Time,
    /// Default 2.
    factor: Factor,
    /// No wait is shorter, hints included.
    min_wait: Time,
    /// No backoff is longer. Default 60s.
    max_wait: Time,
    /// Default: none.
    jitter: Jitter,
    /// The most that additive jitter adds. Default 1s.
    spread: Time,
    /// Default: obey.
    hint: HintUse,
    hint_headers: HintHeaders,
    /// Up to this much is added to a hint, so that clients do not all return at once.
    hint_spread: Time,
    max_hint: Time,
    /// Default: cap.
    long_hint: LongHint,
    misread: Misread,
    /// The limit on one attempt.
    timeout: Time,
    /// The limit on all of this layer's attempts and waits together.
    give_up_after: Time,
    /// Start no wait that ends after the workload's deadline.
    stop_at_deadline: bool,
    /// Shared by a client's requests.
    budget: RetryBudget,
    /// While it is open, a client's calls fail at once, without retries.
    breaker: BreakerSettings,
}

/// Retry layers, the outermost first.
#[derive(Clone, Debug, PartialEq)]
pub struct RetrySetting(Vec<LayerSettings>);

impl RetrySetting {
    pub fn presets(&self) -> impl Iterator<Item = PresetName> {
        self.0.iter().filter_map(|layer| layer.preset)
    }

    /// The innermost layer starts from the strategy's preset unless it names its own.
    pub(super) fn resolve(
        &self,
        inherited: Option<PresetName>,
    ) -> Result<Vec<RetryLayer>, Problem> {
        if self.0.len() > MOST_LAYERS {
            let message = format!("there are {} layers; the limit is {MOST_LAYERS}", self.0.len());
            return Err(Problem::at(&[], message));
        }
        let mut layers = Vec::new();
        for (index, written) in self.0.iter().enumerate() {
            let preset = written.preset.or(inherited.filter(|_| index + 1 == self.0.len()));
            let layer = written.over(preset.map_or(RetryLayer::PLAIN, |name| name.preset().retry));
            layer.check().map_err(|problem| {
                if self.0.len() > 1 { problem.under(&[&index.to_string()]) } else { problem }
            })?;
            layers.push(layer);
        }
        let attempts: u64 = layers.iter().map(|layer| layer.retries.get() + 1).product();
        if attempts > MOST_ATTEMPTS {
            let message = format!(
                "these layers allow {} attempts a request, and the limit is {}; lower `retries`",
                grouped(attempts),
                grouped(MOST_ATTEMPTS)
            );
            return Err(Problem::at(&[], message));
        }
        Ok(layers)
    }
}

impl Setting for RetrySetting {
    const EXPECTED: &'static str =
        "a preset such as openai-python, a map of settings, or a list of layers";

    fn parse(text: &str) -> Result<Self, String> {
        Ok(Self(vec![LayerSettings {
            preset: Some(PresetName::parse(text)?),
            ..Default::default()
        }]))
    }

    fn from_map<'de, D: Deserializer<'de>>(map: D) -> Result<Self, D::Error> {
        Ok(Self(vec![LayerSettings::deserialize(map)?]))
    }

    fn from_list<'de, D: Deserializer<'de>>(list: D) -> Result<Self, D::Error> {
        Ok(Self(Vec::<Self>::deserialize(list)?.into_iter().flat_map(|layers| layers.0).collect()))
    }
}

impl Serialize for RetrySetting {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.0.as_slice() {
            [only] => only.serialize(to),
            layers => layers.serialize(to),
        }
    }
}

crate::setting!(RetrySetting, any_of [PresetName, LayerSettings, Vec<RetrySetting>]);
