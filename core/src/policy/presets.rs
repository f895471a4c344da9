//! Named strategies. Those of SDKs and libraries follow the source of the version given.

use serde::{Serialize, Serializer};

use super::layer::{
    Backoff, FailureKind, HintHeaders, HintUse, Jitter, LongHint, RetryLayer, Timed, bits,
};
use super::queue::{Order, QueueSettings};
use crate::problem::unknown;
use crate::routing::BreakerSettings;
use crate::units::{Count, Setting, Share, Time};

pub const DEFAULT_PRESET: &str = "openai-python";

#[derive(Debug)]
pub struct Preset {
    pub name: &'static str,
    /// What it models, with the version.
    pub follows: &'static str,
    pub retry: RetryLayer,
    pub queue: fn() -> QueueSettings,
}

const fn preset(name: &'static str, follows: &'static str, retry: RetryLayer) -> Preset {
    Preset { name, follows, retry, queue: QueueSettings::default }
}

const fn seconds(count: u64) -> Option<Time> {
    Some(Time::from_secs(count))
}

const PLAIN: RetryLayer = RetryLayer::PLAIN;
/// A wrapper that catches every exception.
const CATCH_ALL: RetryLayer = RetryLayer {
    on: PLAIN.on | bits(&[FailureKind::Stream, FailureKind::ClientError]),
    hint: HintUse::Ignore,
    ..PLAIN
};
const OPENAI: RetryLayer = RetryLayer {
    base: Time::from_millis(500),
    max_wait: Time::from_secs(8),
    jitter: Jitter::Quarter,
    timeout: seconds(600),
    times: Timed::Headers,
    obeys_should_retry: true,
    ..PLAIN
};
const SYSTEM_CLIENT_MODEL: RetryLayer = RetryLayer {
    retries: Count::clamped(3),
    backoff: Backoff::ImmediateThenExponential,
    base: Time::from_millis(800),
    max_wait: Time::LONGEST,
    timeout: seconds(100),
    times: Timed::Headers,
    ..PLAIN
};

pub static PRESETS: &[Preset] = &[
    preset("none", "one attempt", RetryLayer { retries: Count::clamped(0), ..PLAIN }),
    Preset {
        queue: || QueueSettings {
            adaptive: Some(true),
            order: Some(Order::Size),
            shed_late: Some(true),
            ..Default::default()
        },
        ..preset(
            "adaptive",
            "throttlelab's recommended strategy",
            RetryLayer {
                on: PLAIN.on | bits(&[FailureKind::Stream]),
                retries: Count::clamped(8),
                base: Time::from_millis(500),
                min_wait: Time::from_millis(250),
                max_wait: Time::from_secs(8),
                jitter: Jitter::Full,
                hint: HintUse::ObeyPositive,
                hint_spread: Time::from_millis(100),
                stop_at_deadline: true,
                obeys_should_retry: true,
                ..PLAIN
            },
        )
    },
    preset(
        "openai-python",
        "openai for Python 2.52 to 3.77",
        RetryLayer {
            hint: HintUse::ObeyPositive,
            max_hint: seconds(120),
            long_hint: LongHint::GiveUp,
            times: Timed::EachRead,
            ..OPENAI
        },
    ),
    preset(
        "openai-node",
        "openai for Node 7.5 to 7.83",
        RetryLayer { max_hint: seconds(60), long_hint: LongHint::Backoff, ..OPENAI },
    ),
    preset(
        "openai-go",
        "openai-go after 3.52 (2026-08)",
        RetryLayer { max_hint: seconds(8), ..OPENAI },
    ),
    preset("openai-java", "openai-java 4.52", OPENAI),
    preset(
        "openai-dotnet",
        "OpenAI for .NET at commit b3b4bbb",
        RetryLayer {
            hint: HintUse::Floor,
            hint_headers: HintHeaders::Seconds,
            ..SYSTEM_CLIENT_MODEL
        },
    ),
    preset("azure-dotnet", "Azure.AI.OpenAI 2.x", SYSTEM_CLIENT_MODEL),
    preset(
        "azure-core",
        "Azure.Core for .NET at commit 12008b5",
        RetryLayer {
            backoff: Backoff::Exponential,
            max_wait: Time::MINUTE,
            jitter: Jitter::Proportional,
            hint: HintUse::Floor,
            ..SYSTEM_CLIENT_MODEL
        },
    ),
    Preset {
        queue: || QueueSettings {
            concurrency: Some(Count::clamped(1000)),
            capacity: Some(Count::clamped(0)),
            ..Default::default()
        },
        ..preset(
            "dotnet-resilience",
            "the standard handler of Microsoft.Extensions.Http.Resilience at commit 5862342",
            RetryLayer {
                retries: Count::clamped(3),
                base: Time::from_secs(2),
                max_wait: Time::LONGEST,
                jitter: Jitter::Polly,
                hint_headers: HintHeaders::Seconds,
                timeout: seconds(10),
                give_up_after: seconds(30),
                times: Timed::Headers,
                breaker: Some(BreakerSettings {
                    statuses: None,
                    failures: Count::clamped(1),
                    failure_share: Share::clamped(0.1),
                    min_calls: Count::clamped(100),
                    within: Time::from_secs(30),
                    open_for: Time::from_secs(5),
                    accept_retry_after: false,
                    half_open: true,
                }),
                ..PLAIN
            },
        )
    },
    preset(
        "polly",
        "Polly 8.7's default retry",
        RetryLayer {
            retries: Count::clamped(3),
            backoff: Backoff::Fixed,
            base: Time::from_secs(2),
            ..CATCH_ALL
        },
    ),
    preset(
        "tenacity",
        "tenacity 9.2 as Microsoft's guide sets it up: wait_random_exponential(min=1, max=60), 6 attempts",
        RetryLayer {
            retries: Count::clamped(5),
            min_wait: Time::SECOND,
            jitter: Jitter::Full,
            ..CATCH_ALL
        },
    ),
    preset(
        "litellm",
        "LiteLLM 1.115's router",
        RetryLayer {
            base: Time::from_millis(500),
            max_wait: Time::from_secs(8),
            jitter: Jitter::Additive,
            spread: Time::from_millis(750),
            hint: HintUse::ObeyPositive,
            hint_headers: HintHeaders::Seconds,
            hint_spread: Time::from_millis(750),
            max_hint: seconds(60),
            long_hint: LongHint::Backoff,
            reroutes_at_once: true,
            ..PLAIN
        },
    ),
];

/// The name of a preset that exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PresetName(usize);

impl PresetName {
    pub fn preset(self) -> &'static Preset {
        &PRESETS[self.0]
    }
}

fn names() -> impl Iterator<Item = &'static str> {
    PRESETS.iter().map(|preset| preset.name)
}

impl Setting for PresetName {
    const EXPECTED: &'static str = "the name of a preset, such as openai-python";

    fn parse(text: &str) -> Result<Self, String> {
        let index = names().position(|name| name == text);
        index.map(Self).ok_or_else(|| unknown("preset", text, names()))
    }
}

impl Serialize for PresetName {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self.preset().name)
    }
}

crate::setting!(PresetName, |_| { "enum": names().collect::<Vec<_>>() });
