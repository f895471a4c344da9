//! Does for one model call what the client says: waits, sends, sends again, and answers the caller.

use std::sync::Arc;

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, CONTENT_LENGTH};
use http::request::Parts;
use http::{HeaderName, Method};
use throttlelab_core::client::{AttemptDeadlines, EndReason, RequestInfo, Step};
use throttlelab_core::policy::FailureKind;
use throttlelab_core::units::Time;
use throttlelab_core::wire::Outcome;

use crate::attempt::{Reply, Sent};
use crate::call::renamed;
use crate::counts::Ending;
use crate::directory::{Deployment, Pool};
use crate::pass_through::target;
use crate::refusal;
use crate::relay::Relay;
use crate::request::Request;
use crate::resource::{pass_on, remove_hop_by_hop};
use crate::stored_state::{Stored, may_be_elsewhere};
use crate::terms::Terms;

const ATTEMPTS: HeaderName = HeaderName::from_static("x-throttlelab-attempts");

pub struct Exchange {
    pub request: Request,
    pub head: Parts,
    pub body: Bytes,
    /// The deployment's name as the caller gave it.
    pub name: String,
    pub terms: Terms,
}

enum Answer {
    Whole(Response),
    /// The attempt is still under way.
    Begun(Reply, AttemptDeadlines),
}

impl Exchange {
    pub async fn run(mut self) -> Response {
        remove_hop_by_hop(&mut self.head.headers);
        // Replies are read for refusals and usage, so they must not be compressed.
        self.head.headers.remove(ACCEPT_ENCODING);
        self.head.headers.remove(CONTENT_LENGTH);
        let answer = self.ask_each(self.pools()).await;
        let attempts = self.request.attempts;
        let mut response = match answer {
            Answer::Whole(response) => response,
            Answer::Begun(mut reply, deadlines) => {
                let (held, rest) =
                    (std::mem::take(&mut reply.held), reply.rest.take().unwrap_or_default());
                pass_on(reply.head, Body::new(Relay::new(self.request, held, rest, deadlines)))
            }
        };
        response.headers_mut().insert(ATTEMPTS, attempts.into());
        response
    }

    /// Goes on while a resource may lack what the call names. One that was throttled did not say
    /// whether it has it, so its refusal stands before another's "not found".
    async fn ask_each(&mut self, (first, others): (Arc<Pool>, Vec<Arc<Pool>>)) -> Answer {
        let (mut answer, mut refused) = (self.ask(&first).await, None);
        for next in others {
            match answer {
                Answer::Whole(ref response) if may_be_elsewhere(response.status()) => {}
                Answer::Whole(response) if response.status() == 429 => {
                    refused = Some((response, self.request.ending))
                }
                _ => return answer,
            }
            answer = self.ask(&next).await;
        }
        match (answer, refused) {
            (Answer::Whole(response), Some((refusal, ending)))
                if may_be_elsewhere(response.status()) =>
            {
                self.request.ending = ending;
                Answer::Whole(refusal)
            }
            (answer, _) => answer,
        }
    }

    /// The pool to ask, and those to ask if it does not have what the call names.
    fn pools(&self) -> (Arc<Pool>, Vec<Arc<Pool>>) {
        let Request { proxy, destination, .. } = &self.request;
        let stored = (!destination.by_resource.is_empty())
            .then(|| Stored::named_in_body(&self.body))
            .flatten();
        let Some(stored) = stored else { return (destination.pool.clone(), Vec::new()) };
        let home = proxy.response_homes.find(proxy.now(), stored);
        let has_it =
            |pool: &&Arc<Pool>| proxy.directory.place_of(&pool.members[0].resource) == home;
        match destination.by_resource.iter().find(has_it) {
            Some(pool) => (pool.clone(), Vec::new()),
            None => {
                // Those with room go first, so that the deadline is not spent in the wrong queue.
                let mut pools = destination.by_resource.clone();
                pools.sort_by_cached_key(|pool| {
                    let info = self.as_client_sees_it(pool);
                    pool.shaper.with(|clients, now| {
                        clients.room_at(now, &info).unwrap_or(Time::NEVER) - now
                    })
                });
                (pools.remove(0), pools)
            }
        }
    }

