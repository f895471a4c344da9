//! Ties go in the order that they were added, so that one seed always gives one run.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::units::Time;

/// Items are numbers, so that an entry is one integer and the heap stays small and quick.
#[derive(Debug, Default)]
pub struct Timers {
    /// From the top bit down: the time, the order added, the item.
    entries: BinaryHeap<Reverse<u128>>,
    added: u32,
}

impl Timers {
    pub fn push(&mut self, at: Time, item: usize) {
        let item = u32::try_from(item).expect("items are bounded by the limit on open requests");
        self.added = self.added.wrapping_add(1);
        self.entries.push(Reverse(
            u128::from(at.as_nanos()) << 64 | u128::from(self.added) << 32 | u128::from(item),
        ));
    }

    /// [`Time::NEVER`] when it is empty.
    pub fn next_at(&self) -> Time {
        self.entries.peek().map_or(Time::NEVER, |entry| Time::from_nanos((entry.0 >> 64) as u64))
    }

    /// The first item, if it is due at `at`.
    pub fn pop_at(&mut self, at: Time) -> Option<usize> {
        (self.next_at() == at).then(|| self.entries.pop())?.map(|entry| entry.0 as u32 as usize)
    }
}
