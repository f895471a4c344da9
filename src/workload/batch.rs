//! A fixed amount of work that workers take from in turn.

use throttlelab_core::units::Time;

use crate::scenario::BatchSettings;

pub(super) struct BatchJob {
    settings: BatchSettings,
    items_left: u64,
    items_per_request: u64,
    next_start: Time,
    /// Workers that wait for their turn. Only the first of them is on the schedule.
    idle: u64,
}

impl BatchJob {
    pub fn new(settings: BatchSettings, items_per_request: u64) -> Self {
        Self {
            settings,
            items_left: settings.items.get(),
            items_per_request,
            next_start: Time::ZERO,
            idle: settings.workers.get(),
        }
    }

    pub fn finish_by(&self) -> Time {
        self.settings.finish_by
    }

    /// The earliest that its `rate` lets another request start; `None` when no work is left.
    pub fn next_start(&self) -> Option<Time> {
        (self.items_left > 0).then_some(self.next_start.min(self.finish_by()))
    }

    /// Frees a worker, and says whether it is the only idle one.
    pub fn release_worker(&mut self) -> bool {
        self.idle += 1;
        self.idle == 1
    }

    /// Occupies a worker, and says whether another is idle.
    pub fn engage_worker(&mut self) -> bool {
        self.idle -= 1;
        self.idle > 0
    }

    /// The number of items in the next request.
    pub fn take(&mut self, now: Time) -> u64 {
        let items = self.items_left.min(self.items_per_request);
        self.items_left -= items;
        if let Some(rate) = self.settings.rate {
            self.next_start = now + Time::from_secs_f64(1.0 / rate.per_second());
        }
        items
    }
}
