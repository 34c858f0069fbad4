//! The budget and the pause of each origin.

use core::hash::{BuildHasher, Hash, Hasher};
use std::collections::BTreeMap;
use std::hash::RandomState;
use std::sync::{Arc, Mutex, PoisonError};
use std::vec::Vec;

use crate::adapters::call::pause::Pause;
use crate::controller::budget::Budget;

/// How many budgets that no call is using are kept when room is made.
const MOST_IDLE: usize = 768;

/// Scheme, host and port.
pub(crate) struct Origin<'a>(pub(crate) &'a str, pub(crate) &'a str, pub(crate) Option<u16>);

impl Hash for Origin<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let Self(scheme, host, port) = *self;
        let is_secure = scheme == "https";
        let port = port.unwrap_or(if is_secure { 443 } else { 80 });
        state.write_u32(u32::from(port) << 1 | u32::from(is_secure));
        if host.bytes().any(|byte| byte.is_ascii_uppercase()) {
            state.write(host.to_ascii_lowercase().as_bytes());
        } else {
            state.write(host.as_bytes());
        }
    }
}

/// Clones share their origins.
#[derive(Clone, Default)]
pub(crate) struct Origins {
    /// An origin is known by a randomly keyed hash, so that a lookup copies no host name.
    hasher: RandomState,
    budgets: Arc<Mutex<Budgets>>,
    pauses: Pause,
}

#[derive(Default)]
struct Budgets {
    /// Each budget, and the number of the lookup that last asked for it.
    entries: BTreeMap<u64, (Arc<Budget>, u64)>,
    lookups: u64,
    /// How many entries were left when room was last made.
    survivors: usize,
}

impl Origins {
    pub(crate) fn budget(&self, origin: &Origin<'_>) -> Arc<Budget> {
        let key = self.hasher.hash_one(origin);
        let budgets = &mut *self.budgets.lock().unwrap_or_else(PoisonError::into_inner);
        if budgets.entries.len() >= budgets.survivors.max(MOST_IDLE) * 4 / 3 {
            budgets.make_room();
        }
        budgets.lookups += 1;
        let (budget, last_lookup) = budgets.entries.entry(key).or_default();
        *last_lookup = budgets.lookups;
        Arc::clone(budget)
    }

    pub(crate) fn pause(&self, origin: &Origin<'_>) -> Pause {
        let mut pause = self.pauses.clone();
        pause.origin = self.hasher.hash_one(origin);
        pause
    }
}

impl Budgets {
    /// Forgets only budgets that no call is using. The full ones go first, since a new one is the
    /// same, and then the ones that were used longest ago.
    fn make_room(&mut self) {
        let idle = self.entries.iter().filter(|(_, (budget, _))| Arc::strong_count(budget) == 1);
        let mut ranked: Vec<_> =
            idle.map(|(&key, (budget, lookup))| (!budget.is_full(), *lookup, key)).collect();
        ranked.sort_unstable();
        for (.., key) in ranked.iter().rev().skip(MOST_IDLE) {
            self.entries.remove(key);
        }
        self.survivors = self.entries.len();
    }
}

#[cfg(test)]
mod tests {
    use std::string::ToString;

    use super::*;

    fn budget(origins: &Origins, host: &str) -> Arc<Budget> {
        origins.budget(&Origin("https", host, None))
    }

    #[test]
    fn dead_origins_fill_the_table_but_do_not_push_out_one_in_use() {
        let origins = Origins::default();
        assert!(budget(&origins, "busy").withdraw());
        for host in 0..100_000 {
            assert!(budget(&origins, &host.to_string()).withdraw());
            if host % 500 == 0 {
                assert_eq!(budget(&origins, "busy").available(), 99);
            }
            assert!(origins.budgets.lock().unwrap().entries.len() <= 1024);
        }
    }

    #[test]
    fn healthy_origins_never_push_out_one_that_is_in_trouble_or_has_a_call() {
        let origins = Origins::default();
        assert!(budget(&origins, "down").withdraw());
        let held = budget(&origins, "held");
        (0..10_000).for_each(|host| drop(budget(&origins, &host.to_string())));
        assert_eq!(budget(&origins, "down").available(), 99);
        assert!(Arc::ptr_eq(&held, &budget(&origins, "held")));
    }

    #[test]
    fn spellings_of_one_origin_share_a_budget_and_other_origins_do_not() {
        let origins = Origins::default();
        let first = budget(&origins, "a.test");
        let is_shared = |origin| Arc::ptr_eq(&first, &origins.budget(&origin));
        assert!(is_shared(Origin("https", "A.Test", Some(443))));
        assert!(!is_shared(Origin("https", "a.test", Some(444))));
        assert!(!is_shared(Origin("http", "a.test", Some(443))));
    }
}
