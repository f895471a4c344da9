use serde_json::{Value, json};
use throttlelab_core::client::{
    Bounds, ChargeEstimate, ClientGroup, Clients, EndReason, RequestInfo, RequestKey, Response,
    Step,
};
use throttlelab_core::policy::Policy;
use throttlelab_core::routing::Member;
use throttlelab_core::units::Time;
use throttlelab_core::wire::{Allowance, Cause, Outcome, RateHeaders, Usage};

use crate::{ms, read, s};

const REFUSED: Outcome = Outcome::Throttled(Cause::Tokens);

/// One client of `deployments` in order of priority, with a policy as a scenario writes it.
struct Harness(Clients);

impl Harness {
    fn new(policy: Value) -> Self {
        Self::with(policy, 1, Bounds::default())
    }

    fn with(policy: Value, deployments: usize, bounds: Bounds) -> Self {
        let part = |name: &str| policy[name].clone();
        let (retry, queue): (Option<_>, Option<_>) = (read(part("retry")), read(part("queue")));
        let policy = Policy::new(
            read(part("preset")),
            retry.as_ref(),
            queue.unwrap_or_default(),
            read(part("route")),
        );
        let member = |deployment| Member { deployment, priority: deployment as u64, weight: 1 };
        let group = ClientGroup { pool: (0..deployments).map(member).collect(), clients: 1 };
        Self(Clients::new(policy.unwrap(), [group], bounds, 1))
    }

    fn arrive_as(&mut self, now: Time, tokens: u64, priority: u64) -> RequestKey {
        let estimate = ChargeEstimate::new(tokens, None, 1);
        let info = RequestInfo {
            arrival: now,
            deadline: now + s(300),
            priority,
            estimate,
            ..Default::default()
        };
        self.0.arrive(now, info)
    }

    fn arrive(&mut self, now: Time, tokens: u64) -> RequestKey {
        self.arrive_as(now, tokens, 1)
    }

    /// Arrives, and is sent at once.
    #[track_caller]
    fn send(&mut self, now: Time, tokens: u64) -> RequestKey {
        let key = self.arrive(now, tokens);
        assert_eq!(self.sent(), [key]);
        key
    }

    fn end(&mut self, now: Time, key: RequestKey, outcome: Outcome, headers: RateHeaders) {
        self.0.on_end(
            now,
            key,
            &Response { outcome, headers: &headers, usage: Default::default() },
        );
    }

    fn steps(&mut self) -> Vec<Step> {
        std::iter::from_fn(|| self.0.poll()).collect()
    }

    #[track_caller]
    fn sent(&mut self) -> Vec<RequestKey> {
        let key = |step| match step {
            Step::Send { key, .. } => key,
            Step::End { .. } => panic!("{step:?}"),
        };
        self.steps().into_iter().map(key).collect()
    }

    /// The only step, which must end `key`.
    #[track_caller]
    fn ending(&mut self, key: RequestKey) -> (EndReason, Option<Time>) {
        match self.steps()[..] {
            [Step::End { key: ended, reason, retry_at, .. }] if ended == key => (reason, retry_at),
            ref steps => panic!("{steps:?}"),
        }
    }

    fn run_until(&mut self, until: Time) {
        while self.0.next_wake() <= until {
            self.0.wake(self.0.next_wake());
        }
    }
}

fn hint(wait: Time) -> RateHeaders {
    RateHeaders { retry_after_ms: Some(wait), ..Default::default() }
}

/// Of a sliding window of 1,000 tokens.
fn left(tokens: i64) -> RateHeaders {
    let tokens = Allowance { limit: Some(1000), remaining: Some(tokens), ..Default::default() };
    RateHeaders { tokens, ..Default::default() }
}

fn retrying() -> Harness {
    Harness::new(json!({ "retry": { "retries": 1, "on": ["throttled", "stream"] } }))
}

#[test]
fn an_early_wake_does_nothing_and_a_late_one_fires() {
    let mut client = retrying();
    let key = client.send(s(0), 1);
    client.end(s(1), key, REFUSED, hint(s(5)));
    client.0.wake(ms(5999));
    assert_eq!((client.steps(), client.0.next_wake()), (vec![], s(6)));
    client.0.wake(s(7));
    assert_eq!(client.sent(), [key]);
}

#[test]
fn the_timer_of_a_cancelled_retry_does_not_hit_the_next_request_in_its_slot() {
    let mut client = retrying();
    let gone = client.send(s(0), 1);
    client.end(s(0), gone, REFUSED, hint(s(5)));
    client.0.cancel(s(1), gone);
    assert_eq!(client.ending(gone), (EndReason::Cancelled, None));

    let next = client.send(s(2), 1);
    assert_eq!(next.slot(), gone.slot());
    client.end(s(2), next, REFUSED, hint(s(10)));
    client.run_until(s(11));
    assert_eq!(client.steps(), []);
    client.run_until(s(12));
    assert_eq!(client.sent(), [next]);
}

