//! Each policy, with a budget and without, and servers that never recover.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use holdoff::{Budget, Policy, Retry, RunEvent, StopReason};
use tokio::net::{TcpListener, TcpSocket};

pub const POLICIES: [Policy; 2] =
    [Policy::DEFAULT, Policy::DEFAULT.max_elapsed(Duration::from_secs(30))];

/// Longer than any test.
pub const NEVER: Duration = Duration::from_secs(86_400);

/// Fails a test that would otherwise hang. On paused time, the ten minutes pass at once.
pub async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(600), work).await.expect("it never ended")
}

pub fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}

pub struct Case<C> {
    pub retry: Retry<C>,
    /// It has spent one token already, so that a failure that earned one would show.
    budget: Option<Arc<Budget>>,
    events: Arc<Mutex<Vec<RunEvent>>>,
}

pub fn cases<C>(clock: impl Fn() -> C) -> impl Iterator<Item = Case<C>> {
    let pairs = POLICIES.into_iter().flat_map(|policy| [(policy, false), (policy, true)]);
    pairs.map(move |(policy, has_budget)| {
        let events = Arc::<Mutex<Vec<_>>>::default();
        let heard = Arc::clone(&events);
        let retry = Retry::new(policy, clock())
            .rand_seed(1)
            .observe(move |event| heard.lock().unwrap().push(event));
        let budget = has_budget
            .then(|| Arc::new(Budget::standard()))
            .inspect(|budget| assert!(budget.withdraw()));
        Case { retry: budget.iter().cloned().fold(retry, Retry::shared_budget), budget, events }
    })
}

impl<C> Case<C> {
    /// How many attempts the one run made, how long it waited, and why it gave up.
    #[track_caller]
    pub fn ending(&self) -> (u32, Duration, StopReason) {
        match self.events.lock().unwrap().last() {
            Some(&RunEvent::GaveUp { attempts, waited, reason, .. }) => (attempts, waited, reason),
            other => panic!("the last event is {other:?}"),
        }
    }

    pub fn retries_sent(&self) -> usize {
        let events = self.events.lock().unwrap();
        events.iter().filter(|event| matches!(event, RunEvent::RetrySent { .. })).count()
    }

    #[track_caller]
    pub fn assert_reached_its_limit(&self) {
        let (attempts, waited, reason) = self.ending();
        if self.retry.policy().elapsed_limit().is_some() {
            assert!(
                reason == StopReason::Deadline && (5..30).contains(&attempts),
                "{attempts}, {reason}"
            );
            assert!((20..=30).contains(&waited.as_secs()), "{waited:?}");
        } else {
            assert_eq!((attempts, reason), (4, StopReason::AttemptsExhausted));
            assert!(waited > Duration::from_millis(100), "{waited:?}");
        }
        assert!(
            self.budget.as_ref().is_none_or(|budget| budget.available() < 100),
            "a failure earned tokens"
        );
    }

    /// For attempts that hang, and so use up most of a time limit themselves.
    #[track_caller]
    pub fn assert_timed_out(&self) {
        let (attempts, _, reason) = self.ending();
        match self.retry.policy().attempt_limit() {
            Some(_) => assert_eq!((attempts, reason), (4, StopReason::AttemptsExhausted)),
            None => assert!(attempts > 1 && reason == StopReason::Deadline, "{attempts}, {reason}"),
        }
    }

    #[track_caller]
    pub fn assert_stopped_at_once(&self, reason: StopReason) {
        assert_eq!(self.ending(), (1, Duration::ZERO, reason));
    }
}

/// Holds an address that refuses connections.
pub fn refusing() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    (socket, address)
}

/// Holds a URL that takes connections and never answers.
pub async fn silent() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    (listener, url)
}

/// Gives a URL that always answers like this, and the count of its requests.
pub async fn answering(
    status: u16,
    hint: &'static str,
    body: &'static str,
) -> (String, Arc<AtomicU32>) {
    let (listener, requests) =
        (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::<AtomicU32>::default());
    let (url, counted) =
        (format!("http://{}/", listener.local_addr().unwrap()), Arc::clone(&requests));
    let answer = move || {
        counted.fetch_add(1, Relaxed);
        std::future::ready((
            http::StatusCode::from_u16(status).unwrap(),
            [("retry-after", hint)],
            body,
        ))
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    (url, requests)
}
