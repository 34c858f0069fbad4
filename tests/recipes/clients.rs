//! Recipes for HTTP clients, against loopback servers. The waits are on a `ManualClock`.

recipe! {
    blocking, "Retry a blocking HTTP client",

    #[apply(socket_test!)]
    #[flavor = "multi_thread"]
    async fn it_retries_only_what_may_pass_and_keeps_to_a_hint() {
        for case in cases(holdoff::ManualClock::new) {
            assert_eq!(get(&case.retry, &answering(503, "1", "").await.0).unwrap().status(), 503);
            assert!(case.retry.clock().schedule().iter().all(|wait| wait.as_secs() >= 1));
            case.assert_reached_its_limit();
        }
        let (_port, address) = refusing();
        for case in cases(holdoff::ManualClock::new) {
            assert!(get(&case.retry, &format!("http://{address}")).is_err());
            case.assert_reached_its_limit();
        }
        for case in cases(holdoff::ManualClock::new) {
            assert_eq!(get(&case.retry, &answering(404, "", "").await.0).unwrap().status(), 404);
            assert!(get(&case.retry, "not a URL").is_err());
            assert_eq!(case.retry.clock().schedule(), []);
        }
    }

    // ureq's timeout is in real time, so this makes only two attempts.
    #[apply(socket_test!)]
    #[flavor = "multi_thread"]
    async fn a_silent_server_is_retried_and_a_cut_body_is_left_to_the_caller() {
        let retry = Retry::new(holdoff::Policy::DEFAULT.max_attempts(2), holdoff::ManualClock::new());
        let (url, _) = serve(|_| Plan { sends: 100, ..WELL }).await;
        assert!(get(&retry, &url).unwrap().body_mut().read_to_vec().is_err());
        let (_listener, url) = silent().await;
        assert!(matches!(get(&retry, &url), Err(Error::Timeout(_))));
        assert_eq!(retry.clock().schedule().len(), 1);
    }

    use crate::file_server::{Plan, WELL, serve};
}

