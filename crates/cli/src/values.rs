//! Values as people type them on a command line.

use std::fmt::Display;
use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::civil::DateTime;
use jiff::{Span, ZonedDateTime};
use strum::VariantArray;
use weir_core::{AccountPath, Name, Refusal, Time};

/// `NAME` or `ACCOUNT/NAME`.
#[derive(Clone)]
pub struct DefinitionName {
    pub account: Option<AccountPath>,
    pub name: Name,
}

impl FromStr for DefinitionName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (account, name) = text.split_once('/').map_or((None, text), |(a, n)| (Some(a), n));
        Ok(Self { account: account.map(str::parse).transpose()?, name: name.parse()? })
    }
}

impl DefinitionName {
    /// Elsewhere, the name would mean another account's definition.
    pub fn check_usable_in(&self, account: Option<&AccountPath>) -> Result<(), Refusal> {
        match self.account.as_ref().zip(account) {
            Some((owner, account)) if !owner.contains(account) => Err(Refusal::invalid(
                "account",
                format_args!("{account} is not in {owner}, whose {} was named", self.name),
            )),
            _ => Ok(()),
        }
    }
}

/// `NAME=VALUE`.
pub fn pair<N, V>(text: &str) -> Result<(N, V), String>
where
    N: FromStr<Err: Display>,
    V: FromStr<Err: Display>,
{
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.parse().map_err(|e| format!("{e}"))?, value.parse().map_err(|e| format!("{e}"))?))
}

/// A variant by its name, with the choices known to help and to completion.
pub fn one_of<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantArray + Display + FromStr<Err = strum::ParseError> + Clone + Send + Sync,
{
    let names = T::VARIANTS.iter().map(|variant| &*variant.to_string().leak());
    PossibleValuesParser::new(names).try_map(|name| name.parse::<T>())
}

#[derive(Clone, Copy)]
pub struct When {
    pub time: Time,
    /// Whether it was counted from now.
    pub is_relative: bool,
}

/// A time, or how long ago it was.
pub fn past_time(text: &str) -> Result<Time, String> {
    when(text, |span| ZonedDateTime::now().checked_sub(span.abs())).map(|when| when.time)
}

/// A time, or how long from now it is.
pub fn future_time(text: &str) -> Result<When, String> {
    when(text, |span| ZonedDateTime::now().checked_add(span))
}

fn when(
    text: &str,
    from_now: fn(Span) -> Result<ZonedDateTime, jiff::Error>,
) -> Result<When, String> {
    let time = text.parse().or_else(|_| {
        let local = text
            .parse::<DateTime>()
            .and_then(|at| at.to_zoned_datetime(jiff::tz::TimeZone::system()));
        let at = local.or_else(|_| text.parse().and_then(from_now));
        let at = at.map_err(|_| "write it as 2030-01-31T09:00:00Z, 2030-01-31, or 90m")?;
        at.timestamp().to_string().parse()
    });
    Ok(When { time: time?, is_relative: text.parse::<Span>().is_ok() })
}
