//! One setting's value. Numbers and strings both become text, so they read the same.

use alloc::string::{String, ToString};
use core::fmt;
use core::time::Duration;

use jiff::SpanRelativeTo;
use jiff::fmt::friendly::SpanParser;
use serde::de::{self, DeserializeSeed, Deserializer, Visitor};

use crate::Jitter;

/// Reads the value of the key that it names. A null gives `None`.
pub(super) struct TextOf(pub(super) &'static str);

impl<'de> DeserializeSeed<'de> for TextOf {
    type Value = Option<String>;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Self::Value, D::Error> {
        // A compact format may not know its own types, so there every value is written as text.
        if input.is_human_readable() {
            input.deserialize_any(self)
        } else {
            input.deserialize_str(self)
        }
    }
}

impl Visitor<'_> for TextOf {
    type Value = Option<String>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a string or a number for `{}`", self.0)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Some(text.to_string()))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Self::Value, E> {
        Ok(Some(number.to_string()))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Self::Value, E> {
        Ok(Some(number.to_string()))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Self::Value, E> {
        Ok(Some(number.to_string()))
    }

    fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_none<E: de::Error>(self) -> Result<Self::Value, E> {
        Ok(None)
    }
}

/// The parsers take trimmed lower-case text, and say why they refuse it.
pub(super) type Parsed<T> = Result<T, &'static str>;

pub(super) fn duration(text: &str) -> Parsed<Duration> {
    if text.parse::<f64>().is_ok_and(f64::is_finite) {
        return Err("has no unit; write it like \"100ms\", \"1.5s\" or \"2m\"");
    }
    // jiff would read "1,500ms" as 1.5 ms.
    if text.as_bytes().windows(2).any(|pair| pair[0].is_ascii_digit() && pair[1] == b',') {
        return Err(
            "has a comma, which could mark thousands or a fraction; write \"1500ms\" or \"1.5s\"",
        );
    }
    let signed = SpanParser::new()
        .parse_span(text)
        .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
        .map_err(
            |_| "is not a duration like \"1m 30s\", in w, d, h, m, s, ms, us or ns, largest first",
        )?;
    signed.try_into().map_err(|_| "is negative")
}

pub(super) fn number(text: &str) -> Parsed<f64> {
    text.parse().map_err(|_| "is not a number like 2 or 1.5")
}

pub(super) fn jitter(text: &str) -> Parsed<Jitter> {
    match text {
        "none" => Ok(Jitter::None),
        "full" => Ok(Jitter::Full),
        "equal" => Ok(Jitter::Equal),
        "decorrelated" => Ok(Jitter::Decorrelated),
        _ => number(text).map(Jitter::Proportional).map_err(
            |_| "is not \"none\", \"full\", \"equal\", \"decorrelated\" or a proportion like 0.2",
        ),
    }
}

/// `None` is no limit.
pub(super) fn attempts(text: &str) -> Parsed<Option<u32>> {
    match number(text) {
        Ok(count) if f64::from(count as u32) == count => Ok(Some(count as u32)),
        _ if text == "unlimited" => Ok(None),
        _ => Err("is not \"unlimited\" or a whole number from 1 to 4294967295"),
    }
}
