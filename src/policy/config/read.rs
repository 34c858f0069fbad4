//! From keys to a policy.

use alloc::collections::BTreeMap;
use alloc::string::String;
use core::fmt;
use core::time::Duration;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, Visitor};

use super::shape::Shape;
use super::value::{self, Parsed, TextOf, excerpt};
use super::{
    BACKOFF, DELAY, FACTOR, INITIAL, JITTER, KEYS, MAX, MAX_ATTEMPTS, MAX_ELAPSED, MAX_HINT,
    RESET_AFTER, STEP,
};
use crate::delay::backoff::{Backoff, above_zero};
use crate::policy::validate::PolicyError;
use crate::policy::{DEFAULT_MAX, Policy};

/// Reads a flat map. Missing keys take the values of [`Policy::default`]. An `initial` of zero is read as
/// 1 ms where the delays could otherwise never grow: for an exponential or Fibonacci backoff, and for a
/// linear one with no `step`. These are errors:
///
/// - a duration with no unit, in months or years, or with a comma in a number, such as `1,500ms`
/// - a fraction with no digit before its point, of a day or a week, or before the last unit
/// - a value of more than 1,024 bytes
/// - an unknown or repeated key
/// - a key that the default backoff does not use, such as `delay` or `step`, when `backoff` is not given
/// - `initial` for a constant backoff with no `delay`, or the reverse for another backoff, unless it
///   equals the default first delay, which may come from a merged file of defaults
/// - anything that [`Policy::validate`] refuses
///
/// ```
/// let policy: holdoff::Policy = toml::from_str(r#"
///     backoff = "exponential"  # or constant (delay), linear (initial, step, max), fibonacci
///     initial = "100ms"
///     factor = 2
///     max = "10s"
///     jitter = "full"          # or none, equal, decorrelated, or a proportion such as 0.2
///     max_attempts = 5         # or "unlimited"
///     max_elapsed = "1m 30s"   # or "none", like the next two
///     max_hint = "60s"
///     reset_after = "10m"
/// "#)?;
/// assert_eq!(policy.elapsed_limit(), Some(std::time::Duration::from_secs(90)));
/// # Ok::<(), toml::de::Error>(())
/// ```
impl<'de> Deserialize<'de> for Policy {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        DeserializeSeed::deserialize(Self::DEFAULT, input)
    }
}

/// Reads a flat map over this policy: missing keys keep this policy's values. The result is
/// validated as a whole. If the map changes the backoff, the first delay and `max` carry over.
///
/// ```
/// use holdoff::{Backoff, Jitter, Policy};
/// use serde::de::DeserializeSeed;
/// use std::time::Duration;
///
/// let backoff = Backoff::doubling(Duration::from_secs(2), Duration::from_secs(60));
/// let defaults = Policy::new(backoff, Jitter::Full);
///
/// let policy = defaults.deserialize(serde_json::json!({ "max_attempts": 20 }))?;
/// assert_eq!(policy, defaults.max_attempts(20));
/// # Ok::<(), serde_json::Error>(())
/// ```
impl<'de> DeserializeSeed<'de> for Policy {
    type Value = Self;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Self, D::Error> {
        let settings = Settings { base: self, keys: BTreeMap::new() };
        // If we asked for a map and the input were a string, the error would quote all of that string.
        if input.is_human_readable() {
            input.deserialize_any(settings)
        } else {
            input.deserialize_map(settings)
        }
    }
}

struct Settings {
    /// What the input changes.
    base: Policy,
    /// The keys of the input that are not used up yet.
    keys: BTreeMap<&'static str, Option<String>>,
}

