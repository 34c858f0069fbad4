//! One setting's value. Numbers, booleans and strings all become text, so they read the same.

use alloc::format;
use alloc::string::{String, ToString};
use core::fmt;
use core::time::Duration;

use jiff::{Span, SpanRelativeTo};
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, Unexpected, Visitor};

use crate::delay::jitter::Jitter;

/// In bytes. The longest that is ever written is a float in full, of under 400.
const LONGEST_TEXT: usize = 1024;

/// How serde_json passes a number when any crate turns on its `arbitrary_precision` feature.
const JSON_NUMBER: &str = "$serde_json::private::Number";

/// The start of `text`, for a message.
pub(super) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(40) {
        Some((end, _)) => [&text[..end], "…"].concat(),
        None => text.to_string(),
    }
}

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

impl<'de> Visitor<'de> for TextOf {
    type Value = Option<String>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a string or a number for `{}`", self.0)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        if text.len() > LONGEST_TEXT {
            let (key, length) = (self.0, text.len());
            return Err(E::custom(format_args!(
                "`{key}` is {length} bytes long, and the limit is {LONGEST_TEXT}"
            )));
        }
        Ok(Some(text.to_string()))
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<Self::Value, E> {
        Ok(Some(flag.to_string()))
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

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        if map.next_key::<String>()?.is_none_or(|key| key != JSON_NUMBER) {
            return Err(de::Error::invalid_type(Unexpected::Map, &self));
        }
        self.visit_str(&map.next_value::<String>()?)
    }
}

/// The parsers take trimmed lower-case text, and say why they refuse it.
pub(super) type Parsed<T> = Result<T, String>;

pub(super) fn duration(text: &str) -> Parsed<Duration> {
    if text.parse::<f64>().is_ok_and(f64::is_finite) {
        return Err("has no unit; write it like \"100ms\", \"1.5s\" or \"2m\"".into());
    }
    // jiff would read "1,500ms" as 1.5 ms.
    if text.as_bytes().windows(2).any(|pair| pair[0].is_ascii_digit() && pair[1] == b',') {
        return Err("has a comma in a number; write \"1500ms\" or \"1.5s\"".into());
    }
    // jiff's message may quote the text, so its length is limited too.
    let explain = |cause: jiff::Error| format!("is not a duration: {:.200}", cause.to_string());
    let span: Span = text.parse().map_err(explain)?;
    let signed = span.to_duration(SpanRelativeTo::days_are_24_hours());
    let signed = signed.or(Err("is in months or years, which have no fixed length"))?;
    Ok(signed.try_into().or(Err("is negative"))?)
}

/// `None` is no limit.
pub(super) fn limit(text: &str) -> Parsed<Option<Duration>> {
    match text {
        "none" => Ok(None),
        _ if number(text) == Ok(0.0) => {
            Err("has no unit; write \"none\" to unset this limit, or \"0s\" for a limit of zero"
                .into())
        }
        _ => duration(text).map(Some),
    }
}

pub(super) fn number(text: &str) -> Parsed<f64> {
    text.parse().map_err(|_| "is not a number like 2 or 1.5".into())
}

pub(super) fn jitter(text: &str) -> Parsed<Jitter> {
    match text {
        "none" | "false" => Ok(Jitter::None),
        "full" | "true" => Ok(Jitter::Full),
        "equal" => Ok(Jitter::Equal),
        "decorrelated" => Ok(Jitter::Decorrelated),
        _ => number(text).map(Jitter::Proportional).map_err(|_| {
            "is not \"none\", \"full\", \"equal\", \"decorrelated\" or a proportion like 0.2".into()
        }),
    }
}

/// `None` is no limit.
pub(super) fn attempts(text: &str) -> Parsed<Option<u32>> {
    match number(text) {
        Ok(count) if f64::from(count as u32) == count => Ok(Some(count as u32)),
        _ if text == "unlimited" => Ok(None),
        _ => Err("is not \"unlimited\" or a whole number from 1 to 4294967295".into()),
    }
}
