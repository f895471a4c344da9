//! A deployment's faults as time passes.

use rand::RngExt;

use super::fault::{Fault, FaultKind, FaultSettings};
use crate::random::Rng;
use crate::units::{Count, Share, Time};

/// Something that a fault does between attempts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Background {
    LimitShare(f64),
    OtherRequest { tokens: u64 },
}

#[derive(Clone, Debug)]
struct Incident {
    fault: Fault,
    background_done: u64,
}

impl Incident {
    fn next_background(&self) -> Option<Time> {
        let settings = *self.fault;
        match (settings.kind, settings.rate) {
            (FaultKind::ReducedLimit, _) => {
                [settings.at, self.fault.ends()].get(self.background_done as usize).copied()
            }
            (FaultKind::OtherTraffic, Some(rate)) => {
                let at = settings.at
                    + Time::from_secs_f64(self.background_done as f64 / rate.per_second());
                self.fault.is_active(at).then_some(at)
            }
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Incidents {
    all: Vec<Incident>,
    rng: Rng,
}

impl Incidents {
    pub fn new(rng: Rng) -> Self {
        Self { all: Vec::new(), rng }
    }

    /// Adds a fault and forgets those that have run their course.
    pub fn add(&mut self, now: Time, fault: Fault) {
        self.all
            .retain(|incident| incident.fault.ends() > now || incident.next_background().is_some());
        self.all.push(Incident { fault, background_done: 0 });
    }

    pub fn clear(&mut self) {
        self.all.clear();
    }

    pub fn unfinished(&self, now: Time) -> usize {
        self.all.iter().filter(|incident| incident.fault.ends() > now).count()
    }

    pub fn active(&self, now: Time) -> impl Iterator<Item = &Fault> {
        self.all.iter().map(|incident| &incident.fault).filter(move |fault| fault.is_active(now))
    }

    /// The earliest background event due by `now`, taken off the schedule.
    pub fn take_background(&mut self, now: Time) -> Option<(Time, Background)> {
        let (at, incident) = self
            .all
            .iter_mut()
            .filter_map(|incident| Some((incident.next_background()?, incident)))
            .min_by_key(|&(at, _)| at)
            .filter(|&(at, _)| at <= now)?;
        incident.background_done += 1;
        let event = match incident.fault.tokens.map(Count::get) {
            Some(tokens) => Background::OtherRequest { tokens },
            None => Background::LimitShare(
                self.active(at).filter_map(|fault| fault.to).map(Share::get).fold(1.0, f64::min),
            ),
        };
        Some((at, event))
    }

    /// The first active fault of these kinds that strikes this attempt.
    pub fn strike(&mut self, now: Time, kinds: &[FaultKind]) -> Option<FaultSettings> {
        let rng = &mut self.rng;
        self.all
            .iter()
            .filter(|incident| incident.fault.is_active(now))
            .map(|incident| &*incident.fault)
            .find(|fault| {
                kinds.contains(&fault.kind)
                    && rng.random_bool(fault.share.unwrap_or(Share::ALL).get())
            })
            .copied()
    }
}