recipe! {
    plain_reqwest, "Plain reqwest",

    #[apply(socket_test!)]
    async fn a_post_is_retried_after_a_rate_limit_only() {
        let client = reqwest::Client::new();
        for case in cases(holdoff::ManualClock::new) {
            assert!(post(&case.retry, &client, &answering(429, "1", "").await.0).await.is_err());
            case.assert_reached_its_limit();
        }
        for case in cases(holdoff::ManualClock::new) {
            assert!(post(&case.retry, &client, &answering(503, "", "").await.0).await.is_err());
            case.assert_stopped_at_once(holdoff::StopReason::CannotResend);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_post_to_a_silent_server_ends_and_is_not_resent() {
        let (_listener, url) = silent().await;
        for case in cases(|| holdoff::TokioClock) {
            assert!(soon(post(&case.retry, &client(), &url)).await.is_err());
            assert_eq!(case.ending().0, 1);
        }
    }

    #[apply(socket_test!)]
    async fn nor_is_one_whose_response_is_cut() {
        use crate::file_server::{Plan, WELL, serve};

        for case in cases(holdoff::ManualClock::new) {
            let (url, _) = serve(|_| Plan { sends: 100, ..WELL }).await;
            assert!(soon(post(&case.retry, &client(), &url)).await.is_err());
            case.assert_stopped_at_once(holdoff::StopReason::CannotResend);
        }
    }
}

recipe! {
    mirrors, "Try each mirror",

    use holdoff::{ManualClock, StopReason};

    use crate::file_server::{Plan, WELL, content, serve};

    #[apply(socket_test!)]
    async fn a_mirror_that_lacks_the_file_or_asks_for_an_hour_does_not_hide_a_healthy_one() {
        let (missing, busy) = (answering(404, "", "").await.0, answering(429, "3600", "").await.0);
        for case in cases(ManualClock::new) {
            let (flaky, _) = serve(|nth| if nth == 0 { Plan { sends: 100, ..WELL } } else { WELL }).await;
            assert!(soon(get(&case.retry, &client(), &[&missing, &busy, &flaky])).await.unwrap() == content(WELL));

            assert_eq!(soon(get(&case.retry, &client(), &[&missing, &busy])).await.unwrap_err().len(), 2);
            case.assert_stopped_at_once(StopReason::HintTooLong);
            assert!(soon(get(&case.retry, &client(), &[&missing])).await.is_err());
            case.assert_stopped_at_once(StopReason::Permanent);
        }
    }

    #[apply(socket_test!)]
    async fn mirrors_that_always_cut_the_body_are_given_up_on() {
        for case in cases(ManualClock::new) {
            let (url, _) = serve(|nth| Plan { sends: 100 * nth, ..WELL }).await;
            assert!(soon(get(&case.retry, &client(), &[&url, &url])).await.is_err());
            case.assert_reached_its_limit();
        }
    }

    #[tokio::test(start_paused = true)]
    async fn so_are_silent_ones() {
        let (_listener, url) = silent().await;
        for case in cases(|| holdoff::TokioClock) {
            assert!(soon(get(&case.retry, &client(), &[&url, &url])).await.is_err());
            case.assert_timed_out();
        }
    }
}

recipe! {
    http_rules, "http_rules",

    #[test]
    fn it_ends_at_its_limit_and_never_resends_a_post() {
        let down = |_: &_| Ok(Response::builder().status(503).body(()).unwrap());
        for case in cases(holdoff::ManualClock::new) {
            assert!(send_with_retries(&case.retry, &Request::new(()), down).is_ok());
            case.assert_reached_its_limit();
            assert!(send_with_retries(&case.retry, &Request::post("/").body(()).unwrap(), down).is_ok());
            case.assert_stopped_at_once(holdoff::StopReason::CannotResend);
        }
    }
}

recipe! {
    llm_client, "llm_client",

    use holdoff::ManualClock;

    /// Makes a call under the example's policy. Gives how many requests it took, and its waits.
    async fn call(status: u16, hint: &'static str, error: Value) -> (u32, Vec<Duration>) {
        let body: &str = json!({ "error": error }).to_string().leak();
        let ((url, requests), clock) = (answering(status, hint, body).await, ManualClock::new());
        let client = llm_client(Retry::new(POLICY, clock.clone())).unwrap();
        let response = client.post(url).body("Hello").send().await.unwrap();
        assert_eq!((response.status().as_u16(), response.text().await.unwrap()), (status, body.into()));
        (requests.load(Relaxed), clock.schedule())
    }

    fn gemini_quota(id: &str) -> Value {
        json!({ "code": 429, "details": [{ "violations": [{ "quotaId": id }] }, { "retryDelay": "41s" }] })
    }

    #[apply(socket_test!)]
    async fn a_call_that_can_never_succeed_takes_one_request() {
        for error in [
            json!({ "type": "insufficient_quota" }),
            json!({ "type": "tokens", "code": "rate_limit_exceeded", "message": "Request too large for a model" }),
            json!({ "type": "rate_limit_error", "details": { "error_code": "enforced_spend_limit_reached" } }),
            gemini_quota("GenerateRequestsPerDayPerProjectPerModel-FreeTier"),
        ] {
            assert_eq!(call(429, "1", error).await, (1, vec![]));
        }
        assert_eq!(call(400, "", json!({})).await.0, 1);
    }

    #[apply(socket_test!)]
    async fn what_the_sdks_retry_gets_three_attempts_and_keeps_to_a_hint() {
        for status in [408, 409, 429, 500, 501, 503, 529] {
            let (requests, waits) = call(status, "20", json!({ "type": "unheard_of" })).await;
            assert!(requests == 3 && waits.iter().all(|wait| wait.as_secs() >= 20), "{status}: {waits:?}");
        }
    }

    #[apply(socket_test!)]
    async fn a_wait_in_the_body_is_a_hint() {
        let error = gemini_quota("GenerateRequestsPerMinutePerProjectPerModel-FreeTier");
        let in_array = json!([{ "error": error }]).to_string();
        assert_eq!(judge(in_array.as_bytes()), Some(Verdict::RetryAfter(Duration::from_secs(41))));
        let (requests, waits) = call(429, "", error).await;
        assert!(requests == 3 && waits.iter().all(|wait| wait.as_secs() >= 41), "{waits:?}");
    }

    #[apply(socket_test!)]
    async fn one_models_quota_does_not_delay_a_call_to_another() {
        let ((url, requests), clock) = (answering(429, "50", "").await, ManualClock::new());
        let client = llm_client(Retry::new(POLICY.max_attempts(1), clock.clone())).unwrap();
        for model in ["large", "small"] {
            client.post(format!("{url}{model}")).send().await.unwrap();
        }
        assert_eq!((requests.load(Relaxed), clock.schedule()), (2, vec![]));
    }

    #[test]
    fn a_wait_that_makes_no_sense_is_no_hint() {
        for delay in ["-1s", "1e999s", "NaNs", "41", ""] {
            let body = json!({ "error": { "details": [{ "retryDelay": delay }] } });
            assert_eq!(judge(body.to_string().as_bytes()), None, "{delay}");
        }
    }
}
