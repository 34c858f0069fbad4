//! Recipes for operations of your own, on tokio's paused time.

recipe! {
    bounded, "Bound each attempt, and shut down gracefully",

    #[apply(socket_test!)]
    async fn a_shutdown_gives_the_last_error() {
        let stop = CancellationToken::new();
        stop.cancel();
        for case in cases(|| TokioClock) {
            assert_eq!(connect(&case.retry, "refuses", &stop).await.unwrap_err().kind(), io::ErrorKind::ConnectionRefused);
            case.assert_stopped_at_once(holdoff::StopReason::Cancelled);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn it_ends_at_its_limit() {
        for case in cases(|| TokioClock) {
            assert!(soon(connect(&case.retry, "refuses", &CancellationToken::new())).await.is_err());
            case.assert_reached_its_limit();
            assert!(soon(connect(&case.retry, "hangs", &CancellationToken::new())).await.is_err());
            case.assert_timed_out();
        }
    }
}

recipe! {
    hints, "Wait as long as the server asks",

    #[tokio::test(start_paused = true)]
    async fn it_ends_at_its_limit() {
        for case in cases(|| TokioClock) {
            let throttled = async || Err(ApiError::Throttled(Duration::from_secs(1)));
            assert!(soon(fetch(&case.retry, throttled)).await.is_err());
            case.assert_reached_its_limit();
            assert!(soon(fetch(&case.retry, std::future::pending)).await.is_err());
            case.assert_timed_out();
            assert!(fetch(&case.retry, async || Err(ApiError::Denied)).await.is_err());
            case.assert_stopped_at_once(holdoff::StopReason::Permanent);
        }
    }
}

recipe! {
    token, "Borrow mutably, or refresh a token",

    const HANGS: u16 = 0;

    /// What each request gets, what each refresh gets, and how many refreshes there have been.
    struct Account(u16, Result<(), u16>, u32);

    async fn answer<T>(result: Result<T, u16>) -> Result<T, u16> {
        if matches!(result, Err(HANGS)) { std::future::pending().await } else { result }
    }

    impl Api for Account {
        async fn orders(&mut self) -> Result<String, u16> {
            answer(Err(self.0)).await
        }

        async fn refresh_token(&mut self) -> Result<(), u16> {
            self.2 += 1;
            answer(self.1).await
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

    #[tokio::test(start_paused = true)]
    async fn so_does_silence_from_either() {
        for (status, refresh) in [(HANGS, Ok(())), (401, Err(HANGS))] {
            for case in cases(|| TokioClock) {
                let start = tokio::time::Instant::now();
                assert!(soon(orders(&case.retry, &mut Account(status, refresh, 0))).await.is_err());
                assert!(start.elapsed().as_secs() <= 30);
                case.assert_timed_out();
            }
        }
    }
}

recipe! {
    selecting, "Retry inside a `select!`",

    #[tokio::test(start_paused = true)]
    async fn it_ends_after_waiting() {
        for case in cases(|| TokioClock) {
            let start = tokio::time::Instant::now();
            assert_eq!(soon(connect(&case.retry, "refuses")).await.unwrap_err().kind(), io::ErrorKind::ConnectionRefused);
            assert!(start.elapsed() >= case.ending().1);
            case.assert_reached_its_limit();
            assert_eq!(soon(connect(&case.retry, "hangs")).await.unwrap_err().kind(), io::ErrorKind::TimedOut);
            case.assert_timed_out();
        }
    }
}

recipe! {
    polling, "Poll until a value is ready, with `anyhow`",

    #[tokio::test(start_paused = true)]
    async fn it_ends_at_its_limit_with_the_last_value_even_if_that_creeps_up() {
        for case in cases(|| TokioClock) {
            let percent = std::cell::Cell::new(0);
            let creep = async || Ok(percent.replace(percent.get() + 1) + 1);
            let error = soon(finish(&case.retry, creep)).await.unwrap_err();
            assert_eq!(error.to_string(), format!("stuck at {}%", percent.get()));
            case.assert_reached_its_limit();
            assert_eq!(soon(finish(&case.retry, std::future::pending)).await.unwrap_err().to_string(), "timed out");
            case.assert_timed_out();
        }
    }
}

recipe! {
    streaming, "Reconnect a stream",

    use futures_util::{StreamExt, stream};
    use tokio::io::{AsyncBufReadExt, BufReader};

    async fn subscribe(address: &str) -> Result<impl Stream<Item = Result<String>>> {
        let lines = BufReader::new(crate::peer::TcpStream::connect(address).await?).lines();
        Ok(stream::unfold(lines, async |mut lines| Some((lines.next_line().await.transpose()?, lines))))
    }

    #[tokio::test(start_paused = true)]
    async fn a_peer_that_delivers_nothing_is_given_up_on() {
        for (address, kind) in crate::peer::USELESS {
            for case in cases(|| TokioClock) {
                let mut items: Vec<_> = soon(prices(&case.retry, || subscribe(address)).collect()).await;
                assert_eq!(items.pop().unwrap().unwrap_err().kind(), kind, "{address}");
                case.assert_timed_out();
            }
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_peer_that_delivers_on_each_connection_is_followed_and_not_flooded() {
        for address in ["17\n", "17\n…"] {
            for case in cases(|| TokioClock) {
                let minutes = tokio::time::sleep(Duration::from_secs(300));
                let items: Vec<_> = prices(&case.retry, || subscribe(address)).take_until(minutes).collect().await;
                assert!((10..100).contains(&items.len()) && items.iter().all(Result::is_ok), "{items:?}");
            }
        }
    }
}

recipe! {
    by_hand, "Hold a connection open by hand",

    #[tokio::test(start_paused = true)]
    async fn a_peer_that_delivers_nothing_is_given_up_on() {
        let cut_line = ("hello\na line that is cu", io::ErrorKind::UnexpectedEof);
        for (address, kind) in crate::peer::USELESS.into_iter().chain([cut_line]) {
            for case in cases(|| TokioClock) {
                assert_eq!(soon(follow(&case.retry, address)).await.unwrap_err().kind(), kind, "{address}");
                case.assert_timed_out();
            }
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_peer_that_delivers_on_each_connection_is_followed_and_not_flooded() {
        for address in ["17\n", "17\n…"] {
            for case in cases(|| TokioClock) {
                assert!(timeout(Duration::from_secs(300), follow(&case.retry, address)).await.is_err());
                assert!((10..100).contains(&case.retries_sent()), "{}", case.retries_sent());
            }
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
