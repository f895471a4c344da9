//! A limiter counts a prompt's text, which the four APIs accept in many shapes.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, de};

/// Far above Azure's own limit of 2,048, which is checked later with its own message.
const MOST_ITEMS: usize = 100_000;

/// One message or input, with all its parts joined. Images and audio count for nothing.
#[derive(Debug, Default)]
pub struct Item<'a> {
    pub text: Option<Cow<'a, str>>,
    /// For an input that is already tokenized.
    pub token_ids: u64,
    pub has_role: bool,
}

impl<'a> Item<'a> {
    pub fn of(text: impl Into<Cow<'a, str>>) -> Self {
        Self { text: Some(text.into()), ..Self::default() }
    }

    /// Its size in tokens, by `estimate` from its characters.
    pub fn tokens(&self, estimate: fn(u64) -> u64) -> u64 {
        let characters =
            |text: &str| if text.is_ascii() { text.len() } else { text.chars().count() };
        self.token_ids + self.text.as_ref().map_or(0, |text| estimate(characters(text) as u64))
    }

    fn append(&mut self, part: Self) {
        self.token_ids += part.token_ids;
        match (&mut self.text, part.text) {
            (Some(text), Some(more)) => text.to_mut().push_str(&more),
            (None, first) => self.text = first,
            (_, None) => {}
        }
    }

    fn is_token_id(&self) -> bool {
        self.token_ids > 0 && self.text.is_none()
    }
}

#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "snake_case")]
enum PromptField {
    Role,
    Content,
    Text,
    /// A tool's result in the Responses API.
    Output,
    #[serde(other)]
    Other,
}

/// An item, and whether it was a bare number.
struct Element<'a>(Item<'a>, bool);

struct ElementVisitor;

impl<'de> Visitor<'de> for ElementVisitor {
    type Value = Element<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string, a message or an array")
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(Element(Item::of(text), false))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Element(Item::of(text.to_owned()), false))
    }

    fn visit_borrowed_bytes<E: de::Error>(self, text: &'de [u8]) -> Result<Self::Value, E> {
        self.visit_borrowed_str(str::from_utf8(text).map_err(E::custom)?)
    }

    fn visit_bytes<E: de::Error>(self, text: &[u8]) -> Result<Self::Value, E> {
        self.visit_str(str::from_utf8(text).map_err(E::custom)?)
    }

    fn visit_u64<E>(self, _token_id: u64) -> Result<Self::Value, E> {
        Ok(Element(Item { token_ids: 1, ..Item::default() }, true))
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Element(Item::default(), false))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<Self::Value, A::Error> {
        let mut item = Item::default();
        while let Some(part) = parts.next_element()? {
            item.append(part);
        }
        Ok(Element(item, false))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        let mut item = Item::default();
        while let Some(field) = fields.next_key()? {
            match field {
                PromptField::Content => {
                    let content: Option<Content> = fields.next_value()?;
                    item.append(content.map(|content| content.0).unwrap_or_default());
                }
                PromptField::Text | PromptField::Output => item.append(fields.next_value()?),
                PromptField::Role | PromptField::Other => {
                    item.has_role |= matches!(field, PromptField::Role);
                    fields.next_value::<IgnoredAny>()?;
                }
            }
        }
        Ok(Element(item, false))
    }
}

impl<'de> Deserialize<'de> for Element<'de> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(ElementVisitor)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Item<'a> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Element::deserialize(from).map(|element| element.0)
    }
}

/// A string or an array of parts. Asking for bytes finds a string's end faster, but lets control
/// characters through, so the caller must check for those.
struct Content<'a>(Item<'a>);

impl<'de> Deserialize<'de> for Content<'de> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_bytes(ElementVisitor).map(|element| Self(element.0))
    }
}

/// `messages`, `input` or `prompt`: one string, or an array. An array of numbers is one input.
#[derive(Debug)]
pub struct Items<'a>(pub Vec<Item<'a>>);

struct ItemsVisitor;

impl<'de> Visitor<'de> for ItemsVisitor {
    type Value = Items<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string or an array")
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(Items(vec![Item::of(text)]))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Items(vec![Item::of(text.to_owned())]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut items: Vec<Item> = Vec::new();
        while let Some(Element(item, is_number)) = list.next_element()? {
            match items.last_mut() {
                Some(last) if is_number && last.is_token_id() => last.append(item),
                _ => items.push(item),
            }
            if items.len() > MOST_ITEMS {
                return Err(de::Error::custom("the array is too long"));
            }
        }
        Ok(Items(items))
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Items<'a> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(ItemsVisitor)
    }
}
