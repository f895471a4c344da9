//! `--baseline`, for `run` and `compare`.

use std::path::PathBuf;

use throttlelab_core::units::{Setting, Share};

use super::console;
use super::failure::Failure;
use crate::run::{Mode, Setup};
use crate::scenario::Scenario;
use crate::study::baseline::Baseline;

#[derive(Debug, clap::Args)]
pub struct BaselineArgs {
    /// Fail if a figure is worse than in this summary.json, from an earlier run of the same load
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// How much worse a figure may get: points for a share, else a part of its value
    #[arg(long, value_name = "SHARE", default_value = "2%", requires = "baseline", value_parser = Share::parse)]
    tolerance: Share,
}

impl BaselineArgs {
    /// Open it before the work, so that a wrong baseline costs nothing. `seeds` is for `compare`.
    pub fn open(
        &self,
        scenario: &Scenario,
        mode: Mode,
        seeds: Option<u64>,
    ) -> Result<Option<Baseline>, Failure> {
        let Some(path) = &self.baseline else { return Ok(None) };
        let setup = Setup::new(scenario, mode, String::new(), Vec::new());
        let baseline = Baseline::open(path, self.tolerance.get(), &setup, seeds)?;
        let names = scenario.strategies.iter().map(|strategy| strategy.name.as_str());
        let new: Vec<&str> = names.filter(|name| !baseline.has_strategy(name)).collect();
        if new.len() == scenario.strategies.len() {
            return Err(Failure::BadInput(format!(
                "the baseline has none of this run's strategies ({}); keep their names, or make a new baseline",
                new.join(", ")
            )));
        }
        for name in new {
            console::warn(&format!(
                "strategy `{name}` is not in the baseline, so it is not judged against it"
            ));
        }
        Ok(Some(baseline))
    }
}
