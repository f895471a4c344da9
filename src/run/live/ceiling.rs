//! A ceiling on what a live run sends in any minute, whatever its strategy wants.

use throttlelab_core::counter::SlidingWindow;
use throttlelab_core::units::{Time, grouped};

use crate::scenario::live::SafetySettings;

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
        let minute = |limit| SlidingWindow::new(limit, Time::MINUTE);
        let short = |rpm: u64| SlidingWindow::new(rpm.div_ceil(6), SHORT_WINDOW);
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
    use crate::scenario::live::SafetyLimit;

    #[test]
    fn tokens_wait_for_the_minute_to_pass() {
        let max_tpm = Some(SafetyLimit::clamped(1000));
        let mut ceiling = Ceiling::new(&SafetySettings { max_tpm, ..Default::default() });
        assert_eq!(ceiling.admit(Time::ZERO, 600), Ok(None));
        assert_eq!(ceiling.admit(Time::SECOND, 600), Ok(Some(Time::from_secs(59))));
        assert_eq!(ceiling.admit(Time::MINUTE, 600), Ok(None));
        assert!(ceiling.admit(Time::HOUR, 1001).is_err());
    }

    #[test]
    fn requests_are_spread_over_the_minute() {
        let max_rpm = Some(SafetyLimit::clamped(12));
        let mut ceiling = Ceiling::new(&SafetySettings { max_rpm, ..Default::default() });
        let waits = [0, 0, 4].map(|at| ceiling.admit(Time::from_secs(at), 1).unwrap());
        assert_eq!(waits, [None, None, Some(Time::from_secs(6))]);
    }
}
