//! Recipes for operations of your own, on tokio's paused time.

recipe! {
    hints, "Wait as long as the server asks",

    #[tokio::test(start_paused = true)]
    async fn it_ends_at_its_limit() {
        for case in cases(|| TokioClock) {
            assert!(fetch(&case.retry).await.is_err());
            case.assert_reached_its_limit();
        }
    }
}

recipe! {
    token, "Borrow mutably, or refresh a token",

    /// What each request gets, what each refresh gets, and how many refreshes there have been.
    struct Account(u16, Result<(), u16>, u32);

    impl Api for Account {
        async fn orders(&mut self) -> Result<String, u16> {
            Err(self.0)
        }

        async fn refresh_token(&mut self) -> Result<(), u16> {
            self.2 += 1;
            self.1
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_revoked_account_is_refreshed_once() {
        for (refresh, status) in [(Ok(()), 401), (Err(400), 400), (Err(401), 401)] {
            for case in cases(|| TokioClock) {
                let mut account = Account(401, refresh, 0);
                let error = orders(&case.retry, &mut account).await.unwrap_err();
                assert_eq!((error.into_inner(), account.2), (status, 1));
                case.assert_stopped_at_once(holdoff::StopReason::Permanent);
            }
        }
    }

    #[tokio::test(start_paused = true)]
    async fn an_outage_of_either_service_ends_at_the_limit() {
        for (status, refresh) in [(503, Ok(())), (401, Err(503))] {
            for case in cases(|| TokioClock) {
                let error = orders(&case.retry, &mut Account(status, refresh, 0)).await.unwrap_err();
                assert_eq!(error.into_inner(), 503);
                case.assert_reached_its_limit();
            }
        }
    }
}

recipe! {
    selecting, "Retry inside a `select!`",

    #[tokio::test(start_paused = true)]
    async fn it_ends_after_waiting() {
        let (_port, address) = refusing();
        for case in cases(|| TokioClock) {
            let start = tokio::time::Instant::now();
            assert_eq!(connect(&case.retry, &address).await.unwrap_err().kind(), io::ErrorKind::ConnectionRefused);
            assert!(start.elapsed() >= case.ending().1);
            case.assert_reached_its_limit();
        }
    }
}

recipe! {
    schedule, "Follow a schedule of your own",

    const SCHEDULE: [Duration; 3] = [Duration::from_millis(500), Duration::from_millis(100), Duration::from_millis(200)];

    #[tokio::test(start_paused = true)]
    async fn it_ends_at_its_limit() {
        for case in cases(|| TokioClock) {
            let waited = follow(&case.retry, &SCHEDULE).await.unwrap_err().waited();
            assert!(case.retry.policy().attempt_limit().is_none() || waited == SCHEDULE.iter().sum());
            case.assert_reached_its_limit();
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_budget_limits_it() {
        let retry = Retry::new(holdoff::Policy::DEFAULT, TokioClock).shared_budget(holdoff::Budget::standard().into());
        let mut requests = 0;
        for _ in 0..1000 {
            requests += follow(&retry, &SCHEDULE).await.unwrap_err().attempts();
        }
        assert_eq!(requests, 1100);
    }
}

recipe! {
    bounded, "Bound each attempt, and shut down gracefully",

    #[tokio::test]
    async fn a_shutdown_gives_the_last_error() {
        let ((_port, address), stop) = (refusing(), CancellationToken::new());
        stop.cancel();
        for case in cases(|| TokioClock) {
            assert_eq!(connect(&case.retry, &address, &stop).await.unwrap_err().kind(), io::ErrorKind::ConnectionRefused);
            case.assert_stopped_at_once(holdoff::StopReason::Cancelled);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn it_ends_at_its_limit() {
        // Paused time can jump to the timeout while the refusal is on its way.
        for case in cases(|| TokioClock) {
            assert!(connect(&case.retry, "no port", &CancellationToken::new()).await.is_err());
            case.assert_reached_its_limit();
        }
    }
}

recipe! {
    hedging, "Send a second copy of a slow read",

    #[tokio::test(start_paused = true)]
    async fn it_ends_at_its_limit() {
        for case in cases(|| TokioClock) {
            assert!(read(&case.retry).await.is_err());
            case.assert_reached_its_limit();
        }
    }
}

recipe! {
    polling, "Poll until a value is ready, with `anyhow`",

    #[tokio::test(start_paused = true)]
    async fn it_ends_at_its_limit_with_the_last_value() {
        for case in cases(|| TokioClock) {
            assert_eq!(finish(&case.retry).await.unwrap_err().to_string(), "stuck at 90%");
            case.assert_reached_its_limit();
        }
    }
}

recipe! {
    streaming, "Reconnect a stream",

    #[tokio::test(start_paused = true)]
    async fn a_server_that_only_greets_is_given_up_on() {
        for case in cases(|| TokioClock) {
            let mut items: Vec<_> = futures_util::StreamExt::collect(prices(case.retry.clone())).await;
            assert_eq!(items.pop().unwrap().unwrap_err().inner().kind(), ErrorKind::UnexpectedEof);
            case.assert_reached_its_limit();
        }
    }
}

recipe! {
    by_hand, "Hold a connection open by hand",

    #[tokio::test(start_paused = true)]
    async fn it_ends_at_its_limit() {
        let (_port, address) = refusing();
        for case in cases(|| TokioClock) {
            assert_eq!(follow(&case.retry, &address).await.unwrap_err().kind(), io::ErrorKind::ConnectionRefused);
            case.assert_reached_its_limit();
        }
    }
}

recipe! {
    job_queue, "job_queue",

    fn queue() -> Connection {
        let db = Connection::open_in_memory().unwrap();
        db.execute_batch(&format!("{SCHEMA}; INSERT INTO job (id, task) VALUES (0, 'doomed')")).unwrap();
        db
    }

    fn job(db: &Connection) -> (String, u32, i64) {
        db.query_row("SELECT state, failures, due FROM job", [], |row| row.try_into()).unwrap()
    }

    /// The job's start is moved back in place of each wait.
    #[test]
    fn a_job_that_always_fails_waits_and_ends_at_its_limit() {
        for (policy, reason) in POLICIES.iter().zip(["no attempts left", "no time left"]) {
            let db = queue();
            db.execute("UPDATE job SET started = ?1", [now()]).unwrap();
            while job(&db).0 == "waiting" {
                let before = now();
                fail(&db, policy, 0, Verdict::Retry).unwrap();
                let (_, failures, due) = job(&db);
                assert!(failures < 30 && (due == 0 || due > before || failures > 4));
                db.execute("UPDATE job SET started = started - ?1", [(due - before).max(0)]).unwrap();
            }
            assert_eq!(job(&db).0, reason);
        }
    }

    #[test]
    fn a_job_that_kills_its_worker_ends() {
        let (db, policy) = (queue(), Policy::DEFAULT.with_backoff(holdoff::Backoff::Constant(Duration::ZERO)));
        let worker = || work(&db, &policy, |_, _| std::panic::resume_unwind(Box::new("killed")));
        let deaths = (0..9).filter(|_| std::panic::catch_unwind(std::panic::AssertUnwindSafe(worker)).is_err());
        assert_eq!((deaths.count(), job(&db)), (4, ("no attempts left".into(), 4, 0)));
    }
}
