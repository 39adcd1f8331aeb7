//! Reading callers' JSON, with errors that name the field.

use std::{collections::BTreeMap, fmt, marker::PhantomData};

use serde::de::{
    DeserializeOwned, IntoDeserializer, MapAccess, Visitor, value::MapAccessDeserializer,
};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use crate::{Code, Refusal};

pub const NESTING_MAX: usize = 64;
pub const PAYLOAD_BYTES_MAX: usize = 256 * 1024;
/// Several times what any valid account or definition has.
const VALUES_MAX: usize = 10_000;

/// Any JSON value, kept as its text so that big numbers survive.
#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(transparent)]
#[schema(value_type = Value)]
pub struct Json(Box<RawValue>);

impl Json {
    /// Reads a request body. It may start with a byte order mark.
    pub fn read(body: &[u8]) -> Result<Self, Refusal> {
        serde_json::from_slice(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body))
            .map_err(|error| Refusal::new(Code::NotJson, format!("the body is not JSON: {error}")))
    }

    pub fn of(value: &impl Serialize) -> Self {
        Self(serde_json::value::to_raw_value(value).expect("weir's types serialise to JSON"))
    }

    pub fn text(&self) -> &str {
        self.0.get()
    }

    /// This value as a `T`, which must be written as an object.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Refusal> {
        let mut input = serde_json::Deserializer::from_str(self.text());
        let mut track = serde_path_to_error::Track::new();
        object(serde_path_to_error::Deserializer::new(&mut input, &mut track)).map_err(|error| {
            let position = format!(" at line {} column {}", error.line(), error.column());
            Refusal::unreadable(track.path(), error.to_string().trim_end_matches(&position))
        })
    }

    /// Holds an `input` or `output` to its limits.
    pub fn check_payload(&self, field: &str) -> Result<(), Refusal> {
        let size = self.text().len();
        if size > PAYLOAD_BYTES_MAX {
            let detail = format!("{field}: {size} bytes is over the limit of 256 KiB");
            return Err(Refusal {
                field: Some(field.into()),
                ..Refusal::new(Code::TooLarge, detail)
            });
        }
        self.check_nesting(field)
    }

    pub fn check_nesting(&self, field: &str) -> Result<(), Refusal> {
        let mut depth = 0;
        let deepest = self.outside_strings().filter(|(outside, _)| *outside).map(|(_, each)| {
            match each {
                '[' | '{' => depth += 1,
                ']' | '}' => depth -= 1,
                _ => {}
            }
            depth
        });
        let shallow = deepest.max().unwrap_or(0) <= NESTING_MAX;
        crate::refusal::require(
            shallow,
            field,
            format_args!("nested more than {NESTING_MAX} levels deep"),
        )
    }

    /// Holds a body to what is cheap to read as a tree, which can take 100 times its text's memory.
    pub fn check_breadth(&self, field: &str) -> Result<(), Refusal> {
        let begins_a_value = |(outside, each): &(bool, char)| *outside && "[{,".contains(*each);
        let is_small = self.outside_strings().filter(begins_a_value).nth(VALUES_MAX).is_none();
        crate::refusal::require(
            is_small,
            field,
            format_args!("holds more than {VALUES_MAX} values"),
        )
    }

    /// The same value on one line, with no space between its tokens.
    pub fn compact(&self) -> Self {
        let kept = self
            .outside_strings()
            .filter(|(outside, each)| !(*outside && each.is_ascii_whitespace()));
        Self(
            RawValue::from_string(kept.map(|(_, each)| each).collect())
                .expect("only spacing was removed"),
        )
    }

    /// One spelling for all texts of the same value. Nesting must have been checked.
    pub fn canonical(&self) -> Self {
        let text = self.text();
        let respelled = match text.as_bytes()[0] {
            b'{' => serde_json::from_str::<BTreeMap<String, Self>>(text).map(|fields| {
                Self::of(
                    &fields
                        .iter()
                        .map(|(key, value)| (key, value.canonical()))
                        .collect::<BTreeMap<_, _>>(),
                )
            }),
            b'[' => serde_json::from_str::<Vec<Self>>(text)
                .map(|items| Self::of(&items.iter().map(Self::canonical).collect::<Vec<_>>())),
            b'"' => serde_json::from_str::<String>(text).map(|text| Self::of(&text)),
            _ => return self.clone(),
        };
        // Half a surrogate pair is JSON but no Rust string, and so has only the spelling it came in.
        respelled.unwrap_or_else(|_| self.clone())
    }

    /// Each character, and whether it is outside any string. A parser would lose big numbers.
    fn outside_strings(&self) -> impl Iterator<Item = (bool, char)> {
        let (mut in_string, mut escaped) = (false, false);
        self.text().chars().map(move |each| {
            in_string ^= each == '"' && !escaped;
            escaped = each == '\\' && !escaped;
            (!in_string, each)
        })
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

/// Deserialises a struct from an object only. Serde alone would also take an array of its fields.
pub(crate) fn object<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    input: D,
) -> Result<T, D::Error> {
    struct ObjectOf<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for ObjectOf<T> {
        type Value = T;

        fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            formatter.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<T, A::Error> {
            T::deserialize(MapAccessDeserializer::new(fields))
        }
    }

    input.deserialize_map(ObjectOf(PhantomData))
}

/// Deserialises an enum from a string only. Serde alone would also take `{"variant": null}`.
pub(crate) fn variant<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    input: D,
) -> Result<T, D::Error> {
    T::deserialize(String::deserialize(input)?.into_deserializer())
}

/// For `skip_serializing_if`: stored items leave out what a reader can default.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// For `serialize_with`: only the fields that differ from the default. DynamoDB bills by the kilobyte.
pub(crate) fn without_defaults<T: Default + Serialize, S: serde::Serializer>(
    value: &T,
    output: S,
) -> Result<S::Ok, S::Error> {
    let (mut fields, defaults) = (serde_json::json!(value), serde_json::json!(T::default()));
    fields
        .as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|name, value| *value != defaults[name]));
    fields.serialize(output)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn json(text: &str) -> Json {
        Json::read(text.as_bytes()).unwrap()
    }

    #[test]
    fn brackets_and_spaces_in_strings_are_text() {
        let value =
            json(&format!("{{ \"a\\\\\" : \"\\\" {}\",\r\n \"n\": 1e999 }}", "[".repeat(100)));
        assert!(value.check_nesting("input").is_ok());
        assert_eq!(
            value.compact().text(),
            format!("{{\"a\\\\\":\"\\\" {}\",\"n\":1e999}}", "[".repeat(100))
        );
    }

    #[test]
    fn nesting_is_limited_at_64() {
        let nested = |levels| json(&format!("{}{}", "[".repeat(levels), "]".repeat(levels)));
        assert!(nested(64).check_nesting("input").is_ok());
        assert_eq!(nested(65).check_nesting("input").unwrap_err().status, 422);
        assert_eq!(nested(100_000).check_nesting("input").unwrap_err().status, 422);
    }

    #[test]
    fn the_canonical_form_ignores_spelling_but_not_digits() {
        assert_eq!(
            json(r#"{"b":["\u00e9"], "a":1}"#).canonical(),
            json(r#"{"a":1,"b":["é"]}"#).canonical()
        );
        assert_ne!(
            json("[100000000000000000000001]").canonical(),
            json("[100000000000000000000002]").canonical()
        );
    }
}
