//! Groups attempts into requests. An attempt is a retry when it repeats one that failed, and a
//! failover when it takes the same prompt to another deployment.

use std::collections::{HashMap, VecDeque};

use indexmap::IndexMap;
use throttlelab_core::units::Time;

use super::identity::{UsualCalls, request_key};
use super::links::Links;
use super::traffic::SeenAttempt;
use super::waits::{MOST_SANE_ATTEMPTS, Wait};

/// Sooner than this after a failure, a call with another id may as well be the program's next one.
const SHORTEST_PAUSE: Time = Time::from_millis(100);

/// A request's attempts at one deployment, in order. Never empty.
pub type Leg = Vec<SeenAttempt>;

pub struct Request {
    pub legs: Vec<Leg>,
    /// Others are so like it that a retry of it could have passed for one of them.
    pub has_twins: bool,
}

impl Request {
    pub fn attempts(&self) -> impl Iterator<Item = &SeenAttempt> {
        self.legs.iter().flatten()
    }

    pub fn first(&self) -> &SeenAttempt {
        &self.legs[0][0]
    }

    /// The one that was served, or else the latest.
    pub fn last(&self) -> &SeenAttempt {
        let lasts = self.legs.iter().filter_map(|leg| leg.last());
        lasts.max_by_key(|it| (it.answer.served, it.id)).unwrap_or(self.first())
    }
}

pub fn requests(attempts: &[SeenAttempt], usual: Option<&UsualCalls>) -> Vec<Request> {
    let mut alike: IndexMap<_, Vec<SeenAttempt>> = IndexMap::new();
    for &seen in attempts {
        let key =
            (request_key(&seen.identity, usual), seen.identity.target, seen.identity.settings);
        alike.entry(key).or_default().push(seen);
    }
    let mut legs = Vec::from_iter(alike.values().flat_map(|same| untangle(same, usual)));
    legs.sort_by_key(|it| it.first().id);
    join_failovers(legs, usual)
}

/// Attempts that are alike may be several requests, even at once.
fn untangle(same: &[SeenAttempt], usual: Option<&UsualCalls>) -> Vec<Request> {
    let copies = usual.map(|usual| usual.copies(&same[0].identity));
    let mut links = Links::find(same, copies.unwrap_or(1));
    let mut spare = copies.unwrap_or(0).saturating_sub(links.firsts().count());
    let mut is_unsure = false;
    links.cut(|failure, retry, attempt| {
        let (is_next, (failure, retry)) = (retry == failure + 1, (&same[failure], &same[retry]));
        let wait = Wait { failure, attempt, until: retry.at };
        if retry.is_sdk_retry() {
            false
        } else if copies.is_none() {
            let may_be_new = failure.identity.body != retry.identity.body
                && (!is_next || wait.length() < SHORTEST_PAUSE);
            is_unsure |= may_be_new;
            may_be_new
        } else {
            // While the program has copies left to send, it gets the benefit of the doubt.
            let would_be_fault = failure.is_sdk_retry()
                || !failure.is_curable()
                || wait.is_early()
                || wait.is_late()
                || (failure.hint().is_none() && wait.length() < SHORTEST_PAUSE)
                || attempt >= MOST_SANE_ATTEMPTS;
            let is_new = spare > 0 && would_be_fault;
            spare -= usize::from(is_new);
            is_new
        }
    });
    let has_twins = is_unsure || (copies > Some(1) && links.firsts().count() > 1);
    let request = |first| Request {
        legs: vec![links.chain(first).map(|index| same[index]).collect()],
        has_twins,
    };
    links.firsts().map(request).collect()
}

/// Each of `legs` has one, and they are in order of their start.
fn join_failovers(legs: Vec<Request>, usual: Option<&UsualCalls>) -> Vec<Request> {
    /// Of the requests with one prompt that have failed.
    const MOST_SEARCHED: usize = 1000;
    let mut requests: Vec<Request> = Vec::new();
    let mut unserved: HashMap<u64, VecDeque<usize>> = HashMap::new();
    for request in legs {
        let first = *request.first();
        let waiting = unserved.entry(request_key(&first.identity, usual)).or_default();
        let is_its_start = |&earlier: &usize| {
            let earlier = &requests[earlier];
            let is_open = !earlier.last().answer.served || earlier.last().at > first.at;
            is_open
                && earlier.first().answer.done <= first.at
                && earlier.legs.iter().all(|leg| leg[0].identity.target != first.identity.target)
        };
        let earlier = waiting
            .iter()
            .take(MOST_SEARCHED)
            .position(is_its_start)
            .and_then(|place| waiting.remove(place));
        let index = earlier.unwrap_or(requests.len());
        match requests.get_mut(index) {
            Some(earlier) => earlier.legs.extend(request.legs),
            None => requests.push(request),
        }
        if !requests[index].first().answer.served {
            waiting.push_front(index);
        }
    }
    requests
}