#[test]
fn the_key_of_an_ended_request_is_ignored() {
    let mut client = retrying();
    let gone = client.send(s(0), 1);
    client.0.cancel(s(0), gone);
    client.ending(gone);
    let next = client.send(s(1), 1);
    client.0.cancel(s(1), gone);
    client.0.commit(gone);
    client.end(s(1), gone, Outcome::Served, RateHeaders::default());
    assert_eq!((client.steps(), client.0.queue_wait(s(1), gone)), (vec![], None));
    assert!(client.0.open_requests().eq([next]));
}

#[test]
fn cancelling_frees_a_place_in_the_queue_and_in_flight() {
    let mut client = Harness::new(json!({ "queue": { "concurrency": 1, "max_wait": "10s" } }));
    let flying = client.send(s(0), 1);
    let [second, third] = [(); 2].map(|()| client.arrive(s(0), 1));
    client.0.cancel(s(3), second);
    let cancelled =
        Step::End { key: second, reason: EndReason::Cancelled, retry_at: None, queue_wait: s(3) };
    assert_eq!((client.steps(), client.0.queued()), (vec![cancelled], 1));

    client.0.cancel(s(4), flying);
    assert!(
        matches!(client.steps()[..], [Step::End { key: a, .. }, Step::Send { key: b, .. }] if (a, b) == (flying, third))
    );
    client.run_until(s(60));
    assert_eq!((client.steps(), client.0.queued()), (vec![], 0));
}

#[test]
fn a_streams_headers_hold_the_next_request_before_the_stream_ends() {
    for reads_early in [true, false] {
        let mut client = Harness::new(json!({ "queue": { "follow_headers": true } }));
        let stream = client.send(s(0), 900);
        if reads_early {
            client.0.on_headers(ms(100), stream, &left(100));
        }
        client.arrive(s(1), 500);
        assert_eq!(client.sent().is_empty(), reads_early);
    }
}

#[test]
fn headers_that_were_read_early_are_not_counted_again_at_the_end() {
    let mut client = Harness::new(json!({ "queue": { "follow_headers": true } }));
    let stream = client.send(s(0), 600);
    client.0.on_headers(ms(100), stream, &left(400));
    client.end(s(9), stream, Outcome::Served, left(400));
    client.ending(stream);
    client.send(s(9), 400);
    // The first 600 return after a minute, and 20 ms are added for clocks.
    client.arrive(s(9), 600);
    assert_eq!((client.steps(), client.0.next_wake()), (vec![], ms(60_020)));
}

#[test]
fn nothing_is_retried_or_rerouted_once_the_caller_has_seen_a_byte() {
    for (commits, deployments) in [(true, 1), (true, 2), (false, 1), (false, 2)] {
        let policy = json!({ "retry": { "on": ["stream"], "backoff": "immediate" }, "route": {} });
        let mut client = Harness::with(policy, deployments, Bounds::default());
        let key = client.send(s(0), 1);
        if commits {
            client.0.commit(key);
        }
        client.end(s(1), key, Outcome::ThrottledInStream(Cause::Tokens), RateHeaders::default());
        client.run_until(s(1));
        if commits {
            assert_eq!(client.ending(key), (EndReason::Failed, None));
        } else {
            assert_eq!(client.sent(), [key]);
        }
    }
}

#[test]
fn an_attempt_that_never_connected_is_not_charged_but_a_time_out_is() {
    let no_reply = [Outcome::TimedOut { status: None }, Outcome::Dropped, Outcome::Unreachable];
    let sends_next = no_reply.map(|outcome| {
        let mut client = Harness::new(json!({ "queue": { "follow_headers": true } }));
        let first = client.send(s(0), 100);
        client.end(s(1), first, Outcome::Served, left(900));
        client.ending(first);
        let lost = client.send(s(1), 800);
        client.end(s(2), lost, outcome, RateHeaders::default());
        client.ending(lost);
        client.arrive(s(2), 800);
        client.sent().len()
    });
    assert_eq!(sends_next, [0, 0, 1]);
}

#[test]
fn a_request_that_gives_up_passes_on_the_servers_hint() {
    let mut client = Harness::new(json!({}));
    let key = client.send(s(0), 1);
    client.end(s(1), key, REFUSED, hint(s(7)));
    assert_eq!(client.ending(key), (EndReason::Failed, Some(s(8))));
}

#[test]
fn a_shed_request_is_told_when_the_queue_next_moves() {
    let mut client =
        Harness::new(json!({ "queue": { "rpm": 6, "capacity": 1, "max_wait": "4s" } }));
    client.send(s(0), 1);
    let [waiting, extra] = [(); 2].map(|()| client.arrive(s(1), 1));
    assert_eq!(client.ending(extra), (EndReason::QueueFull, Some(s(10))));
    client.run_until(s(5));
    assert_eq!(client.ending(waiting), (EndReason::WaitedTooLong, Some(s(10))));
}

