//! Model facts change often, so they are read from the dated file `data/models.json`.

use std::sync::LazyLock;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::units::{Count, Factor};
use crate::wire::Usage;

type Quantity = Count<1, 1_000_000_000>;
type Price = Factor<true>;

macro_rules! model_facts {
    ($($(#[$doc:meta])* $field:ident: $type:ty,)+) => {
        /// Facts about one model. What is not known is left out, never guessed.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct Model {
            $(
                $(#[$doc])*
                #[serde(default, skip_serializing_if = "Option::is_none")]
                pub $field: Option<$type>,
            )+
        }

        impl Model {
            /// These facts, with the gaps filled from `base`.
            pub fn over(&self, base: &Self) -> Self {
                Self { $($field: self.$field.or(base.$field),)+ }
            }
        }
    };
}

model_facts! {
    /// TPM in one unit of Standard quota.
    unit_tpm: Quantity,
    /// RPM in one unit of Standard quota.
    unit_rpm: Quantity,
    /// RPM in one unit of Data Zone Standard quota, where it differs.
    data_zone_unit_rpm: Quantity,
    /// Input tokens a minute that one PTU drains.
    tpm_per_ptu: Quantity,
    /// What an output token costs a PTU deployment, in input tokens.
    output_weight: Factor<true>,
    /// What a cached token costs a PTU deployment, in input tokens. Default 0.
    cached_weight: Factor<true>,
    /// Smallest global or data-zone PTU deployment.
    min_ptu: Quantity,
    /// Step between global or data-zone PTU sizes.
    ptu_step: Quantity,
    /// Smallest regional PTU deployment.
    regional_min_ptu: Quantity,
    /// Step between regional PTU sizes.
    regional_ptu_step: Quantity,
    /// Longest prompt that a PTU deployment accepts, where that is below the context length.
    ptu_prompt_limit: Quantity,
    /// Longest prompt that the model accepts.
    context_tokens: Quantity,
    /// Length of an embedding. Only embedding models have one.
    embedding_dimensions: Count<1, 65_536>,
    /// Whether chat takes `max_completion_tokens` and refuses `max_tokens`.
    reasoning: bool,
    /// USD per million input tokens on Standard.
    input_price: Price,
    /// USD per million cached input tokens on Standard. Default: `input_price`.
    cached_price: Price,
    /// USD per million output tokens on Standard.
    output_price: Price,
    /// USD per PTU for a reserved month.
    ptu_month_price: Price,
    /// USD per PTU for an hour, without a reservation.
    ptu_hour_price: Price,
}

/// Azure prices a month as this many hours.
pub const HOURS_PER_MONTH: f64 = 730.0;

/// Where a deployment's requests may be processed, which sets its quota ratio and PTU sizes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DeploymentType {
    #[default]
    Global,
    #[serde(alias = "data_zone")]
    DataZone,
    Regional,
}

impl Model {
    pub fn is_reasoning(&self) -> bool {
        self.reasoning == Some(true)
    }

    /// The RPM that Azure grants with `tpm`, if the model's ratio is known.
    pub fn rpm_for(&self, tpm: u64, kind: DeploymentType) -> Option<u64> {
        let zoned = self.data_zone_unit_rpm.filter(|_| kind == DeploymentType::DataZone);
        let unit_rpm = zoned.or(self.unit_rpm)?.get();
        Some((tpm.saturating_mul(unit_rpm) / self.unit_tpm?.get()).max(1))
    }

    /// The smallest PTU deployment that can be bought, and the step above it.
    pub fn ptu_sizes(&self, kind: DeploymentType) -> Option<(u64, u64)> {
        let (minimum, step) = match kind {
            DeploymentType::Regional => (self.regional_min_ptu, self.regional_ptu_step),
            DeploymentType::Global | DeploymentType::DataZone => (self.min_ptu, self.ptu_step),
        };
        Some((minimum?.get(), step?.get()))
    }

    /// USD for `usage` at Standard prices, if they are known.
    pub fn token_cost(&self, usage: Usage) -> Option<f64> {
        let input = self.input_price?.get();
        let cached = self.cached_price.map_or(input, Price::get);
        let output = if usage.output_tokens == 0 { 0.0 } else { self.output_price?.get() };
        let per_million = usage.uncached_tokens() as f64 * input
            + usage.cached_tokens as f64 * cached
            + usage.output_tokens as f64 * output;
        Some(per_million / 1e6)
    }
}

#[derive(Debug, Deserialize)]
pub struct Catalog {
    /// Year and month in which the figures were read.
    pub as_of: String,
    pub source: String,
    every_model: Model,
    models: IndexMap<String, Model>,
}

impl Catalog {
    pub fn bundled() -> &'static Self {
        static BUNDLED: LazyLock<Catalog> = LazyLock::new(|| {
            serde_json::from_str(include_str!("../data/models.json"))
                .expect("the bundled catalog is tested")
        });
        &BUNDLED
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.models.keys().map(String::as_str)
    }

    /// The named model, with a user's own facts laid over the catalog's.
    pub fn model(&self, name: &str, own: Option<&Model>) -> Option<Model> {
        let model = match (own, self.models.get(name)) {
            (Some(own), Some(listed)) => own.over(listed),
            (own, listed) => own.or(listed)?.clone(),
        };
        Some(model.over(&self.every_model))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn model(name: &str) -> Model {
        Catalog::bundled().model(name, None).unwrap()
    }

    #[test]
    fn rpm_follows_the_published_ratio() {
        for (name, tpm, rpm) in [
            ("gpt-4o", 150_000, 900),
            ("gpt-4.1", 150_000, 150),
            ("gpt-5", 1000, 10),
            ("o1", 60_000, 10),
        ] {
            assert_eq!(model(name).rpm_for(tpm, DeploymentType::Global), Some(rpm));
        }
        assert_eq!(model("o4-mini").rpm_for(10_000, DeploymentType::DataZone), Some(60));
        assert_eq!(model("gpt-6-sol").rpm_for(10_000, DeploymentType::Global), None);
    }

    #[test]
    fn own_facts_replace_only_what_they_name() {
        let own = Model { input_price: Some(Price::clamped(1.0)), ..Model::default() };
        let merged = Catalog::bundled().model("gpt-4o", Some(&own)).unwrap();
        let usage = Usage {
            prompt_tokens: 3_000_000,
            cached_tokens: 1_000_000,
            output_tokens: 1_000_000,
            reasoning_tokens: 0,
        };
        assert_eq!(merged.token_cost(usage), Some(2.0 * 1.0 + 1.25 + 10.0));
    }
}
