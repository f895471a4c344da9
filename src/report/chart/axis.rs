//! Ticks fall on numbers that people count in, which for time are the clock's and not tens.

use throttlelab_core::units::Time;

use crate::report::numbers::{compact, millis, percent, usd};

/// What the numbers on an axis are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// Ticks fall on whole numbers.
    Count,
    Number,
    /// 1 is 100%.
    Share,
    Milliseconds,
    Usd,
}

impl Measure {
    pub fn show(self, value: f64) -> String {
        match self {
            Self::Count | Self::Number => compact(value),
            Self::Share => percent(value),
            Self::Milliseconds => millis(value),
            Self::Usd => usd(value),
        }
    }

    fn tick_label(self, value: f64, top: f64) -> String {
        match self {
            _ if value == 0.0 => "0".to_owned(),
            Self::Share if top >= 10.0 => format!("{}×", compact(value)),
            Self::Share => format!("{}%", compact(value * 100.0)),
            Self::Usd if value >= 0.05 => format!("${}", compact(value)),
            _ => self.show(value),
        }
    }

    /// From zero to the first round value above `highest`, or to one that is only just below it.
    pub(super) fn ticks(self, highest: f64) -> Vec<(f64, String)> {
        let highest = if highest > 0.0 && highest.is_finite() { highest } else { 1.0 };
        let step = match self {
            Self::Count => round_step(highest / 5.1).max(1.0),
            Self::Milliseconds if highest > 60_000.0 => clock_step(highest / 5100.0) * 1000.0,
            _ => round_step(highest / 5.1),
        };
        let steps = (highest / step - 0.1).ceil() as usize;
        let top = steps as f64 * step;
        (0..=steps)
            .map(|index| index as f64 * step)
            .map(|at| (at, self.tick_label(at, top)))
            .collect()
    }
}

/// The first of 1, 2, 5, 10, 20… that is at least `least`.
fn round_step(least: f64) -> f64 {
    let power = 10f64.powf(least.log10().floor());
    let mut steps = [1.0, 2.0, 5.0].into_iter().map(|step| step * power);
    steps.find(|&step| step >= least * (1.0 - 1e-9)).unwrap_or(10.0 * power)
}

/// Likewise for seconds, by the clock's round numbers.
fn clock_step(least: f64) -> f64 {
    const STEPS: [u32; 18] = [
        1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200,
        86_400,
    ];
    let step = STEPS.into_iter().map(f64::from).find(|&step| step >= least);
    step.unwrap_or_else(|| round_step(least / 86_400.0) * 86_400.0)
}

/// A horizontal axis, divided into slots that each hold one value of every series.
#[derive(Clone, Debug)]
pub struct Slots {
    pub(super) label: String,
    pub(super) range: (f64, f64),
    /// Each slot's middle, and its name on hover.
    pub(super) slots: Vec<(f64, String)>,
    pub(super) ticks: Vec<(f64, String)>,
}

impl Slots {
    /// `count` steps of time from the start of a run.
    pub fn of_time(step: Time, count: usize) -> Self {
        let seconds = step.as_secs_f64();
        let end = seconds * count.max(1) as f64;
        let tick = clock_step(end / 7.0);
        let (unit, unit_name) = match tick {
            86_400.0.. => (86_400.0, "days"),
            3600.0.. => (3600.0, "hours"),
            60.0.. => (60.0, "minutes"),
            _ => (1.0, "seconds"),
        };
        let ticks = (0..=(end / tick) as usize).map(|index| index as f64 * tick);
        let slot =
            |index| ((index as f64 + 0.5) * seconds, format!("from {}", step * index as u64));
        Self {
            label: format!("{unit_name} into the run"),
            range: (0.0, end),
            slots: (0..count).map(slot).collect(),
            ticks: ticks.map(|at| (at, compact(at / unit))).collect(),
        }
    }

    /// Evenly spaced, with as many of their names as fit.
    pub fn named(label: &str, names: Vec<String>) -> Self {
        const CHARACTERS_ACROSS: usize = 48;
        let longest = names.iter().map(|name| name.chars().count()).max().unwrap_or(0);
        let every = (names.len() * (longest + 1)).div_ceil(CHARACTERS_ACROSS).max(1);
        let slots: Vec<(f64, String)> =
            names.into_iter().enumerate().map(|(index, name)| (index as f64 + 0.5, name)).collect();
        let ticks = slots.iter().step_by(every).cloned().collect();
        Self { label: label.to_owned(), range: (0.0, slots.len().max(1) as f64), ticks, slots }
    }

    /// At these rising positions, each with its name.
    pub fn at(label: &str, slots: Vec<(f64, String)>) -> Self {
        let (first, last) = (slots.first().map_or(0.0, |slot| slot.0), slots.last());
        let last = last.map_or(first, |slot| slot.0);
        let margin = ((last - first) * 0.04).max(1.0);
        let range = ((first - margin).max(0.0), last + margin);
        let step = round_step((range.1 - range.0) / 6.0).max(1.0);
        let ticks = (range.0 / step).ceil() as u64..=(range.1 / step) as u64;
        let ticks = ticks.map(|index| index as f64 * step).map(|at| (at, compact(at))).collect();
        Self { label: label.to_owned(), range, slots, ticks }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.slots.iter().map(|slot| slot.1.as_str())
    }

    /// Of an axis of time.
    pub fn end(&self) -> Time {
        Time::from_secs_f64(self.range.1)
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    /// A slot reaches halfway to its neighbours.
    pub(super) fn edges(&self, index: usize) -> (f64, f64) {
        let edge = |other: Option<usize>, end: f64| {
            let other = other.and_then(|other| self.slots.get(other));
            other.map_or(end, |other| other.0.midpoint(self.slots[index].0))
        };
        (edge(index.checked_sub(1), self.range.0), edge(Some(index + 1), self.range.1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(ticks: Vec<(f64, String)>) -> String {
        ticks.into_iter().map(|(_, label)| label).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn ticks_are_round_and_cover_the_data() {
        assert_eq!(labels(Measure::Share.ticks(1.0)), "0 20% 40% 60% 80% 100%");
        assert_eq!(labels(Measure::Count.ticks(2.0)), "0 1 2");
        assert_eq!(labels(Measure::Number.ticks(412_000.0)), "0 100K 200K 300K 400K 500K");
        assert_eq!(labels(Measure::Count.ticks(0.0)), "0 1");
    }

    #[test]
    fn a_week_is_counted_in_days() {
        let week = Slots::of_time(Time::HOUR, 168);
        assert_eq!(week.label, "days into the run");
        assert_eq!(labels(week.ticks), "0 1 2 3 4 5 6 7");
    }
}
