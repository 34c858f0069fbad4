//! Recipes for HTTP clients, against loopback servers. The waits are on a `ManualClock`.

recipe! {
    blocking, "Retry a blocking HTTP client",

    #[tokio::test(flavor = "multi_thread")]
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
}

recipe! {
    plain_reqwest, "Plain reqwest",

    #[tokio::test]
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

    use holdoff::{ManualClock, StopReason};

    /// Gives how many requests the call took.
    async fn call(case: &Case<ManualClock>, status: u16, body: &'static str) -> u32 {
        let ((url, requests), client) = (answering(status, "", body).await, llm_client(case.retry.clone()).unwrap());
        let response = client.post(url).body("Hello").send().await.unwrap();
        assert_eq!((response.status().as_u16(), response.text().await.unwrap()), (status, body.into()));
        requests.load(Relaxed)
    }

    #[tokio::test]
    async fn an_empty_account_takes_one_request_and_an_overloaded_server_is_retried() {
        for case in cases(ManualClock::new) {
            assert_eq!(call(&case, 429, r#"{"error": {"type": "insufficient_quota"}}"#).await, 1);
            case.assert_stopped_at_once(StopReason::Permanent);
            call(&case, 529, r#"{"type": "error", "error": {"type": "overloaded_error"}}"#).await;
            case.assert_reached_its_limit();
        }
    }

    #[tokio::test]
    async fn a_wait_in_the_body_is_a_hint() {
        for case in cases(ManualClock::new) {
            let requests = call(&case, 429, r#"[{"error": {"details": [{}, {"retryDelay": "41s"}]}}]"#).await;
            match case.retry.policy().elapsed_limit() {
                Some(_) => case.assert_stopped_at_once(StopReason::HintTooLong),
                None => assert!(requests == 4 && case.ending().1.as_secs() >= 3 * 41),
            }
        }
    }

    #[test]
    fn a_wait_that_makes_no_sense_is_no_hint() {
        for delay in ["-1s", "1e999s", "NaNs", "41", ""] {
            let body = json!({ "error": { "details": [{ "retryDelay": delay }] } });
            assert_eq!(judge(body.to_string().as_bytes()), None, "{delay}");
        }
    }
}