#[test]
fn an_oversized_request_is_never_told_to_come_back() {
    let mut client = Harness::new(json!({ "preset": "adaptive" }));
    let refused = client.send(s(0), 5000);
    client.end(s(1), refused, REFUSED, RateHeaders { retry_after: Some(s(60)), ..left(1000) });
    assert_eq!(client.ending(refused), (EndReason::Oversized, None));
    let unsent = client.arrive(s(2), 5000);
    assert_eq!(client.ending(unsent), (EndReason::Oversized, None));
}

#[test]
fn an_open_breaker_says_when_it_closes() {
    let breaker = json!({ "open_for": "30s" });
    for policy in [
        json!({ "route": { "breaker": breaker } }),
        json!({ "retry": { "retries": 0, "breaker": breaker } }),
    ] {
        let mut client = Harness::new(policy);
        let first = client.send(s(0), 1);
        client.end(s(1), first, Outcome::ServerError { status: 500 }, RateHeaders::default());
        client.ending(first);
        let second = client.arrive(s(2), 1);
        assert_eq!(client.ending(second), (EndReason::BreakerOpen, Some(s(31))));
    }
}

#[test]
fn a_spent_consumer_limit_says_when_it_has_room() {
    let mut client = Harness::new(json!({ "route": { "consumer_tpm": 600 } }));
    client.send(s(0), 700);
    // It is 100 over, and refills 10 a second.
    let key = client.arrive(s(0), 1);
    assert_eq!(client.ending(key), (EndReason::ConsumerLimit, Some(s(10) + Time::from_nanos(1))));
}

#[test]
fn the_bound_sheds_the_last_in_line_whatever_the_policy_allows() {
    let policy = json!({ "queue": { "concurrency": 1, "order": "priority", "capacity": 100 } });
    let mut client = Harness::with(policy, 1, Bounds { queued: 2, ..Bounds::default() });
    client.send(s(0), 1);
    let [_, least_urgent, _] = [2, 9, 1].map(|priority| client.arrive_as(s(0), 1, priority));
    assert_eq!((client.ending(least_urgent).0, client.0.queued()), (EndReason::QueueFull, 2));
}

/// Adaptive keeps room for a better priority, but only if it tracks that apart.
#[test]
fn priorities_past_the_bound_count_as_the_nearest() {
    let holds_the_worse = [2, 1].map(|priorities| {
        let bounds = Bounds { priorities, ..Bounds::default() };
        let mut client = Harness::with(json!({ "preset": "adaptive" }), 1, bounds);
        let urgent = client.send(s(0), 400);
        client.end(s(1), urgent, Outcome::Served, left(600));
        client.ending(urgent);
        client.arrive_as(s(1), 400, 2);
        client.sent().is_empty()
    });
    assert_eq!(holds_the_worse, [true, false]);
}

#[test]
fn one_refusal_without_headers_slows_the_client_for_a_moment_only() {
    let mut client = Harness::new(json!({ "preset": "adaptive" }));
    let served = client.send(s(0), 200);
    client.end(ms(500), served, Outcome::Served, RateHeaders::default());
    assert_eq!(client.ending(served).0, EndReason::Succeeded);
    let refused = client.send(s(1), 200);
    client.end(s(1), refused, Outcome::Throttled(Cause::Utilization), hint(s(1)));
    client.run_until(s(3));
    assert_eq!(client.sent(), [refused]);
    // By the guess of 200 tokens a minute, the last of these would wait for ten minutes.
    let more = [(); 10].map(|()| client.arrive(s(3), 200));
    client.run_until(s(4));
    assert_eq!(client.sent(), more);
}

#[test]
fn a_low_cap_lets_a_request_wait_where_the_usual_reply_would_be_late() {
    let mut client = Harness::new(json!({ "queue": { "rpm": 2, "shed_late": true } }));
    let long = client.send(s(0), 1);
    let usage = Usage { output_tokens: 950, ..Usage::default() };
    let headers = &RateHeaders::default();
    client.0.on_end(s(20), long, &Response { outcome: Outcome::Served, headers, usage });
    client.steps();
    // There is room at 30 s. A reply of 950 tokens takes 20 s, and one of 50 a tenth of that.
    let [short, uncapped] = [Some(50), None].map(|cap| {
        let estimate = ChargeEstimate::new(1, cap, 1);
        client.0.arrive(
            s(25),
            RequestInfo { arrival: s(25), deadline: s(35), estimate, ..Default::default() },
        )
    });
    client.run_until(s(25));
    assert_eq!(client.ending(uncapped).0, EndReason::WaitedTooLong);
    client.run_until(s(30));
    assert_eq!(client.sent(), [short]);
}
