//! Why a request is turned down.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Long enough to name any cause, short enough never to echo a whole body.
const DETAIL_CHARS_MAX: usize = 1000;

/// How a deserialiser's message may end, and what a caller is told in its place.
const PLAIN_WORDS: [(&str, &str); 5] = [
    ("expected i64", "expected a whole number"),
    ("expected a sequence", "expected a list"),
    ("expected a map", "expected an object"),
    ("invalid digit found in string", "expected a whole number, without a sign"),
    ("invalid float literal", "expected a number"),
];

/// The stable code of a problem response.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    NotJson,
    Unauthorized,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    Conflict,
    IdempotencyConflict,
    TooLarge,
    Invalid,
    AdmissionCeiling,
    AccountCeiling,
    TooManyDescendants,
    Unavailable,
}

impl Code {
    pub fn status(self) -> u16 {
        match self {
            Self::NotJson => 400,
            Self::Unauthorized => 401,
            Self::Forbidden => 403,
            Self::NotFound => 404,
            Self::MethodNotAllowed => 405,
            Self::Conflict | Self::IdempotencyConflict => 409,
            Self::TooLarge => 413,
            Self::Invalid => 422,
            Self::AdmissionCeiling | Self::AccountCeiling | Self::TooManyDescendants => 429,
            Self::Unavailable => 503,
        }
    }
}

/// A refused request, in the shape of its problem response.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[schema(as = Problem)]
#[error("{detail}")]
pub struct Refusal {
    pub status: u16,
    pub code: Code,
    pub detail: String,
    /// The path of the field at fault, such as `limits.max_workers`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
}

impl Refusal {
    pub fn new(code: Code, detail: impl AsRef<str>) -> Self {
        let detail = printable(detail.as_ref(), DETAIL_CHARS_MAX);
        Self { status: code.status(), code, detail, field: None }
    }

    pub fn invalid(field: &str, cause: impl std::fmt::Display) -> Self {
        let field = printable(field, DETAIL_CHARS_MAX / 4);
        let refusal = Self::new(Code::Invalid, format!("{field}: {cause}"));
        Self { field: Some(field), ..refusal }
    }

    /// Refuses the value at `path` for what a deserialiser says of it, without Rust's own terms.
    pub fn unreadable(path: impl std::fmt::Display, cause: impl std::fmt::Display) -> Self {
        let (path, cause) = (path.to_string(), cause.to_string());
        for (lead, fault) in
            [("missing field `", "is required"), ("duplicate field `", "is given twice")]
        {
            if let Some(name) = cause.strip_prefix(lead) {
                let field = format!("{path}.{}", name.trim_end_matches('`'));
                return Self::invalid(field.trim_start_matches('.'), fault);
            }
        }
        let plain = PLAIN_WORDS
            .iter()
            .find_map(|(term, words)| Some(format!("{}{words}", cause.strip_suffix(term)?)));
        Self::invalid(if path == "." { "body" } else { &path }, plain.unwrap_or(cause))
    }

    pub fn not_found(kind: &str, name: impl std::fmt::Display) -> Self {
        Self::new(Code::NotFound, format!("no such {kind}: {name}"))
    }

    pub fn forbidden(detail: impl AsRef<str>) -> Self {
        Self::new(Code::Forbidden, detail)
    }

    pub fn conflict(detail: impl AsRef<str>) -> Self {
        Self::new(Code::Conflict, detail)
    }

    /// Whether the same request may succeed later with no change by its sender.
    pub fn is_transient(&self) -> bool {
        matches!(self.status, 429 | 503)
    }
}

/// Refuses `field` with `cause` unless `holds`.
pub(crate) fn require(
    holds: bool,
    field: &str,
    cause: impl std::fmt::Display,
) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(Refusal::invalid(field, cause)) }
}

pub(crate) fn require_range(value: i64, field: &str, least: i64, most: i64) -> Result<(), Refusal> {
    require(
        (least..=most).contains(&value),
        field,
        format_args!("must be {least} to {most}, not {value}"),
    )
}

/// A control character takes six bytes in JSON, and a batch of such refusals would not fit a reply.
fn printable(text: &str, chars_max: usize) -> String {
    clip(text, chars_max).replace(char::is_control, "\u{fffd}")
}

/// Shortens `text` in the middle, since a message names its cause at either end.
pub(crate) fn clip(text: &str, chars_max: usize) -> String {
    let length = text.chars().count();
    if length <= chars_max {
        return text.to_owned();
    }
    let half = (chars_max - 1) / 2;
    text.chars().take(half).chain(['…']).chain(text.chars().skip(length - half)).collect()
}
