//! Lets a setting be one word, or a map or list. Unlike an untagged enum, this keeps the long form's
//! own error and its position.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserializer, de};

/// A value that users write. [`setting!`](crate::setting) derives the rest from this.
pub trait Setting: Sized {
    /// Completes "expected …", with an example.
    const EXPECTED: &'static str;

    /// Reads one word or number. The error names the offending text and the fix.
    fn parse(text: &str) -> Result<Self, String> {
        Err(Self::unreadable(text))
    }

    fn from_map<'de, D: Deserializer<'de>>(_map: D) -> Result<Self, D::Error> {
        Err(de::Error::invalid_type(de::Unexpected::Map, &Self::EXPECTED))
    }

    fn from_list<'de, D: Deserializer<'de>>(_list: D) -> Result<Self, D::Error> {
        Err(de::Error::invalid_type(de::Unexpected::Seq, &Self::EXPECTED))
    }

    fn unreadable(text: &str) -> String {
        format!("`{text}` is not {}", Self::EXPECTED)
    }

    fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(SettingVisitor(PhantomData))
    }
}

/// Implements `Deserialize`, `FromStr` and `JsonSchema` for a [`Setting`]. The schema is a JSON
/// literal, or the types of the forms that it may take. `as text` serializes it by `Display`.
#[macro_export]
macro_rules! setting {
    ($type:ident as text, $($schema:tt)+) => {
        $crate::setting!($type, $($schema)+);

        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }
    };
    ($type:ident, any_of [$($form:ty),+]) => {
        $crate::setting!($type, |forms| { "anyOf": [$(forms.subschema_for::<$form>()),+] });
    };
    ($type:ident $(<$($bound:ident: $kind:ty),+>)?, |$generator:pat_param| $schema:tt) => {
        impl<'de $($(, const $bound: $kind)+)?> serde::Deserialize<'de> for $type $(<$($bound),+>)? {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                $crate::units::Setting::read(from)
            }
        }

        impl $(<$(const $bound: $kind),+>)? std::str::FromStr for $type $(<$($bound),+>)? {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                $crate::units::Setting::parse(text)
            }
        }

        impl $(<$(const $bound: $kind),+>)? schemars::JsonSchema for $type $(<$($bound),+>)? {
            // One name cannot stand for every pair of bounds.
            fn inline_schema() -> bool {
                !stringify!($($($bound)+)?).is_empty()
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema($generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}

struct SettingVisitor<T>(PhantomData<T>);

impl<'de, T: Setting> Visitor<'de> for SettingVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(T::EXPECTED)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        T::parse(text.trim()).map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
        T::from_map(MapAccessDeserializer::new(map))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<T, A::Error> {
        T::from_list(SeqAccessDeserializer::new(list))
    }
}

/// A finite number, with `_` allowed between digits.
pub(super) fn finite_number(text: &str) -> Option<f64> {
    let number: f64 = text.trim().replace('_', "").parse().ok()?;
    number.is_finite().then_some(number)
}

/// For leaving a setting out of what is saved.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
