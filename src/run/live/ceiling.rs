//! Holds a live command's pace down as the server sees it, to leave room for other users.

use throttlelab_core::counter::SlidingWindow;
use throttlelab_core::units::{Time, grouped};

use crate::scenario::SafetySettings;

/// One request can take this much longer than another to arrive, such as by opening a connection.
const TRANSIT: Time = Time::SECOND;
/// Azure also counts requests over ten seconds, so a minute's worth at once would still crowd out
/// other users.
const SHORT_WINDOW: Time = Time::from_secs(10);

#[derive(Debug)]
pub struct Ceiling {
    tokens: Option<(u64, SlidingWindow)>,
    requests: Vec<SlidingWindow>,
}

impl Ceiling {
    pub fn new(limits: &SafetySettings) -> Self {
        let minute = |limit| SlidingWindow::new(limit, Time::MINUTE + TRANSIT);
        let short = |rpm: u64| SlidingWindow::new((rpm / 6).max(1), SHORT_WINDOW + TRANSIT);
        let rpm = limits.max_rpm.map(|rpm| rpm.get());
        Self {
            tokens: limits.max_tpm.map(|tpm| (tpm.get(), minute(tpm.get()))),
            requests: rpm.into_iter().flat_map(|rpm| [minute(rpm), short(rpm)]).collect(),
        }
    }

    /// Counts an attempt of `tokens` and gives `None`, or gives the time to wait before asking
    /// again. The error is for an attempt that can never fit.
    pub fn admit(&mut self, now: Time, tokens: u64) -> Result<Option<Time>, String> {
        if let Some((tpm, _)) = self.tokens.as_ref().filter(|(tpm, _)| tokens > *tpm) {
            return Err(format!(
                "a request of {} tokens can never fit under {} a minute (max_tpm)",
                grouped(tokens),
                grouped(*tpm)
            ));
        }
        let wait = self.windows(tokens).filter_map(|(window, amount)| {
            window.advance(now);
            window.wait_for(amount)
        });
        let wait = wait.max();
        if wait.is_none() {
            self.windows(tokens).for_each(|(window, amount)| window.add(amount));
        }
        Ok(wait)
    }

    fn windows(&mut self, tokens: u64) -> impl Iterator<Item = (&mut SlidingWindow, u64)> {
        let by_tokens = self.tokens.iter_mut().map(move |(_, window)| (window, tokens));
        by_tokens.chain(self.requests.iter_mut().map(|window| (window, 1)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::{SafetyLimit, Shard, Source};

    #[test]
    fn tokens_wait_for_the_minute_to_pass() {
        let max_tpm = Some(SafetyLimit::clamped(1000));
        let mut ceiling = Ceiling::new(&SafetySettings { max_tpm, ..Default::default() });
        assert_eq!(ceiling.admit(Time::ZERO, 600), Ok(None));
        assert_eq!(ceiling.admit(Time::SECOND, 600), Ok(Some(Time::MINUTE)));
        assert_eq!(ceiling.admit(Time::from_secs(61), 600), Ok(None));
        assert!(ceiling.admit(Time::HOUR, 1001).is_err());
    }

    #[test]
    fn requests_are_spread_over_the_minute() {
        let max_rpm = Some(SafetyLimit::clamped(12));
        let mut ceiling = Ceiling::new(&SafetySettings { max_rpm, ..Default::default() });
        let waits = [0, 0, 4].map(|at| ceiling.admit(Time::from_secs(at), 1).unwrap());
        assert_eq!(waits, [None, None, Some(Time::from_secs(7))]);
    }

    #[test]
    fn the_server_sees_no_more_than_the_ceiling_over_any_shards() {
        for (rpm, shards) in [(61, 1), (21, 3), (100, 7), (6, 1)] {
            let text = format!("deployments: {{ d: {{}} }}\nsafety: {{ max_rpm: {rpm} }}");
            let mut arrivals = Vec::new();
            for index in 0..shards {
                let mut scenario = Source::from_text("s", &text).load().unwrap();
                Shard { index, of: shards }.divide(&mut scenario).unwrap();
                let (mut ceiling, mut now) = (Ceiling::new(&scenario.safety), Time::ZERO);
                while now < Time::MINUTE * 3 {
                    match ceiling.admit(now, 1).unwrap() {
                        Some(wait) => now += wait,
                        // The first are delayed by opening their connections.
                        None => arrivals.push(now.max(Time::from_millis(900))),
                    }
                }
            }
            let most = |span: Time| {
                let within = |&start: &Time| {
                    arrivals.iter().filter(|&&at| at >= start && at <= start + span).count() as u64
                };
                arrivals.iter().map(within).max().unwrap()
            };
            assert!(
                most(Time::MINUTE) <= rpm && most(SHORT_WINDOW) == rpm / shards / 6 * shards,
                "{rpm}"
            );
        }
    }
}