#[derive(Debug, thiserror::Error)]
enum Refusal {
    // Debug quotes and escapes the text, so that it cannot forge a line in a log.
    #[error("`{key}` is {text:?}, which {cause}")]
    Value { key: &'static str, text: String, cause: String },
    #[error("`{0}` is null; give it a value or leave it out")]
    Null(&'static str),
    #[error("`{key}` is not used by the {} backoff, whose keys are {:?}", .shape.name(), .shape.keys())]
    Unused { key: &'static str, shape: Shape },
    #[error(transparent)]
    Invalid(#[from] PolicyError),
}

impl<'de> Visitor<'de> for Settings {
    type Value = Policy;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a retry policy, as a map of keys to values")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Policy, E> {
        Err(E::invalid_type(de::Unexpected::Str(&excerpt(text)), &self))
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Policy, A::Error> {
        while let Some(name) = map.next_key::<String>()? {
            let Some(&key) = KEYS.iter().find(|&&key| key == name) else {
                return Err(de::Error::unknown_field(
                    &excerpt(&name).escape_debug().collect::<String>(),
                    KEYS,
                ));
            };
            if self.keys.insert(key, map.next_value_seed(TextOf(key))?).is_some() {
                return Err(de::Error::duplicate_field(key));
            }
        }
        self.into_policy().map_err(de::Error::custom)
    }
}

impl Settings {
    fn into_policy(mut self) -> Result<Policy, Refusal> {
        let backoff = self.take_backoff()?;
        let jitter = self.take(JITTER, value::jitter)?.unwrap_or(self.base.jitter());
        let mut policy = Policy::new(backoff, jitter);

        let chosen = self.base.attempts_chosen.then_some(self.base.max_attempts);
        if let Some(limit) = self.take(MAX_ATTEMPTS, value::attempts)?.or(chosen) {
            policy = limit.map_or(policy.unlimited_attempts(), |count| policy.max_attempts(count));
        }
        let optional_limits = [
            (MAX_ELAPSED, self.base.max_elapsed, Policy::max_elapsed as fn(_, _) -> _),
            (MAX_HINT, self.base.max_hint, Policy::max_hint),
            (RESET_AFTER, self.base.reset_after, Policy::reset_after),
        ];
        for (key, base, set) in optional_limits {
            let limit = match self.take(key, value::limit) {
                // For a limit, null can only mean that it is not set.
                Err(Refusal::Null(_)) => None,
                taken => taken?.unwrap_or(base.map(Duration::from_nanos)),
            };
            policy = limit.map_or(policy, |limit| set(policy, limit));
        }
        policy.validate()?;
        Ok(policy)
    }

    /// With `backoff` stated, the keys of other shapes may come from a layer below, and are ignored.
    fn take_backoff(&mut self) -> Result<Backoff, Refusal> {
        let base = self.base.backoff();
        let stated = self.take(BACKOFF, Shape::parse)?;
        let shape = stated.unwrap_or(Shape::of(&base));
        let is_stray = |key: &&str| self.keys.contains_key(key) && !shape.keys().contains(key);
        if let (None, Some(key)) =
            (stated, [DELAY, INITIAL, STEP, FACTOR, MAX].into_iter().find(is_stray))
        {
            return Err(Refusal::Unused { key, shape });
        }
        Ok(match shape {
            Shape::Table => base,
            Shape::Constant => Backoff::Constant(self.take_first_delay(shape)?),
            Shape::Fibonacci => Backoff::fibonacci(self.take_first_delay(shape)?, self.take_max()?),
            Shape::Linear => {
                let (first, max) = (self.take_first_delay(shape)?, self.take_max()?);
                match (self.take(STEP, value::duration)?, base) {
                    (Some(step), _) | (None, Backoff::Linear { step, .. }) => {
                        Backoff::linear(first, step, max)
                    }
                    (None, _) => {
                        Backoff::linear(above_zero(first, max), above_zero(first, max), max)
                    }
                }
            }
            Shape::Exponential => {
                let (first, max) = (self.take_first_delay(shape)?, self.take_max()?);
                match (self.take(FACTOR, value::number)?, base) {
                    (Some(factor), _) | (None, Backoff::Exponential { factor, .. }) => {
                        Backoff::exponential(first, factor, max)
                    }
                    (None, _) => Backoff::doubling(first, max),
                }
            }
        })
    }

    fn take_max(&mut self) -> Result<Duration, Refusal> {
        let base = self.base.backoff();
        let longest = Duration::from_nanos(base.longest());
        let default = if base.bounds().is_some() { longest } else { longest.max(DEFAULT_MAX) };
        Ok(self.take(MAX, value::duration)?.unwrap_or(default))
    }

    fn take_first_delay(&mut self, shape: Shape) -> Result<Duration, Refusal> {
        let (right, wrong) =
            if shape == Shape::Constant { (DELAY, INITIAL) } else { (INITIAL, DELAY) };
        if let Some(first) = self.take(right, value::duration)? {
            return Ok(first);
        }
        let base = self.base.backoff();
        let default =
            base.bounds().map_or(base.base_delay(0), |(first, _)| Duration::from_nanos(first));
        // A merged file of defaults may bring the other key along. If it has its default value, ignore it.
        match self.take(wrong, value::duration)?.filter(|&first| first != default) {
            None => Ok(default),
            Some(_) => Err(Refusal::Unused { key: wrong, shape }),
        }
    }

    fn take<T>(
        &mut self,
        key: &'static str,
        parse: fn(&str) -> Parsed<T>,
    ) -> Result<Option<T>, Refusal> {
        let Some(value) = self.keys.remove(key) else { return Ok(None) };
        let text = value.ok_or(Refusal::Null(key))?;
        parse(&text.trim().to_ascii_lowercase()).map(Some).map_err(|cause| Refusal::Value {
            key,
            text: excerpt(&text),
            cause,
        })
    }
}
