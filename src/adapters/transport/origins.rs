//! The budget and the pause of each origin.

use core::hash::{BuildHasher, Hash, Hasher};
use std::collections::BTreeMap;
use std::hash::RandomState;
use std::sync::{Arc, Mutex, PoisonError};
use std::vec::Vec;

use crate::adapters::call::pause::Pause;
use crate::controller::budget::Budget;

const MOST_ORIGINS: usize = 1024;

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
pub(crate) struct Origins(Arc<Mutex<Table>>);

#[derive(Default)]
struct Table {
    /// The key is a randomly keyed hash of the origin, so a lookup copies no host name.
    entries: BTreeMap<u64, Entry>,
    hasher: RandomState,
    lookups: u64,
}

struct Entry {
    budget: Arc<Budget>,
    pause: Arc<Pause>,
    last_lookup: u64,
}

impl Origins {
    pub(crate) fn budget(&self, origin: &Origin<'_>) -> Arc<Budget> {
        self.look_up(origin, |entry| Arc::clone(&entry.budget))
    }

    pub(crate) fn pause(&self, origin: &Origin<'_>) -> Arc<Pause> {
        self.look_up(origin, |entry| Arc::clone(&entry.pause))
    }

    fn look_up<T>(&self, origin: &Origin<'_>, read: impl FnOnce(&Entry) -> T) -> T {
        let table = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let key = table.hasher.hash_one(origin);
        if table.entries.len() == MOST_ORIGINS && !table.entries.contains_key(&key) {
            table.make_room();
        }
        table.lookups += 1;
        let new = || Entry {
            budget: Arc::new(Budget::standard()),
            pause: Arc::default(),
            last_lookup: 0,
        };
        let entry = table.entries.entry(key).or_insert_with(new);
        entry.last_lookup = table.lookups;
        read(entry)
    }
}

impl Table {
    /// Forgets a quarter of the origins. Those that are healthy and have no call go
    /// first, and then the ones that were used longest ago.
    fn make_room(&mut self) {
        let worth = |entry: &Entry| {
            let has_call =
                Arc::strong_count(&entry.budget) > 1 || Arc::strong_count(&entry.pause) > 1;
            (has_call || !entry.budget.is_full() || entry.pause.is_set(), entry.last_lookup)
        };
        let mut ranked: Vec<_> =
            self.entries.iter().map(|(key, entry)| (worth(entry), *key)).collect();
        for (_, key) in ranked.select_nth_unstable(MOST_ORIGINS / 4).0 {
            self.entries.remove(key);
        }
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
            assert!(origins.0.lock().unwrap().entries.len() <= MOST_ORIGINS);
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
