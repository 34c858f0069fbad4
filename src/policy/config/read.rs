//! From keys to a policy.

use alloc::collections::BTreeMap;
use alloc::string::String;
use core::fmt;
use core::time::Duration;

use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};

use super::value::{self, Parsed, TextOf, excerpt};
use super::{
    BACKOFF, DELAY, FACTOR, INITIAL, JITTER, KEYS, MAX, MAX_ATTEMPTS, MAX_ELAPSED, MAX_HINT,
    RESET_AFTER, STEP,
};
use crate::delay::backoff::Backoff;
use crate::policy::validate::PolicyError;
use crate::policy::{DEFAULT_INITIAL, DEFAULT_MAX, Policy};

/// Reads a flat map. Missing keys take the values of [`Policy::default`]. An unknown key, a
/// duration with no unit, and anything that [`Policy::validate`] refuses are errors.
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
/// # Ok::<(), toml::de::Error>(())
/// ```
impl<'de> Deserialize<'de> for Policy {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        // Asked for a map, a format would quote any string in its place, however long.
        if input.is_human_readable() {
            input.deserialize_any(Settings::default())
        } else {
            input.deserialize_map(Settings::default())
        }
    }
}

/// What a shape that should grow from zero starts at instead.
const SMALLEST_INITIAL: Duration = Duration::from_millis(1);

/// The keys that are not used up yet.
#[derive(Default)]
struct Settings(BTreeMap<&'static str, Option<String>>);

#[derive(Debug, thiserror::Error)]
enum Refusal {
    // Debug quotes and escapes the text, so that it cannot forge a line in a log.
    #[error("`{key}` is {text:?}, which {cause}")]
    Value { key: &'static str, text: String, cause: &'static str },
    #[error("`{0}` is null; give it a value or leave it out")]
    Null(&'static str),
    #[error("`{key}` is not used by the {backoff} backoff")]
    Unused { key: &'static str, backoff: &'static str },
    #[error("`{key}` is not used by the {backoff} backoff, whose first delay is `{instead}`")]
    Misplaced { key: &'static str, backoff: &'static str, instead: &'static str },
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
            if self.0.insert(key, map.next_value_seed(TextOf(key))?).is_some() {
                return Err(de::Error::duplicate_field(key));
            }
        }
        self.into_policy().map_err(de::Error::custom)
    }
}

impl Settings {
    fn into_policy(mut self) -> Result<Policy, Refusal> {
        let backoff = self.take_backoff()?;
        let jitter = self.take(JITTER, value::jitter)?.unwrap_or(Policy::DEFAULT.jitter);
        let mut policy = Policy::new(backoff, jitter);

        if let Some(limit) = self.take(MAX_ATTEMPTS, value::attempts)? {
            policy = limit.map_or(policy.unlimited_attempts(), |count| policy.max_attempts(count));
        }
        let optional_limits = [
            (MAX_ELAPSED, Policy::max_elapsed as fn(_, _) -> _),
            (MAX_HINT, Policy::max_hint),
            (RESET_AFTER, Policy::reset_after),
        ];
        for (key, set) in optional_limits {
            match self.take(key, value::limit) {
                // Only here does null have one meaning: not set.
                Ok(None | Some(None)) | Err(Refusal::Null(_)) => {}
                Ok(Some(Some(limit))) => policy = set(policy, limit),
                Err(refusal) => return Err(refusal),
            }
        }
        policy.validate()?;
        Ok(policy)
    }

    /// With `backoff` stated, the keys of other shapes may come from a layer below, and are ignored.
    fn take_backoff(&mut self) -> Result<Backoff, Refusal> {
        let shape = |text: &str| {
            ["constant", "linear", "exponential", "fibonacci"]
                .into_iter()
                .find(|&name| name == text)
                .ok_or("is not \"constant\", \"linear\", \"exponential\" or \"fibonacci\"")
        };
        let stated = self.take(BACKOFF, shape)?;
        let name = stated.unwrap_or("exponential");
        let stray = [DELAY, STEP].into_iter().find(|key| self.0.contains_key(key));
        if let (None, Some(key)) = (stated, stray) {
            return Err(Refusal::Unused { key, backoff: name });
        }

        let first = self.take_first_delay(name)?;
        if name == "constant" {
            return Ok(Backoff::Constant(first));
        }
        let max = self.take(MAX, value::duration)?.unwrap_or(DEFAULT_MAX);
        let nonzero = if first.is_zero() { SMALLEST_INITIAL.min(max) } else { first };
        let unstuck = |shape: &dyn Fn(Duration) -> Backoff| {
            shape(if shape(first).is_stuck_at_zero() { nonzero } else { first })
        };
        Ok(match name {
            "linear" => match self.take(STEP, value::duration)? {
                Some(step) => Backoff::linear(first, step, max),
                None => Backoff::linear(nonzero, nonzero, max),
            },
            "fibonacci" => unstuck(&|initial| Backoff::fibonacci(initial, max)),
            _ => {
                let factor = self.take(FACTOR, value::number)?.unwrap_or(2.0);
                unstuck(&|initial| Backoff::exponential(initial, factor, max))
            }
        })
    }

    fn take_first_delay(&mut self, backoff: &'static str) -> Result<Duration, Refusal> {
        let (right, wrong) =
            if backoff == "constant" { (DELAY, INITIAL) } else { (INITIAL, DELAY) };
        if let Some(first) = self.take(right, value::duration)? {
            return Ok(first);
        }
        // The default under the wrong key, as a layer of defaults leaves it, changes nothing.
        match self.take(wrong, value::duration)? {
            None | Some(DEFAULT_INITIAL) => Ok(DEFAULT_INITIAL),
            Some(_) => Err(Refusal::Misplaced { key: wrong, backoff, instead: right }),
        }
    }

    fn take<T>(
        &mut self,
        key: &'static str,
        parse: fn(&str) -> Parsed<T>,
    ) -> Result<Option<T>, Refusal> {
        let Some(value) = self.0.remove(key) else { return Ok(None) };
        let text = value.ok_or(Refusal::Null(key))?;
        parse(&text.trim().to_ascii_lowercase()).map(Some).map_err(|cause| Refusal::Value {
            key,
            text: excerpt(&text),
            cause,
        })
    }
}
