//! Targets such as `on_time >= 99%`, which gate CI and tell `plan` what is enough.

use serde::{Deserialize, Serialize};
use throttlelab_core::problem::unknown;
use throttlelab_core::units::{Count, Setting, Time};

use super::overrides::split_key;
use crate::metrics::{Entry, FigureGroup, FigureKind};

const FORM: &str =
    "write a figure, a comparison and a value, such as `on_time >= 99%` or `latency.p95 < 10s`";
/// Shares and ratios come from divisions, so 99 of 100 must not miss 99% by a rounding error.
const ROUNDING: f64 = 1e-12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    AtMost,
    AtLeast,
    Equal,
    Different,
    Below,
    Above,
}

impl Relation {
    /// Longer signs first, so that `<=` is not read as `<`.
    const SIGNS: [(&str, Self); 9] = [
        ("<=", Self::AtMost),
        ("≤", Self::AtMost),
        (">=", Self::AtLeast),
        ("≥", Self::AtLeast),
        ("==", Self::Equal),
        ("!=", Self::Different),
        ("<", Self::Below),
        (">", Self::Above),
        ("=", Self::Equal),
    ];

    pub fn holds(self, actual: f64, bound: f64) -> bool {
        let equal = (actual - bound).abs() <= ROUNDING * bound.abs();
        match self {
            Self::AtMost => equal || actual < bound,
            Self::AtLeast => equal || actual > bound,
            Self::Equal => equal,
            Self::Different => !equal,
            Self::Below => !equal && actual < bound,
            Self::Above => !equal && actual > bound,
        }
    }
}

/// A number in a strategy's summary.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Figure {
    /// `None`: the strategy being judged.
    pub strategy: Option<String>,
    /// Keys from the top of that strategy's summary.
    pub path: Vec<String>,
    pub kind: FigureKind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Milliseconds,
    /// From 0 to 1.
    Share,
    #[default]
    Number,
}

impl Figure {
    /// `shape` is any summary of the scenario, since only its keys matter.
    pub fn parse(text: &str, shape: &dyn FigureGroup, strategies: &[&str]) -> Result<Self, String> {
        let text = text.strip_prefix("strategies.").unwrap_or(text);
        let named = strategies
            .iter()
            .filter_map(|&name| Some((name, text.strip_prefix(name)?.strip_prefix('.')?)))
            .max_by_key(|(name, _)| name.len());
        match (Self::find(shape, text), named) {
            (Err(_), Some((name, rest))) => {
                Ok(Self { strategy: Some(name.to_owned()), ..Self::find(shape, rest)? })
            }
            (own, _) => own,
        }
    }

    fn find(shape: &dyn FigureGroup, text: &str) -> Result<Self, String> {
        let (mut node, mut rest, mut path) = (Entry::Group(shape), text, Vec::new());
        // A workload's name may stand first, without `workloads.` before it.
        if let Some(Entry::Group(workloads)) = shape.entry("workloads")
            && let (first, _) = split_key(workloads.entries().iter().map(|entry| entry.0), text)
            && shape.entry(first).is_none()
            && workloads.entry(first).is_some()
        {
            node = Entry::Group(workloads);
            path.push("workloads".to_owned());
        }
        while let Entry::Group(group) = node {
            let entries = group.entries();
            let names = || entries.iter().map(|entry| entry.0.trim_end_matches("_ms"));
            if rest.is_empty() {
                let names = names().collect::<Vec<_>>().join(", ");
                return Err(format!("`{text}` is a group of figures; add one of: {names}"));
            }
            let (key, after) = split_key(entries.iter().map(|entry| entry.0), rest);
            let named = |key: &str| entries.iter().find(|entry| entry.0 == key);
            let &(key, child) = named(key)
                .or_else(|| named(&format!("{key}_ms")))
                .ok_or_else(|| unknown("figure", key, names()))?;
            path.push(key.to_owned());
            (node, rest) = (child, after);
        }
        match node {
            Entry::Number(kind, _) if rest.is_empty() => Ok(Self { strategy: None, path, kind }),
            _ => Err(format!("`{text}` is not a single number in the summary")),
        }
    }

    pub fn unit(&self) -> Unit {
        match self.kind {
            FigureKind::Total | FigureKind::Level => Unit::Number,
            FigureKind::Share => Unit::Share,
            FigureKind::Milliseconds => Unit::Milliseconds,
        }
    }

    /// `None` when the figure has no samples.
    pub fn read(&self, summary: &dyn FigureGroup) -> Option<f64> {
        summary.number(&self.path)?.1
    }

