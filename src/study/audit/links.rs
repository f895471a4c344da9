//! Which failure each retry follows, among attempts that are alike. Where that is open, it is the
//! failure that the retry waited longest for.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use indexmap::IndexMap;
use throttlelab_core::units::Time;

use super::traffic::SeenAttempt;

/// By place among the attempts.
pub struct Links {
    next: Vec<Option<usize>>,
    is_retry: Vec<bool>,
}

impl Links {
    /// The program is known to send at least `copies` such requests.
    pub fn find(same: &[SeenAttempt], copies: usize) -> Self {
        let mut links = Self { next: vec![None; same.len()], is_retry: vec![false; same.len()] };
        let mut by_body: IndexMap<u64, Vec<usize>> = IndexMap::new();
        for (index, attempt) in same.iter().enumerate() {
            by_body.entry(attempt.identity.body).or_default().push(index);
        }
        for identical in by_body.values() {
            links.link_numbered(same, identical);
            links.link_the_rest(same, identical, if by_body.len() == 1 { copies } else { 1 });
        }
        if by_body.len() > 1 {
            links.link_the_rest(same, &Vec::from_iter(0..same.len()), copies);
        }
        links
    }

    pub fn firsts(&self) -> impl Iterator<Item = usize> {
        (0..self.next.len()).filter(|&index| !self.is_retry[index])
    }

    pub fn chain(&self, first: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(first), |&index| self.next[index])
    }

    /// `is_new` is given a failure, its retry, and which attempt of its request the failure is.
    pub fn cut(&mut self, mut is_new: impl FnMut(usize, usize, usize) -> bool) {
        let mut attempts = vec![1; self.next.len()];
        for failure in 0..self.next.len() {
            let Some(retry) = self.next[failure] else { continue };
            if is_new(failure, retry, attempts[failure]) {
                (self.next[failure], self.is_retry[retry]) = (None, false);
            } else {
                attempts[retry] = attempts[failure] + 1;
            }
        }
    }

    fn join(&mut self, failure: usize, retry: usize) {
        self.next[failure] = Some(retry);
        self.is_retry[retry] = true;
    }

    /// An SDK's retry number n can only follow a failure with number n - 1.
    fn link_numbered(&mut self, same: &[SeenAttempt], among: &[usize]) {
        let mut by_number: IndexMap<u64, Waiting> = IndexMap::new();
        for &index in among {
            let attempt = &same[index];
            let Some(number) = attempt.sdk_retry else { continue };
            let before = number.checked_sub(1).and_then(|before| by_number.get_mut(&before));
            if let Some(failure) = before.and_then(|waiting| waiting.take(attempt.at, true)) {
                self.join(failure, index);
            }
            if !attempt.answer.served {
                by_number.entry(number).or_default().add(index, attempt);
            }
        }
    }

    /// A program that had n copies in flight at once has n senders. While one of them is idle, an
    /// attempt is taken for its new request and not for another's early retry.
    fn link_the_rest(&mut self, same: &[SeenAttempt], among: &[usize], copies: usize) {
        let spans = among.iter().map(|&index| (same[index].at, same[index].answer.done));
        let senders = most_at_once(spans).max(copies);
        let mut waiting = Waiting::default();
        let mut successes: Earliest<Time> = Earliest::new();
        let mut busy = 0;
        for &index in among {
            let attempt = &same[index];
            busy -= drop_until(&mut successes, attempt.at);
            if !self.is_retry[index] {
                match waiting.take(attempt.at, busy >= senders) {
                    Some(failure) => self.join(failure, index),
                    None => busy += 1,
                }
            }
            if attempt.answer.served {
                successes.push(Reverse(attempt.answer.done));
            } else if self.next[index].is_none() {
                waiting.add(index, attempt);
            }
        }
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

/// Each span is a start and an end, and they come in order of their start.
pub fn most_at_once(spans: impl Iterator<Item = (Time, Time)>) -> usize {
    let mut ends: Earliest<Time> = Earliest::new();
    let open = spans.map(|(start, end)| {
        drop_until(&mut ends, start);
        ends.push(Reverse(end));
        ends.len()
    });
    open.max().unwrap_or(0)
}

/// Returns how many it dropped.
fn drop_until(times: &mut Earliest<Time>, now: Time) -> usize {
    let before = times.len();
    while times.peek().is_some_and(|top| top.0 <= now) {
        times.pop();
    }
    before - times.len()
}
