//! Groups attempts into requests. An attempt is a retry when it repeats the body of one that failed.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use indexmap::IndexMap;
use throttlelab_core::units::Time;

use super::log::SeenAttempt;

/// One request's attempts, in order. Never empty.
pub type Attempts = Vec<SeenAttempt>;

pub fn requests(attempts: &[SeenAttempt]) -> Vec<Attempts> {
    let mut by_body: IndexMap<u64, Vec<SeenAttempt>> = IndexMap::new();
    for &attempt in attempts {
        by_body.entry(attempt.arrival.fingerprint).or_default().push(attempt);
    }
    let mut requests: Vec<Attempts> = by_body.values().flat_map(|same| untangle(same)).collect();
    requests.sort_by_key(|request| request[0].arrival.id);
    requests
}

/// Attempts with one body may be several requests, even at once. Where it is open which failure a
/// retry follows, it is given the one that it waited longest for.
fn untangle(same: &[SeenAttempt]) -> Vec<Attempts> {
    let mut links = Links { next: vec![None; same.len()], is_retry: vec![false; same.len()] };
    link_numbered(same, &mut links);
    link_the_rest(same, &mut links);
    let firsts = (0..same.len()).filter(|&index| !links.is_retry[index]);
    let from = |first| std::iter::successors(Some(first), |&index| links.next[index]);
    firsts.map(|first| from(first).map(|index| same[index]).collect()).collect()
}

struct Links {
    next: Vec<Option<usize>>,
    is_retry: Vec<bool>,
}

impl Links {
    fn join(&mut self, failure: usize, retry: usize) {
        self.next[failure] = Some(retry);
        self.is_retry[retry] = true;
    }
}

type Earliest<T> = BinaryHeap<Reverse<T>>;

/// Failures that await a retry.
#[derive(Default)]
struct Waiting {
    by_delivery: Earliest<(Time, Time, usize)>,
    by_earliest_retry: Earliest<(Time, usize)>,
}

impl Waiting {
    fn add(&mut self, index: usize, failure: &SeenAttempt) {
        self.by_delivery.push(Reverse((failure.answer.done, failure.earliest_retry(), index)));
    }

    /// Of those that the client has by `now`, the one whose hint ends first.
    fn take(&mut self, now: Time, even_if_early: bool) -> Option<usize> {
        while let Some(&Reverse((_, earliest, index))) =
            self.by_delivery.peek().filter(|top| top.0.0 <= now)
        {
            self.by_delivery.pop();
            self.by_earliest_retry.push(Reverse((earliest, index)));
        }
        self.by_earliest_retry.peek().filter(|top| even_if_early || top.0.0 <= now)?;
        self.by_earliest_retry.pop().map(|Reverse((_, index))| index)
    }
}

/// An SDK's retry number n can only follow a failure with number n - 1.
fn link_numbered(same: &[SeenAttempt], links: &mut Links) {
    let mut by_number: IndexMap<u64, Waiting> = IndexMap::new();
    for (index, attempt) in same.iter().enumerate() {
        let Some(number) = attempt.arrival.sdk_retry else { continue };
        let before = number.checked_sub(1).and_then(|before| by_number.get_mut(&before));
        if let Some(failure) = before.and_then(|waiting| waiting.take(attempt.arrival.at, true)) {
            links.join(failure, index);
        }
        if !attempt.answer.served {
            by_number.entry(number).or_default().add(index, attempt);
        }
    }
}

/// A program that had n copies in flight at once has n senders. While one of them is idle, an
/// attempt is taken for its new request and not for another's early retry.
fn link_the_rest(same: &[SeenAttempt], links: &mut Links) {
    let senders = most_in_flight(same);
    let mut waiting = Waiting::default();
    let mut successes: Earliest<Time> = Earliest::new();
    let mut busy = 0;
    for (index, attempt) in same.iter().enumerate() {
        let now = attempt.arrival.at;
        busy -= drop_until(&mut successes, now);
        if !links.is_retry[index] {
            match waiting.take(now, busy >= senders) {
                Some(failure) => links.join(failure, index),
                None => busy += 1,
            }
        }
        if attempt.answer.served {
            successes.push(Reverse(attempt.answer.done));
        } else if links.next[index].is_none() {
            waiting.add(index, attempt);
        }
    }
}

fn most_in_flight(same: &[SeenAttempt]) -> usize {
    let mut ends: Earliest<Time> = Earliest::new();
    let in_flight = same.iter().map(|attempt| {
        drop_until(&mut ends, attempt.arrival.at);
        ends.push(Reverse(attempt.answer.done));
        ends.len()
    });
    in_flight.max().unwrap_or(0)
}

/// Returns how many it dropped.
fn drop_until(times: &mut Earliest<Time>, now: Time) -> usize {
    let before = times.len();
    while times.peek().is_some_and(|top| top.0 <= now) {
        times.pop();
    }
    before - times.len()
}
