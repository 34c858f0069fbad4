//! The `download` example, against a loopback server. The waits are on a `ManualClock`, except where a
//! test needs real time to pass.

recipe! {
    example, "download",

    use holdoff::{ManualClock, StopReason};

    use crate::file_server::{Plan, SILENT, WELL, content, serve};

    const CUT: Plan = Plan { sends: 10_000, ..WELL };

    /// Gives the file, and the byte that each request asked to start at.
    async fn get(
        retry: &Retry<impl Clock>,
        silence: Duration,
        plan: impl Fn(usize) -> Plan + Send + Sync + 'static,
    ) -> (Result<Vec<u8>, Error>, Vec<usize>) {
        let ((url, log), file) = (serve(plan).await, tempfile::NamedTempFile::new().unwrap());
        let result = soon(download(retry, &client(), &url, file.path(), silence)).await;
        (result.map(|()| std::fs::read(file).unwrap()), log.lock().unwrap().clone())
    }

    #[apply(socket_test!)]
    async fn thirty_cuts_give_the_exact_file_after_brief_waits() {
        for case in cases(ManualClock::new) {
            let (file, starts) = get(&case.retry, NEVER, |_| CUT).await;
            assert!(file.unwrap() == content(WELL));
            assert_eq!(starts, Vec::from_iter((0..=30).map(|nth| nth * CUT.sends)));
            let waited: Duration = case.retry.clock().schedule().iter().sum();
            assert!(waited < Duration::from_secs(2), "{waited:?}");
        }
    }

    #[apply(socket_test!)]
    async fn a_server_that_gives_a_byte_for_each_request_is_followed_and_not_flooded() {
        let trickle = Plan { size: 40, sends: 1, ..WELL };
        for case in cases(ManualClock::new) {
            assert!(get(&case.retry, NEVER, move |_| trickle).await.0.unwrap() == content(trickle));
            let waited: Duration = case.retry.clock().schedule().iter().sum();
            assert!(waited > Duration::from_secs(60), "{waited:?}");
        }
    }

    #[apply(socket_test!)]
    async fn a_server_that_cannot_resume_gives_the_exact_file_or_is_given_up_on() {
        for plan in [
            Plan { honours_range: false, ..WELL },
            Plan { etag: "", ..WELL },
            Plan { etag: "W/\"{}\"", ..WELL },
        ] {
            let cut = Plan { sends: 10_000, ..plan };
            for case in cases(ManualClock::new) {
                let (file, _) = get(&case.retry, NEVER, move |nth| if nth < 2 { cut } else { plan }).await;
                assert!(file.unwrap() == content(WELL));
            }
            for case in cases(ManualClock::new) {
                let (file, starts) = get(&case.retry, NEVER, move |_| cut).await;
                assert!(matches!(file, Err(Error::Network(_))));
                let (attempts, _, reason) = case.ending();
                match case.retry.policy().attempt_limit() {
                    Some(_) => assert_eq!((starts.len(), reason), (4, StopReason::AttemptsExhausted)),
                    None => assert!(reason == StopReason::Deadline && starts.len() < 30),
                }
                assert_eq!(attempts as usize, starts.len());
            }
        }
    }

    #[apply(socket_test!)]
    async fn a_file_that_changes_arrives_as_one_version() {
        for honours_if_range in [true, false] {
            for size in [WELL.size, 5000, 400_000] {
                let new = Plan { version: 2, size, honours_if_range, ..WELL };
                let retry = Retry::new(Policy::DEFAULT, ManualClock::new());
                let (file, _) = get(&retry, NEVER, move |nth| if nth < 3 { CUT } else { new }).await;
                assert!(file.unwrap() == content(new));
            }
        }
    }

    #[apply(socket_test!)]
    async fn a_range_that_begins_in_the_wrong_place_is_not_used() {
        let plan = |nth| if nth == 0 { CUT } else { Plan { rewinds: 100, ..WELL } };
        let (file, starts) = get(&Retry::new(Policy::DEFAULT, ManualClock::new()), NEVER, plan).await;
        assert!(file.unwrap() == content(WELL) && starts == [0, 10_000, 0]);
    }

    const SILENCES: [Plan; 2] = [Plan { status: SILENT, ..WELL }, Plan { goes_silent: true, ..CUT }];

    #[apply(socket_test!)]
    async fn a_server_that_goes_silent_once_is_retried() {
        let retry = Retry::new(Policy::DEFAULT.unlimited_attempts(), ManualClock::new());
        for silent in SILENCES {
            let plan = move |nth| if nth == 0 { silent } else { WELL };
            let (file, starts) = get(&retry, Duration::from_millis(300), plan).await;
            assert!(file.unwrap() == content(WELL) && starts.len() > 1);
        }
    }

    #[apply(socket_test!)]
    async fn a_server_that_stays_silent_is_given_up_on_by_either_limit() {
        let brief = Duration::from_millis(200);
        for silent in SILENCES {
            for (policy, silence) in [(Policy::DEFAULT, brief), (Policy::DEFAULT.max_elapsed(brief), NEVER)] {
                let plan = move |nth| Plan { sends: if nth == 0 { silent.sends } else { 0 }, ..silent };
                let (file, _) = get(&Retry::new(policy, TokioClock), silence, plan).await;
                assert!(matches!(file, Err(Error::Silent(_))), "{file:?}");
            }
        }
    }

    #[apply(socket_test!)]
    async fn a_hint_is_waited_out_and_a_missing_file_ends_it_at_once() {
        for case in cases(ManualClock::new) {
            let plan = |nth| [CUT, Plan { status: 429, ..WELL }, WELL][nth];
            let (file, starts) = get(&case.retry, NEVER, plan).await;
            assert!(file.unwrap() == content(WELL) && starts == [0, 10_000, 10_000]);
            assert_eq!(case.retry.clock().schedule()[1].as_secs(), 7);

            let (file, starts) = get(&case.retry, NEVER, |_| Plan { status: 404, ..WELL }).await;
            assert_eq!((&file.unwrap_err().to_string()[..], starts.len()), ("the server answered 404 Not Found", 1));
            case.assert_stopped_at_once(StopReason::Permanent);
        }
    }

    #[test]
    fn a_gigabyte_takes_a_few_megabytes_of_memory() {
        let plan = Plan { size: 1_000_000_000, sends: 300_000_000, ..WELL };
        let (retry, file) = (Retry::new(Policy::DEFAULT, ManualClock::new()), tempfile::NamedTempFile::new().unwrap());
        // The count is of this thread alone, so the server and the download both run on it.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let heap = allocation_counter::measure(|| runtime.block_on(async {
            let (url, _) = serve(move |_| plan).await;
            soon(download(&retry, &client(), &url, file.path(), NEVER)).await.unwrap();
        }));
        println!("the heap peaked at {} KB", heap.bytes_max / 1000);
        assert!(file.path().metadata().unwrap().len() == 1_000_000_000 && heap.bytes_max < 16_000_000, "{heap:?}");
    }
}
