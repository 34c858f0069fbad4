//! Sending an HTTP request whose body cannot be cloned.

use core::fmt::Debug;
use core::task::{Context, Poll};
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
use crate::adapters::http_client::origins::{Origin, Origins};
use crate::adapters::http_client::response_body::{LONGEST_KEPT, ResponseBody};
use crate::adapters::http_client::{classify_reply, is_server_fault};
use crate::controller::budget::Budget;
use crate::controller::verdict::{StopReason, Verdict};
use crate::policy::Policy;

/// Says of a gRPC method's path whether it is safe to call twice.
pub(super) type MethodRule = Arc<dyn Fn(&str) -> bool + Send + Sync>;

#[derive(Clone)]
pub(super) struct HttpRules {
    pub(super) grpc: Option<MethodRule>,
    pub(super) assume_idempotent: bool,
    pub(super) replay_limit: usize,
    pub(super) origins: Origins,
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
}

impl<S: Service<Request<RequestBody<B>>> + Clone, B: Body> HttpExchange<S, B> {
    /// The first attempt goes to `ready`, which holds whatever its `poll_ready` reserved.
    pub(super) fn start(
        ready: &mut S,
        request: Request<B>,
        rules: &HttpRules,
        time_limit: Option<Duration>,
    ) -> (Self, S::Future) {
        let (head, body) = request.into_parts();
        let head = Request::from_parts(head, ());
        let limit = rules.may_resend(&head).then_some(rules.replay_limit);
        let (body, first) = Recording::start(body, limit);
        let attempt = ready.call(head.clone().map(|()| first));
        let is_grpc = rules.grpc.is_some();
        (Self { service: ready.clone(), head, body, is_grpc, time_limit }, attempt)
    }
}

impl<S, B, R> Exchange for HttpExchange<S, B>
where
    S: Service<Request<RequestBody<B>>, Response = Response<R>, Error: Debug>,
    B: Body,
    R: Body,
{
    type Own = HttpRules;
    type Request = Request<()>;
    type Response = Response<()>;
    type Reply = Reply<R>;
    type Output = Response<ResponseBody<R>>;
    type Error = S::Error;
    type Attempt = S::Future;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.service.poll_ready(cx)
    }

    fn can_resend(&self) -> bool {
        self.body.can_replay()
    }

    fn reserve_resend(&mut self) -> bool {
        self.body.reserve()
    }

    fn resend(&mut self, _: &HttpRules, time_left: Option<Duration>) -> S::Future {
        let mut request = self.head.clone().map(|()| self.body.replay());
        let timeout = if self.is_grpc { grpc::timeout(request.headers()) } else { None };
        if let (Some(timeout), Some(limit), Some(left)) = (timeout, self.time_limit, time_left) {
            let passed = limit.saturating_sub(left);
            grpc::set_timeout(request.headers_mut(), timeout.saturating_sub(passed));
        }
        self.service.call(request)
    }

    fn receive(&mut self, answer: Result<Response<R>, S::Error>) -> Result<Reply<R>, S::Error> {
        let (head, body) = answer?.into_parts();
        Ok(Reply { head: Response::from_parts(head, ()), body: ResponseBody::new(body) })
    }

    /// A gRPC stream that fails before its first message may send its headers first. A caller who
    /// is still sending is not kept waiting for that.
    fn poll_status(&mut self, reply: &mut Reply<R>, cx: &mut Context<'_>) -> Poll<()> {
        let may_follow = self.is_grpc
            && reply.head.status().is_success()
            && grpc::code(reply.head.headers()).is_none()
            && self.body.can_replay()
            && self.body.is_complete();
        if may_follow { reply.body.poll_read_ahead(0, cx).map(drop) } else { Poll::Ready(()) }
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

    fn origin_budget(&self, rules: &HttpRules, is_success: bool) -> Option<Arc<Budget>> {
        let uri = self.head.uri();
        let origin =
            || Origin(uri.scheme_str().unwrap_or(""), uri.host().unwrap_or(""), uri.port_u16());
        rules.origins.budget(origin, is_success)
    }

    fn poll_detach(&mut self, reply: &mut Reply<R>, cx: &mut Context<'_>) -> Poll<bool> {
        reply.body.poll_read_ahead(LONGEST_KEPT, cx)
    }

    fn conclude(mut reply: Reply<R>, attempts: u32, gave_up: Option<StopReason>) -> Self::Output {
        reply.head.extensions_mut().insert(RetryReport { attempts, gave_up });
        reply.head.map(|()| reply.body)
    }
}
