//! From a policy to keys.

use alloc::string::ToString;
use alloc::vec;
use core::time::Duration;

use jiff::fmt::friendly::SpanPrinter;
use serde::ser::{Error, Serialize, Serializer};

use super::shape::Shape;
use super::{BACKOFF, JITTER, MAX_ATTEMPTS, MAX_ELAPSED, MAX_HINT, RESET_AFTER};
use crate::delay::backoff::Backoff;
use crate::delay::jitter::Jitter;
use crate::policy::Policy;

/// Writes the flat map that [`Deserialize`](serde::Deserialize) reads. A policy that could not be
/// read back is an error: a [`Backoff::Table`], or one that [`Policy::validate`] refuses.
/// A format that is not human-readable, such as `postcard`, holds every value as a string.
impl Serialize for Policy {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        use Value::{Count, Number, Span, Word};

        let settings = match self.backoff() {
            Backoff::Constant(delay) => vec![Span(delay)],
            Backoff::Linear { initial, step, max } => vec![Span(initial), Span(step), Span(max)],
            Backoff::Exponential { initial, factor, max } => {
                vec![Span(initial), Number(factor), Span(max)]
            }
            Backoff::Fibonacci { initial, max } => vec![Span(initial), Span(max)],
            Backoff::Table(_) => {
                return Err(Error::custom(
                    "`Backoff::Table` is for code only and cannot be serialized",
                ));
            }
        };
        self.validate().map_err(Error::custom)?;

        let shape = Shape::of(&self.backoff());
        let mut entries = vec![(BACKOFF, Word(shape.name()))];
        entries.extend(shape.keys().iter().copied().zip(settings));
        let jitter = match self.jitter() {
            Jitter::None => Word("none"),
            Jitter::Full => Word("full"),
            Jitter::Equal => Word("equal"),
            Jitter::Decorrelated => Word("decorrelated"),
            Jitter::Proportional(share) => Number(share),
        };
        entries.push((JITTER, jitter));
        if self.attempts_chosen {
            entries.push((MAX_ATTEMPTS, self.max_attempts.map_or(Word("unlimited"), Count)));
        }
        for (key, limit) in [
            (MAX_ELAPSED, self.max_elapsed),
            (MAX_HINT, self.max_hint),
            (RESET_AFTER, self.reset_after),
        ] {
            entries.extend(limit.map(|nanos| (key, Span(Duration::from_nanos(nanos)))));
        }
        output.collect_map(entries)
    }
}

enum Value {
    Word(&'static str),
    Span(Duration),
    Number(f64),
    Count(u32),
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Word(word) => output.serialize_str(word),
            Self::Span(duration) => {
                output.serialize_str(&SpanPrinter::new().unsigned_duration_to_string(&duration))
            }
            Self::Number(number) if output.is_human_readable() => output.serialize_f64(number),
            Self::Count(count) if output.is_human_readable() => output.serialize_u32(count),
            Self::Number(number) => output.serialize_str(&number.to_string()),
            Self::Count(count) => output.serialize_str(&count.to_string()),
        }
    }
}
