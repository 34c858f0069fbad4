//! What an adapter's builder methods set.

use core::fmt;
use core::sync::atomic::AtomicUsize;
use core::time::Duration;
use std::sync::Arc;
use std::vec::Vec;

use crate::controller::budget::Budget;
use crate::controller::verdict::Verdict;
use crate::policy::Policy;
use crate::retry::Retry;
use crate::retry::parts::hooks::RetryEvent;
use crate::retry::session::timeout::shorter;

/// Gives `None` for an outcome that it has no opinion on.
type Rule<Q, R, E> = Arc<dyn Fn(&Q, Result<&R, &E>) -> Option<Verdict> + Send + Sync>;
type BodyRule<R> = Arc<dyn Fn(&R, &[u8]) -> Option<Verdict> + Send + Sync>;
type Listener<R, E> = Arc<dyn Fn(Result<&R, &E>, RetryEvent) + Send + Sync>;
type MakeError<E> = Arc<dyn Fn() -> E + Send + Sync>;

/// `Q`, `R` and `E` are the request, the response and the error, as the caller's closures see them.
pub(crate) struct Settings<C, Q, R, E> {
    pub(crate) retry: Retry<C>,
    has_budget: bool,
    pub(crate) waits_for_budget: bool,
    pub(crate) timeout: Option<(Duration, MakeError<E>)>,
    rules: Vec<Rule<Q, R, E>>,
    pub(crate) body_rules: Vec<BodyRule<R>>,
    listeners: Vec<Listener<R, E>>,
    /// How much the waiting calls keep of their responses. Clones share the count.
    pub(crate) kept_bytes: Arc<AtomicUsize>,
}

impl<C, Q, R, E> Settings<C, Q, R, E> {
    pub(crate) fn new(retry: Retry<C>) -> Self {
        let (rules, body_rules, listeners, kept_bytes) = Default::default();
        Self {
            retry,
            has_budget: true,
            waits_for_budget: true,
            timeout: None,
            rules,
            body_rules,
            listeners,
            kept_bytes,
        }
    }

    pub(crate) fn remove_budget(&mut self) {
        self.has_budget = false;
        self.retry.remove_budget();
    }

    pub(crate) fn add_error_rule(&mut self, rule: impl Fn(&E) -> Verdict + Send + Sync + 'static) {
        self.rules.push(Arc::new(move |_, outcome| outcome.err().map(&rule)));
    }

    pub(crate) fn add_response_rule(
        &mut self,
        rule: impl Fn(&Q, &R) -> Option<Verdict> + Send + Sync + 'static,
    ) {
        self.rules.push(Arc::new(move |request, outcome| rule(request, outcome.ok()?)));
    }

    pub(crate) fn add_listener(
        &mut self,
        listener: impl Fn(Result<&R, &E>, RetryEvent) + Send + Sync + 'static,
    ) {
        self.listeners.push(Arc::new(listener));
    }

    pub(crate) fn add_timeout(
        &mut self,
        per_attempt: Duration,
        error: impl Fn() -> E + Send + Sync + 'static,
    ) {
        self.timeout = shorter(self.timeout.take(), Some((per_attempt, Arc::new(error))));
    }

    /// The `Retry` for one call, which may have a policy of its own. `default_budget` is called if
    /// the caller has neither given a budget nor turned it off.
    pub(crate) fn for_call(
        &self,
        policy: Option<Policy>,
        default_budget: impl FnOnce() -> Arc<Budget>,
    ) -> Retry<&C> {
        let retry = self.retry.for_call(policy.unwrap_or(self.retry.policy()));
        let needs_budget = self.has_budget && !retry.has_budget();
        if needs_budget { retry.shared_budget(default_budget()) } else { retry }
    }

    /// What the caller's rules make of `outcome`, if any of them applies to it.
    pub(crate) fn verdict(&self, request: &Q, outcome: Result<&R, &E>) -> Option<Verdict> {
        strictest(self.rules.iter().map(|rule| rule(request, outcome)))
    }

    pub(crate) fn body_verdict(&self, response: &R, body: &[u8]) -> Option<Verdict> {
        strictest(self.body_rules.iter().map(|rule| rule(response, body)))
    }

    pub(crate) fn notify(&self, outcome: Result<&R, &E>, event: RetryEvent) {
        self.listeners.iter().for_each(|listener| listener(outcome, event));
    }
}

/// No rule is asked once one has said `Stop`.
fn strictest(mut verdicts: impl Iterator<Item = Option<Verdict>>) -> Option<Verdict> {
    let add = |so_far, next| (next != Some(Verdict::Stop)).then(|| Verdict::stricter(so_far, next));
    verdicts.try_fold(None, add).unwrap_or(Some(Verdict::Stop))
}

// A derive would ask that the requests, responses and errors be `Clone` too.
impl<C: Clone, Q, R, E> Clone for Settings<C, Q, R, E> {
    fn clone(&self) -> Self {
        Self {
            retry: self.retry.clone(),
            timeout: self.timeout.clone(),
            rules: self.rules.clone(),
            body_rules: self.body_rules.clone(),
            listeners: self.listeners.clone(),
            kept_bytes: self.kept_bytes.clone(),
            ..*self
        }
    }
}

impl<C: fmt::Debug, Q, R, E> fmt::Debug for Settings<C, Q, R, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings")
            .field("retry", &self.retry)
            .field("has_budget", &self.has_budget)
            .field("waits_for_budget", &self.waits_for_budget)
            .finish_non_exhaustive()
    }
}
