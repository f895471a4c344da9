//! The flags that bound a live command, shared so that no command lacks one.

use jiff::Timestamp;
use throttlelab_core::units::{Factor, Time};

use crate::scenario::live::Endpoint;
use crate::scenario::{SafetyLimit, SafetySettings, Shard};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Live")]
pub struct LiveArgs {
    /// Send to real deployments, which spends money and quota
    #[arg(long)]
    pub live: bool,
    /// Send every deployment here under its scenario name, with the key in AZURE_OPENAI_API_KEY
    #[arg(long, value_name = "URL", requires = "live")]
    endpoint: Option<String>,
    /// Agree to the estimate without being asked; the run is still held to it
    #[arg(long, requires = "live")]
    pub yes: bool,
    /// Stop before sending more requests than this, retries included
    #[arg(long, value_name = "N", requires = "live")]
    max_requests: Option<SafetyLimit>,
    /// Stop before more tokens than this could be billed
    #[arg(long, value_name = "N", requires = "live")]
    max_total_tokens: Option<SafetyLimit>,
    /// Stop before more US dollars than this could be billed
    #[arg(long, value_name = "USD", requires = "live")]
    max_cost: Option<Factor>,
    /// Hold sends back to this many tokens a minute
    #[arg(long, value_name = "N", requires = "live")]
    max_tpm: Option<SafetyLimit>,
    /// Hold sends back to this many requests a minute
    #[arg(long, value_name = "N", requires = "live")]
    max_rpm: Option<SafetyLimit>,
    /// Stop when a reply reports fewer remaining tokens
    #[arg(long, value_name = "N", requires = "live")]
    min_remaining_tokens: Option<SafetyLimit>,
    /// Stop at this many throttled attempts
    #[arg(long, value_name = "N", requires = "live")]
    max_throttled: Option<SafetyLimit>,
    /// Stop at this many spillovers
    #[arg(long, value_name = "N", requires = "live")]
    max_spillovers: Option<SafetyLimit>,
    /// Stop at this many client errors with no success between them [default: 50]
    #[arg(long, value_name = "N", requires = "live")]
    max_client_errors: Option<SafetyLimit>,
    /// Pause this long between runs [default: until the limiters have cleared]
    #[arg(long, value_name = "TIME", requires = "live")]
    cool_down: Option<Time>,
}

impl LiveArgs {
    /// Parsed here, because clap's error would repeat a URL with a key in it.
    pub fn endpoint(&self) -> Result<Option<Endpoint>, String> {
        let parsed = self.endpoint.as_deref().map(str::parse).transpose();
        parsed.map_err(|problem| format!("--endpoint: {problem}"))
    }

    /// Flags win over the scenario.
    pub fn apply_to(&self, safety: &mut SafetySettings) {
        macro_rules! each {
            ($($field:ident)+) => { *safety = SafetySettings { $($field: self.$field.or(safety.$field)),+ } };
        }
        each!(max_requests max_total_tokens max_cost max_tpm max_rpm min_remaining_tokens max_throttled max_spillovers max_client_errors cool_down);
    }
}

#[derive(Clone, Copy, Debug, Default, clap::Args)]
#[command(next_help_heading = "Live")]
pub struct ShardArgs {
    /// Send share I of N, counting from 0; `report` merges the shards
    #[arg(long, value_name = "I/N", requires = "start_at")]
    pub shard: Option<Shard>,
    /// Begin at this time, such as 2027-01-31T09:00:00Z, or refuse if it has passed
    #[arg(long, value_name = "TIME", requires = "live")]
    pub start_at: Option<Timestamp>,
}
