//! tower-http's layers above the HTTP layer and below it.

#[macro_use(apply)]
extern crate macro_rules_attribute;

#[macro_use]
#[path = "../../support/socket_test.rs"]
mod socket_test;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use axum::body::Body;
use axum::response::{IntoResponse, Redirect};
use axum::routing::get;
use holdoff::tower::HttpRetryLayer;
use holdoff::{ManualClock, Policy, Retry};
use http::{Request, StatusCode};
use http_body_util::BodyExt;
use tower::{ServiceBuilder, ServiceExt};
use tower_http::decompression::DecompressionLayer;
use tower_http::follow_redirect::FollowRedirectLayer;
use tower_http::limit::RequestBodyLimitLayer;
use tower_http::trace::TraceLayer;

/// Redirects to a page that fails once.
fn router() -> axum::Router {
    let calls = Arc::new(AtomicU32::new(0));
    let page = async move || match calls.fetch_add(1, Relaxed) {
        0 => StatusCode::SERVICE_UNAVAILABLE.into_response(),
        _ => "page".into_response(),
    };
    let moved = async || Redirect::temporary("http://host/page");
    axum::Router::new().route("/", get(moved)).route("/page", get(page))
}

#[apply(socket_test!)]
async fn they_fit_on_either_side() {
    let retry = || Retry::new(Policy::DEFAULT, ManualClock::new());
    let request = || Request::get("http://host/").body(Body::empty()).unwrap();
    let theirs = ServiceBuilder::new()
        .layer(TraceLayer::new_for_http())
        .layer(FollowRedirectLayer::new())
        .layer(DecompressionLayer::new())
        .layer(RequestBodyLimitLayer::new(1024));

    let above = theirs.clone().layer(HttpRetryLayer::new(retry())).service(router());
    let below =
        ServiceBuilder::new().layer(HttpRetryLayer::new(retry())).service(theirs.service(router()));
    assert_eq!(above.oneshot(request()).await.unwrap().collect().await.unwrap().to_bytes(), "page");
    assert_eq!(below.oneshot(request()).await.unwrap().collect().await.unwrap().to_bytes(), "page");
}
