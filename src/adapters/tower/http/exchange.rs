//! Sending an HTTP request whose body cannot be cloned.

use core::fmt::Debug;
use core::future::poll_fn;
use core::time::Duration;
use std::sync::Arc;

use http::{HeaderMap, Request, Response};
use http_body::Body;
use tower_service::Service;

use super::grpc;
use super::replay::{Recording, RequestBody};
use crate::adapters::exchange::Exchange;
use crate::adapters::http::{Idempotent, RetryReport, has_idempotency_key, may_resend};
use crate::adapters::http_client::errors::is_lasting;
use crate::adapters::http_client::response_body::{LONGEST_KEPT, ResponseBody};
use crate::adapters::http_client::{classify_reply, is_server_fault};
use crate::controller::verdict::Verdict;
use crate::policy::Policy;

/// Says of a gRPC method's path whether it is safe to call twice.
pub(super) type MethodRule = Arc<dyn Fn(&str) -> bool + Send + Sync>;

#[derive(Clone)]
pub(super) struct HttpRules {
    pub(super) grpc: Option<MethodRule>,
    pub(super) assume_idempotent: bool,
    pub(super) replay_limit: usize,
}

impl HttpRules {
    fn may_resend(&self, head: &Request<()>) -> bool {
        self.assume_idempotent
            || match &self.grpc {
                Some(is_safe) => {
                    is_safe(head.uri().path()) || head.extensions().get::<Idempotent>().is_some()
                }
                None => may_resend(head.method(), head.headers(), head.extensions()),
            }
    }

    /// The policy for this request, if it is not `usual`. A gRPC deadline covers every attempt.
    pub(super) fn policy_for<B>(&self, request: &Request<B>, usual: Policy) -> Option<Policy> {
        let own = request.extensions().get::<Policy>().copied();
        let deadline = self.grpc.as_ref().and_then(|_| grpc::timeout(request.headers()));
        deadline.map(|deadline| own.unwrap_or(usual).within(deadline)).or(own)
    }
}

pub(super) struct HttpExchange<S, B> {
    service: S,
    head: Request<()>,
    body: Recording<B>,
    is_grpc: bool,
    /// The call's `max_elapsed`, from which the time that is left tells how much has passed.
    time_limit: Option<Duration>,
}

/// The head is apart, so that the caller's closures need not name the body's type.
pub(super) struct Reply<B: Body> {
    head: Response<()>,
    body: ResponseBody<B>,
}

impl<B: Body> Reply<B> {
    fn grpc_metadata(&self) -> &HeaderMap {
        self.body.only_trailers().unwrap_or(self.head.headers())
    }

    pub(super) fn into_response(mut self, report: RetryReport) -> Response<ResponseBody<B>> {
        self.head.extensions_mut().insert(report);
        self.head.map(|()| self.body)
    }
}

impl<S, B: Body> HttpExchange<S, B> {
    pub(super) fn new(
        service: S,
        request: Request<B>,
        rules: &HttpRules,
        time_limit: Option<Duration>,
    ) -> Self {
        let (head, body) = request.into_parts();
        let head = Request::from_parts(head, ());
        let body = Recording::new(body, rules.may_resend(&head).then_some(rules.replay_limit));
        Self { service, head, body, is_grpc: rules.grpc.is_some(), time_limit }
    }
}

impl<S, B, R> Exchange for HttpExchange<S, B>
where
    S: Service<Request<RequestBody<B>>, Response = Response<R>, Error: Debug>,
    B: Body,
    R: Body,
{
    type Request = Request<()>;
    type Response = Response<()>;
    type Reply = Reply<R>;
    type Error = S::Error;

    async fn ready(&mut self) -> Result<(), S::Error> {
        poll_fn(|cx| self.service.poll_ready(cx)).await
    }

    fn can_resend(&self) -> bool {
        self.body.can_replay()
    }

    fn reserve_resend(&mut self) -> bool {
        self.body.reserve()
    }

    async fn send(&mut self, time_left: Option<Duration>) -> Result<Reply<R>, S::Error> {
        let mut request = self.head.clone().map(|()| self.body.next_body());
        let timeout = if self.is_grpc { grpc::timeout(request.headers()) } else { None };
        if let (Some(timeout), Some(limit), Some(left)) = (timeout, self.time_limit, time_left) {
            let passed = limit.saturating_sub(left);
            grpc::set_timeout(request.headers_mut(), timeout.saturating_sub(passed));
        }
        let (head, body) = self.service.call(request).await?.into_parts();
        Ok(Reply { head: Response::from_parts(head, ()), body: ResponseBody::new(body) })
    }

    /// A gRPC stream that fails before its first message may send its headers first. A caller who
    /// is still sending is not kept waiting for that.
    async fn read_status(&mut self, reply: &mut Reply<R>) {
        let may_follow = self.is_grpc
            && reply.head.status().is_success()
            && grpc::code(reply.head.headers()).is_none()
            && self.body.can_replay()
            && self.body.is_complete();
        if may_follow {
            poll_fn(|cx| reply.body.poll_read_ahead(0, cx)).await;
        }
    }

    fn request(&self) -> &Request<()> {
        &self.head
    }

    fn response(reply: &Reply<R>) -> &Response<()> {
        &reply.head
    }

    fn verdict(&self, outcome: Result<&Reply<R>, &S::Error>, is_resend: bool) -> Verdict {
        match outcome {
            Err(error) => Verdict::retry_if(!is_lasting(error)),
            Ok(Reply { head, .. }) if !self.is_grpc => {
                let repeats_key = || is_resend && has_idempotency_key(self.head.headers());
                classify_reply(repeats_key, head.status(), head.headers())
            }
            Ok(reply) if reply.body.failed_at_once() => Verdict::Retry,
            Ok(reply) => grpc::classify(reply.head.status(), reply.grpc_metadata()),
        }
    }

    fn is_server_fault(&self, reply: &Reply<R>) -> bool {
        is_server_fault(reply.head.status())
            || self.is_grpc && grpc::is_server_fault(reply.grpc_metadata())
    }

    fn is_throttled(&self, reply: &Reply<R>) -> bool {
        reply.head.status() == 429
    }

    async fn detach(reply: &mut Reply<R>) -> bool {
        poll_fn(|cx| reply.body.poll_read_ahead(LONGEST_KEPT, cx)).await
    }
}
