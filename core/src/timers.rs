//! Ties go in the order that they were added, so that one seed always gives one run.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::units::Time;

/// Items are numbers, so that an entry is one integer and the heap stays small and quick.
#[derive(Debug)]
pub struct Timers {
    /// From the top bit down: the time, the order added, the item.
    entries: BinaryHeap<Reverse<u128>>,
    added: u32,
    /// The first entry's time, which is asked for several times an event.
    next_at: Time,
}

impl Default for Timers {
    fn default() -> Self {
        Self { entries: Default::default(), added: 0, next_at: Time::NEVER }
    }
}

impl Timers {
    pub fn push(&mut self, at: Time, item: usize) {
        let item = u32::try_from(item).expect("items are bounded by the limit on open requests");
        self.added = self.added.wrapping_add(1);
        self.next_at = self.next_at.min(at);
        self.entries.push(Reverse(
            u128::from(at.as_nanos()) << 64 | u128::from(self.added) << 32 | u128::from(item),
        ));
    }

    /// [`Time::NEVER`] when it is empty.
    #[inline]
    pub fn next_at(&self) -> Time {
        self.next_at
    }

    /// The first item, if it is due at `at`.
    #[inline]
    pub fn pop_at(&mut self, at: Time) -> Option<usize> {
        (self.next_at == at).then(|| self.pop())?
    }

    fn pop(&mut self) -> Option<usize> {
        let Reverse(first) = self.entries.pop()?;
        let time = |entry: &Reverse<u128>| Time::from_nanos((entry.0 >> 64) as u64);
        self.next_at = self.entries.peek().map_or(Time::NEVER, time);
        Some(first as u32 as usize)
    }
}
