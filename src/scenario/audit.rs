//! The `audit:` block. One file may serve a run too, so its targets are shared out between them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use throttlelab_core::problem::Problem;
use throttlelab_core::units::{Count, Setting, Time};

use super::Expectation;
use crate::metrics::AuditFigures;

/// Settings for `throttlelab audit`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct AuditSettings {
    /// Refuse this many attempts of each request, or `all`, before the limiter sees any.
    pub refuse: RefusedAttempts,
    /// The wait that those refusals ask for, or `none`.
    pub hint: Hint,
    /// What those refusals say.
    pub refuse_as: RefuseAs,
    /// The program is stopped after this long.
    pub timeout: Time,
    /// Targets for the audit's figures. Default: those of the top-level `expect`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expect: Option<Vec<String>>,
}

impl Default for AuditSettings {
    fn default() -> Self {
        Self {
            refuse: RefusedAttempts::First(0),
            hint: Hint(Some(Time::from_millis(300))),
            refuse_as: RefuseAs::Tokens,
            timeout: Time::from_secs(300),
            expect: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RefuseAs {
    Tokens,
    Requests,
    Oversized,
    Utilization,
    Capacity,
    /// A refusal inside an HTTP 200 stream; a 429 for a request that is not streamed.
    InStream,
    /// HTTP 503.
    ServerError,
    /// HTTP 400, which has no hint.
    BadRequest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefusedAttempts {
    First(u64),
    All,
}

impl RefusedAttempts {
    /// `attempt` counts from 1.
    pub fn includes(self, attempt: u64) -> bool {
        match self {
            Self::First(count) => attempt <= count,
            Self::All => true,
        }
    }
}

impl Setting for RefusedAttempts {
    const EXPECTED: &'static str = "a number of attempts, or `all`";

    fn parse(text: &str) -> Result<Self, String> {
        match Count::<0, 1_000_000>::parse(text) {
            Ok(count) => Ok(Self::First(count.get())),
            Err(_) if text == "all" => Ok(Self::All),
            Err(_) => Err(Self::unreadable(text)),
        }
    }
}

impl Serialize for RefusedAttempts {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::First(count) => to.serialize_u64(*count),
            Self::All => to.serialize_str("all"),
        }
    }
}

throttlelab_core::setting!(RefusedAttempts, |_| {
    "anyOf": [{ "type": "integer", "minimum": 0 }, { "const": "all" }]
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hint(pub Option<Time>);

impl Setting for Hint {
    const EXPECTED: &'static str = "a time such as 300ms, or `none`";

    fn parse(text: &str) -> Result<Self, String> {
        (text != "none").then(|| Time::parse(text)).transpose().map(Self)
    }
}

impl Serialize for Hint {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&self.0.map_or("none".to_owned(), |time| time.to_string()))
    }
}

throttlelab_core::setting!(Hint, any_of[Time]);

/// The settings, with the expectations shared out between an audit and a run.
#[derive(Clone, Debug)]
pub struct AuditPlan {
    pub settings: AuditSettings,
    pub expect: Vec<Expectation>,
    /// Top-level expectations that an audit would be held to but cannot judge.
    pub unjudged: Vec<Problem>,
    /// Top-level expectations that a run cannot judge.
    pub(super) not_for_runs: Vec<Problem>,
}

impl AuditPlan {
    /// Also returns the top-level expectations that are for runs, as `for_run` reads them.
    pub(super) fn new(
        settings: AuditSettings,
        top_level: &[String],
        for_run: impl Fn(&str) -> Result<Expectation, String>,
    ) -> Result<(Self, Vec<Expectation>), Problem> {
        let shape = AuditFigures::default();
        let for_audit = |text: &str| Expectation::parse(text, &shape, &[]);
        let at =
            |index: usize, message: String| Problem::at(&["expect", &index.to_string()], message);
        let mut plan =
            Self { settings, expect: Vec::new(), unjudged: Vec::new(), not_for_runs: Vec::new() };
        let mut of_runs = Vec::new();
        for (index, text) in top_level.iter().enumerate() {
            let audited = for_audit(text);
            match (for_run(text), &audited) {
                (Ok(expectation), _) => of_runs.push(expectation),
                (Err(_), Ok(_)) => plan.not_for_runs.push(at(
                    index,
                    format!("only `audit` can judge `{text}`; move it under `audit.expect`"),
                )),
                (Err(message), Err(_)) => return Err(at(index, message)),
            }
            match audited {
                _ if plan.settings.expect.is_some() => {}
                Ok(expectation) => plan.expect.push(expectation),
                Err(_) => plan.unjudged.push(at(
                    index,
                    format!("an audit cannot judge `{text}`; give it a list of its own under `audit.expect`"),
                )),
            }
        }
        for (index, text) in plan.settings.expect.iter().flatten().enumerate() {
            let own = for_audit(text).map_err(|message| at(index, message).under(&["audit"]))?;
            plan.expect.push(own);
        }
        Ok((plan, of_runs))
    }
}