    fn as_client_sees_it(&self, pool: &Pool) -> RequestInfo {
        let Request { arrival, call, destination, .. } = &self.request;
        let mut deadline = *arrival + self.terms.deadline;
        // The client leaves time for a whole reply, and the SDK waits only for a stream's start.
        if self.terms.is_sdk_timeout && call.stream {
            let streaming = destination.home.seen.lock().streaming_time;
            deadline += streaming.min(pool.shaper.with(|clients, _| clients.reply_time(0, 0)));
        }
        RequestInfo {
            group: 0,
            client: 0,
            arrival: *arrival,
            deadline,
            priority: self.terms.priority,
            estimate: call.estimate(),
        }
    }

    async fn ask(&mut self, pool: &Pool) -> Answer {
        let info = self.as_client_sees_it(pool);
        // The client bounds its queue. Those that wait to be retried are outside it.
        let waiting = self.request.destination.home.seen.lock().counts.queued;
        if waiting > self.request.proxy.most_queued.saturating_mul(2).saturating_add(1) {
            return self.conclude(pool, &info, EndReason::QueueFull, None, None);
        }
        self.request.turn = Some(pool.shaper.join(info));
        let mut last = None;
        while let Some(turn) = &self.request.turn
            && let Some(step) = turn.next_step().await
        {
            let (to, deadlines) = match step {
                Step::Send { deployment, deadlines, .. } => (&pool.members[deployment], deadlines),
                Step::End { reason, retry_at, .. } => {
                    return self.conclude(pool, &info, reason, retry_at, last);
                }
            };
            last = match self.send(to, deadlines).await {
                Sent::Begun(reply) => return Answer::Begun(reply, deadlines),
                Sent::Ended(outcome, response) => Some((outcome, response)),
            };
        }
        self.request.ending = Ending::Shed;
        Answer::Whole(refusal::stopping())
    }

    async fn send(&mut self, to: &Arc<Deployment>, deadlines: AttemptDeadlines) -> Sent {
        let (target, headers) = (target(&self.head), self.head.headers.clone());
        let request = if to.remote_name.eq_ignore_ascii_case(&self.name) {
            to.resource.request(Method::POST, target, headers, self.body.clone().into())
        } else {
            let (target, body) = renamed(target, &self.body, &to.remote_name);
            to.resource.request(Method::POST, &target, headers, body.into())
        };
        let (proxy, call) = (self.request.proxy.clone(), self.request.call);
        let attempt = self.request.begin_attempt(to.clone());
        let sent = attempt.send(&proxy, request, &call, deadlines).await;
        if let Sent::Ended(outcome, _) = sent {
            self.request.end_attempt(outcome);
            if outcome.status() == Some(401)
                && to.resource.credential.is_none()
                && !proxy.only_watches
            {
                proxy.refused_keys.add(proxy.now(), &self.head.headers);
            }
        }
        sent
    }

    /// `last` is the last attempt, if there was one.
    fn conclude(
        &mut self,
        pool: &Pool,
        info: &RequestInfo,
        reason: EndReason,
        retry_at: Option<Time>,
        last: Option<(Outcome, Response)>,
    ) -> Answer {
        let wait = || {
            pool.shaper.with(|clients, now| {
                clients.room_at(now, info).map(|at| at.max(retry_at.unwrap_or(now)) - now)
            })
        };
        let has_verdict =
            matches!(reason, EndReason::Succeeded | EndReason::Failed | EndReason::Oversized);
        let Some((outcome, mut response)) = last.filter(|_| has_verdict) else {
            self.request.ending = Ending::Shed;
            return Answer::Whole(refusal::shed(reason, wait()));
        };
        self.request.ending = Ending::after(outcome);

        let sdk_would_retry = matches!(
            FailureKind::of(outcome),
            Some(FailureKind::Throttled | FailureKind::ServerError | FailureKind::NoReply)
        ) || response.status().is_server_error();
        if sdk_would_retry && !self.request.proxy.only_watches {
            let is_worth_waiting = outcome.cause().is_some() && reason == EndReason::Failed;
            let wait =
                is_worth_waiting.then(wait).flatten().map(|wait| wait.max(refusal::SHORTEST_HINT));
            refusal::forbid_retries(&mut response, wait);
        }
        Answer::Whole(response)
    }
}
