//! An attempt's timeout and a slow upload, in both adapters, on tokio's paused time.

use std::time::Duration;

use futures_util::stream;
use holdoff::{Policy, Retry, TokioClock};
use http_body_util::BodyExt;
use reqwest::Body;
use tokio::time::{Instant, sleep};

use crate::support::both_adapters::{
    ADAPTERS, Adapter, MODEL_URL, Options, handler, request, respond,
};

const SECOND: Duration = Duration::from_secs(1);
const MEBIBYTE: usize = 1 << 20;

/// Uploads with a timeout of 10 seconds to a server that reads a mebibyte a second, and stalls after
/// `reads` of them. Says whether that succeeded, and after how many whole seconds it ended.
async fn upload(adapter: Adapter, policy: Policy, body: Body, reads: usize) -> (bool, u64) {
    let model = handler(move |request| async move {
        let (mut body, mut read) = (request.into_body(), 0);
        while let Some(frame) = body.frame().await {
            let length = frame?.into_data().unwrap().len();
            read += length;
            if read > reads * MEBIBYTE {
                std::future::pending::<()>().await;
            }
            sleep(SECOND.mul_f64(length as f64 / MEBIBYTE as f64)).await;
        }
        respond(200, &[])
    });
    let options = Options { timeout: Some(SECOND * 10), ..Options::default() };
    let (client, start) =
        (adapter.client(Retry::new(policy, TokioClock), options, Some(model)), Instant::now());
    (client(request("POST", MODEL_URL, body)).await.is_ok(), start.elapsed().as_secs())
}

fn streamed(mebibytes: usize) -> Body {
    Body::wrap_stream(stream::iter([Ok::<_, std::io::Error>(vec![0; mebibytes * MEBIBYTE])]))
}

#[tokio::test(start_paused = true)]
async fn an_upload_that_advances_is_cut_only_by_the_deadline() {
    for adapter in ADAPTERS {
        for body in [streamed(13), vec![0; 13 * MEBIBYTE].into()] {
            assert_eq!(upload(adapter, Policy::DEFAULT, body, 13).await, (true, 13), "{adapter:?}");
        }
        let hurried = Policy::DEFAULT.max_elapsed(SECOND * 12);
        assert_eq!(upload(adapter, hurried, streamed(13), 13).await, (false, 12));
    }
}

#[tokio::test(start_paused = true)]
async fn an_upload_that_stalls_times_out() {
    // Each mebibyte that the client has taken adds 8 seconds, up to 80.
    for (adapter, in_memory) in [(Adapter::Middleware, 10 + 16), (Adapter::Layer, 1 + 10 + 8)] {
        assert_eq!(upload(adapter, Policy::DEFAULT, streamed(13), 5).await, (false, 5 + 10 + 40));
        assert_eq!(upload(adapter, Policy::DEFAULT, streamed(13), 12).await, (false, 12 + 10 + 80));
        assert_eq!(
            upload(adapter, Policy::DEFAULT, vec![0; 2 * MEBIBYTE].into(), 1).await,
            (false, in_memory)
        );
        assert_eq!(upload(adapter, Policy::DEFAULT, "small".into(), 0).await, (false, 10));
    }
}

#[tokio::test(start_paused = true)]
async fn an_upload_that_the_sockets_buffers_took_at_once_has_time_to_arrive() {
    for adapter in ADAPTERS {
        for body in [streamed(3), vec![0; 3 * MEBIBYTE].into()] {
            let model = handler(|request| async {
                let length = request.into_body().collect().await?.to_bytes().len();
                sleep(SECOND * length as u32 / 200_000).await;
                respond(200, &[])
            });
            let options = Options { timeout: Some(SECOND * 10), ..Options::default() };
            let client =
                adapter.client(Retry::new(Policy::DEFAULT, TokioClock), options, Some(model));
            assert!(client(request("POST", MODEL_URL, body)).await.is_ok(), "{adapter:?}");
        }
    }
}

/// The manual tells users to leave `read_timeout` out for long uploads.
#[apply(socket_test!)]
async fn reqwests_read_timeout_cuts_an_upload_that_advances() {
    let drain = async |body: axum::body::Body| drop(body.collect().await);
    let url = crate::support::servers::serve(axum::Router::new().fallback(drain)).await;
    let endless = stream::unfold((), async |()| {
        sleep(Duration::from_millis(1)).await;
        Some((std::io::Result::Ok("row"), ()))
    });
    let client = reqwest::Client::builder().no_proxy().read_timeout(Duration::from_millis(100));
    let sent = client.build().unwrap().put(url).body(Body::wrap_stream(endless)).send();
    let ended = tokio::time::timeout(Duration::from_secs(60), sent).await;
    assert!(ended.unwrap().unwrap_err().is_timeout());
}
