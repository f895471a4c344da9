//! A timer finer than tokio's, which rounds every sleep up to a whole millisecond.

use std::sync::mpsc::{RecvTimeoutError, Sender};
use std::sync::{Arc, mpsc};
use std::time::Instant;

use tokio::sync::Notify;

/// A thread that sleeps until the instant last set, then wakes whoever waits.
pub struct Alarm {
    instants: Sender<Instant>,
    set_for: Option<Instant>,
    rang: Arc<Notify>,
}

impl Alarm {
    pub fn start() -> std::io::Result<Self> {
        let (instants, requested) = mpsc::channel::<Instant>();
        let rang = Arc::new(Notify::new());
        let notifier = Arc::clone(&rang);
        std::thread::Builder::new().name("alarm".into()).spawn(move || {
            while let Ok(mut at) = requested.recv() {
                loop {
                    match requested.recv_timeout(at.saturating_duration_since(Instant::now())) {
                        Ok(instead) => at = instead,
                        Err(RecvTimeoutError::Timeout) => break notifier.notify_one(),
                        Err(RecvTimeoutError::Disconnected) => return,
                    }
                }
            }
        })?;
        Ok(Self { instants, set_for: None, rang })
    }

    /// May return early, so callers check the clock.
    pub async fn wait_until(&mut self, at: Instant) {
        // Leaving an earlier alarm as it is saves waking the thread.
        if self.set_for.is_none_or(|set_for| at < set_for) {
            self.set_for = Some(at);
            // The thread ends only when this sender is dropped.
            _ = self.instants.send(at);
        }
        self.rang.notified().await;
        self.set_for = None;
    }
}
