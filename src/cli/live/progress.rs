//! Shows a live run as it goes, so that one that is going wrong can be stopped.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use throttlelab_core::units::Time;

use crate::cli::console;
use crate::report::numbers::{grouped, millis, or_dash};
use crate::report::text::printable;
use crate::report::warning;
use crate::run::live::{LiveProgress, SeriesEvent};

/// `length` is that of one run.
pub fn display(length: Time) -> impl FnMut(SeriesEvent) {
    let mut line = None;
    move |event| match event {
        SeriesEvent::Warning(it) => console::warn(&warning(it)),
        SeriesEvent::CoolingDown { next, until } => {
            console::note(&format!("Cooling down; `{next}` starts at {until:.0}"))
        }
        SeriesEvent::Progress { strategy, progress } => {
            line.get_or_insert_with(|| StatusLine::new(strategy, length)).draw(progress)
        }
        SeriesEvent::RunEnded => line = None,
    }
}

struct StatusLine {
    bar: ProgressBar,
    /// When it was last drawn, and what had been sent by then.
    drawn: (Time, u64),
}

impl StatusLine {
    fn new(strategy: &str, length: Time) -> Self {
        let style = ProgressStyle::with_template("{prefix} {pos}/{len}s  {wide_msg}")
            .expect("the template is valid");
        let bar =
            ProgressBar::new(length.ceil_secs()).with_style(style).with_prefix(printable(strategy));
        Self { bar: bar.with_finish(ProgressFinish::AndClear), drawn: (Time::ZERO, 0) }
    }

    fn draw(&mut self, progress: &LiveProgress) {
        let span = progress.elapsed - self.drawn.0;
        if span < Time::SECOND || self.bar.is_hidden() {
            return;
        }
        let total = progress.metrics.total();
        self.bar.set_position(progress.elapsed.floor_secs());
        self.bar.set_message(format!(
            "{:.1}/s, {} in flight, {} throttled, p95 {}",
            (progress.sent - self.drawn.1) as f64 / span.as_secs_f64(),
            grouped(progress.in_flight as u64),
            grouped(total.throttled_by.total()),
            or_dash(total.latency.quantile_ms(0.95), millis),
        ));
        self.drawn = (progress.elapsed, progress.sent);
    }
}
