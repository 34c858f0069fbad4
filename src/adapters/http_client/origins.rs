//! A budget for each origin that is in trouble. A whole budget is the same as none, so the rest
//! are forgotten.

use core::hash::{BuildHasher, Hash, Hasher};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::boxed::Box;
use std::hash::RandomState;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::vec::Vec;

use crate::adapters::settings::default_budget;
use crate::controller::budget::Budget;

const SETS: usize = 128;
/// When a set is full, the origin that was used longest ago makes room.
const ORIGINS_PER_SET: usize = 8;

/// Scheme, host and port.
pub(crate) struct Origin<'a>(pub(crate) &'a str, pub(crate) &'a str, pub(crate) Option<u16>);

impl Hash for Origin<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let Self(scheme, host, port) = *self;
        let is_secure = scheme == "https";
        (is_secure, port.unwrap_or(if is_secure { 443 } else { 80 })).hash(state);
        host.bytes().for_each(|byte| state.write_u8(byte.to_ascii_lowercase()));
    }
}

/// Clones share their budgets. There is no table until the first failure.
#[derive(Clone, Default)]
pub(crate) struct Origins(Arc<OnceLock<Table>>);

struct Table {
    /// Keyed at random, so that nobody can choose hosts that push each other out.
    hasher: RandomState,
    sets: Box<[Set]>,
}

#[derive(Default)]
struct Set {
    /// A copy of the entries' keys, for a healthy origin to see that it has none without the lock.
    keys: [AtomicUsize; ORIGINS_PER_SET],
    /// The one that was used last is last.
    entries: Mutex<Vec<(u64, Arc<Budget>)>>,
}

impl Origins {
    /// For a success, this is `None` if the budget is whole.
    pub(crate) fn budget<'a>(
        &self,
        origin: impl FnOnce() -> Origin<'a>,
        is_success: bool,
    ) -> Option<Arc<Budget>> {
        let table = if is_success { self.0.get()? } else { self.0.get_or_init(Table::new) };
        let key = table.hasher.hash_one(origin());
        let set = &table.sets[(key >> 32) as usize % SETS];
        if is_success && !set.keys.iter().any(|listed| listed.load(Relaxed) == key as usize) {
            return None;
        }

        let mut entries = set.entries.lock().unwrap_or_else(PoisonError::into_inner);
        // A call that holds a whole budget may be about to spend from it.
        entries.retain(|(_, budget)| Arc::strong_count(budget) > 1 || !budget.is_whole());
        let budget = match entries.iter().position(|(listed, _)| *listed == key) {
            Some(place) => Some(entries.remove(place).1),
            None => (!is_success).then(|| Arc::new(default_budget())),
        };
        if let Some(budget) = &budget {
            if entries.len() == ORIGINS_PER_SET {
                entries.remove(0);
            }
            entries.push((key, Arc::clone(budget)));
        }
        for (place, listed) in set.keys.iter().enumerate() {
            listed.store(entries.get(place).map_or(0, |(key, _)| *key as usize), Relaxed);
        }
        budget
    }
}

impl Table {
    fn new() -> Self {
        Self { hasher: RandomState::new(), sets: (0..SETS).map(|_| Set::default()).collect() }
    }
}

#[cfg(test)]
mod tests {
    use std::string::ToString;

    use super::*;

    fn budget(origins: &Origins, host: &str, is_success: bool) -> Option<Arc<Budget>> {
        origins.budget(|| Origin("https", host, None), is_success)
    }

    fn spend(origins: &Origins, host: &str) {
        assert!(budget(origins, host, false).unwrap().withdraw());
    }

    fn listed(origins: &Origins) -> usize {
        origins.0.get().unwrap().sets.iter().map(|set| set.entries.lock().unwrap().len()).sum()
    }

    #[test]
    fn a_million_dead_origins_fill_the_table_but_do_not_push_out_one_in_use() {
        let origins = Origins::default();
        spend(&origins, "busy");
        for host in 0..1_000_000 {
            spend(&origins, &host.to_string());
            if host % 7 == 0 {
                assert_eq!(budget(&origins, "busy", true).unwrap().available(), 99);
            }
        }
        assert_eq!(listed(&origins), SETS * ORIGINS_PER_SET);
    }

    #[test]
    fn an_origin_is_forgotten_once_its_budget_is_whole_and_unused() {
        let origins = Origins::default();
        spend(&origins, "a");
        let held = budget(&origins, "a", true).unwrap();
        (0..5).for_each(|_| held.deposit());
        assert!(Arc::ptr_eq(&held, &budget(&origins, "a", false).unwrap()));
        drop(held);
        assert!(budget(&origins, "a", true).is_none());
        assert_eq!(listed(&origins), 0);
    }

    #[test]
    fn a_success_to_a_healthy_origin_takes_no_lock() {
        let origins = Origins::default();
        (0..2000).for_each(|host| spend(&origins, &host.to_string()));
        let sets = &origins.0.get().unwrap().sets;
        let _locks: Vec<_> = sets.iter().map(|set| set.entries.lock().unwrap()).collect();
        assert!(budget(&origins, "healthy", true).is_none());
    }

    #[test]
    fn spellings_of_one_origin_share_a_budget_and_other_origins_do_not() {
        let origins = Origins::default();
        spend(&origins, "a.test");
        let is_listed =
            |scheme, host, port| origins.budget(|| Origin(scheme, host, port), true).is_some();
        assert!(is_listed("https", "A.Test", Some(443)));
        assert!(
            !is_listed("https", "a.test", Some(444)) && !is_listed("http", "a.test", Some(443))
        );
    }
}