    /// A value for this figure, in the summary's unit.
    fn value(&self, text: &str) -> Result<f64, String> {
        let number = finite(text);
        let percent = text.strip_suffix('%').and_then(finite).map(|percent| percent / 100.0);
        match self.unit() {
            Unit::Milliseconds => Time::parse(text).map(Time::as_millis_f64),
            Unit::Share => {
                percent.or(number).filter(|share| (0.0..=1.0).contains(share)).ok_or_else(|| {
                    format!("`{text}` is not a share from 0% to 100%, such as 99% or 0.99")
                })
            }
            Unit::Number if percent.is_some() => Err(format!(
                "`{}` is not a share, so `{text}` does not fit it; shares are `on_time` and the figures that end in `_share`",
                self.path.join(".")
            )),
            Unit::Number => number
                .ok_or(())
                .or_else(|()| Count::<0, { 1 << 53 }>::parse(text).map(|count| count.get() as f64)),
        }
    }
}

fn finite(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite())
}

/// `figure comparison factor × reference + constant`.
#[derive(Clone, Debug, PartialEq)]
pub struct Expectation {
    pub text: String,
    pub figure: Figure,
    pub relation: Relation,
    pub reference: Option<(f64, Figure)>,
    pub constant: f64,
}

/// One expectation, judged for one strategy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub strategy: String,
    pub expectation: String,
    /// Null when the figure has no samples, which fails.
    pub actual: Option<f64>,
    pub bound: Option<f64>,
    pub unit: Unit,
    pub passed: bool,
    /// Set where `expectation` is only a figure's name, held to its value in a baseline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<BaselineValue>,
    /// In a comparison, the swept settings and the limiter that it was judged under.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub variant: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct BaselineValue {
    pub was: Option<f64>,
}

impl Expectation {
    pub fn parse(text: &str, shape: &dyn FigureGroup, strategies: &[&str]) -> Result<Self, String> {
        let (left, relation, right) = Relation::SIGNS
            .into_iter()
            .find_map(|(sign, relation)| {
                text.split_once(sign).map(|(left, right)| (left.trim(), relation, right.trim()))
            })
            .filter(|(left, _, right)| !left.is_empty() && !right.is_empty())
            .ok_or_else(|| format!("cannot read `{text}`; {FORM}"))?;
        let figure = Figure::parse(left, shape, strategies)?;
        let (reference, constant) = match figure.value(right) {
            Ok(constant) => (None, constant),
            Err(error) if !right.contains('*') && !right.starts_with(char::is_alphabetic) => {
                return Err(error);
            }
            Err(_) => {
                let (product, constant) = match (right.rsplit_once(" + "), right.rsplit_once(" - "))
                {
                    (Some((product, added)), _) => (product, figure.value(added.trim())?),
                    (_, Some((product, taken))) => (product, -figure.value(taken.trim())?),
                    _ => (right, 0.0),
                };
                let (factor, name) = match product.split_once('*') {
                    Some((a, b)) => finite(a)
                        .map(|factor| (factor, b))
                        .or(finite(b).map(|factor| (factor, a)))
                        .ok_or_else(|| {
                            format!("in `{product}`, one side of `*` must be a number")
                        })?,
                    None => (1.0, product),
                };
                (Some((factor, Figure::parse(name.trim(), shape, strategies)?)), constant)
            }
        };
        Ok(Self { text: text.to_owned(), figure, relation, reference, constant })
    }

    /// The other strategy that this one is measured against.
    pub fn reference_strategy(&self) -> Option<&str> {
        self.reference.as_ref()?.1.strategy.as_deref()
    }

    /// `summary_of` gives a strategy's summary by name.
    pub fn judge<'a, S: FigureGroup + 'a>(
        &self,
        strategy: &str,
        summary_of: impl Fn(&str) -> Option<&'a S>,
    ) -> Check {
        let read = |figure: &Figure| {
            figure.read(summary_of(figure.strategy.as_deref().unwrap_or(strategy))?)
        };
        let actual = read(&self.figure);
        let bound = match &self.reference {
            Some((factor, reference)) => {
                read(reference).map(|value| factor * value + self.constant)
            }
            None => Some(self.constant),
        };
        let passed =
            actual.zip(bound).is_some_and(|(actual, bound)| self.relation.holds(actual, bound));
        let (strategy, expectation, unit) =
            (strategy.into(), self.text.clone(), self.figure.unit());
        Check { strategy, expectation, actual, bound, unit, passed, ..Check::default() }
    }
}
