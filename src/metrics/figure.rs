//! Lets a target such as `latency.p95 < 10s` find a figure by name, and know its unit.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize, Serializer};
use throttlelab_core::wire::{ByCause, Cause};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FigureKind {
    /// A count or cost, which grows with the length of a run.
    Total,
    /// A peak or a ratio, which does not.
    Level,
    /// From 0 to 1.
    Share,
    Milliseconds,
}

#[derive(Clone, Copy)]
pub enum Entry<'a> {
    /// `None` where it has no samples.
    Number(FigureKind, Option<f64>),
    Group(&'a dyn FigureGroup),
    List,
}

pub trait FigureGroup {
    /// By their keys in `summary.json`.
    fn entries(&self) -> Vec<(&str, Entry<'_>)>;

    fn entry(&self, key: &str) -> Option<Entry<'_>> {
        self.entries().into_iter().find(|entry| entry.0 == key).map(|entry| entry.1)
    }

    fn number(&self, path: &[String]) -> Option<(FigureKind, Option<f64>)> {
        let (first, rest) = path.split_first()?;
        match self.entry(first)? {
            Entry::Number(kind, value) if rest.is_empty() => Some((kind, value)),
            Entry::Group(group) => group.number(rest),
            Entry::Number(..) | Entry::List => None,
        }
    }
}

/// A count in a summary: whole for one run, and a [`Mean`] for several.
pub trait Amount: Copy + Default {
    fn per_run(total: u64, runs: u64) -> Self;
    fn get(self) -> f64;
}

impl Amount for u64 {
    fn per_run(total: u64, runs: u64) -> Self {
        total / runs
    }

    fn get(self) -> f64 {
        self as f64
    }
}

/// Written without a fraction when it is whole, as one run's count is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub struct Mean(pub f64);

impl Amount for Mean {
    fn per_run(total: u64, runs: u64) -> Self {
        Self(total as f64 / runs as f64)
    }

    fn get(self) -> f64 {
        self.0
    }
}

impl Serialize for Mean {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let whole = self.0 as u64;
        if whole as f64 == self.0 { to.serialize_u64(whole) } else { to.serialize_f64(self.0) }
    }
}

/// Declares a part of a summary. Each field ends in its [`FigureKind`], `Group`, `List`, or `Inline`
/// for a group whose figures stand among this one's.
macro_rules! figures {
    ($(#[$meta:meta])* $name:ident $(<$amount:ident>)? {
        $($(#[$field_meta:meta])* $field:ident: $type:ty => $kind:ident,)+
    }) => {
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(default)]
        $(#[$meta])*
        pub struct $name $(<$amount: $crate::metrics::Amount = u64>)? {
            $($(#[$field_meta])* pub $field: $type,)+
        }

        impl $(<$amount: $crate::metrics::Amount>)? $crate::metrics::FigureGroup for $name $(<$amount>)? {
            fn entries(&self) -> Vec<(&str, $crate::metrics::Entry<'_>)> {
                [$(figures!(@entries $kind, stringify!($field), self.$field)),+].concat()
            }
        }
    };
    (@entries Inline, $key:expr, $value:expr) => { $value.entries() };
    (@entries List, $key:expr, $value:expr) => { vec![($key, $crate::metrics::Entry::List)] };
    (@entries Group, $key:expr, $value:expr) => { vec![($key, $crate::metrics::Entry::Group(&$value))] };
    (@entries $kind:ident, $key:expr, $value:expr) => {{
        use $crate::metrics::{Entry, FigureKind, Sampled};
        vec![($key, Entry::Number(FigureKind::$kind, Sampled::value($value)))]
    }};
}
pub(super) use figures;

/// A field that holds one figure.
pub trait Sampled {
    fn value(self) -> Option<f64>;
}

impl<N: Amount> Sampled for N {
    fn value(self) -> Option<f64> {
        Some(self.get())
    }
}

impl Sampled for Option<f64> {
    fn value(self) -> Option<f64> {
        self
    }
}

impl<T: FigureGroup> FigureGroup for IndexMap<String, T> {
    fn entries(&self) -> Vec<(&str, Entry<'_>)> {
        self.iter().map(|(name, group)| (name.as_str(), Entry::Group(group))).collect()
    }
}

impl<N: Amount> FigureGroup for ByCause<N> {
    fn entries(&self) -> Vec<(&str, Entry<'_>)> {
        Cause::ALL
            .map(|cause| (cause.name(), Entry::Number(FigureKind::Total, self[cause].value())))
            .into()
    }
}
