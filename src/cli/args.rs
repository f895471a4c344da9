//! Arguments that several commands share, so that each means the same everywhere.

use std::path::PathBuf;

use throttlelab_core::units::{Setting, Share};

use super::failure::{Failure, Result};
use super::{command_line, console};
use crate::run::{Mode, Setup, warnings};
use crate::scenario::memory::{self, Repeats};
use crate::scenario::{Expectation, Override, Scenario, Source};
use crate::study::baseline::Baseline;

#[derive(Debug, clap::Args)]
pub struct ScenarioArgs {
    /// The scenario, in YAML
    pub file: PathBuf,
    #[command(flatten)]
    pub changes: Changes,
}

#[derive(Debug, clap::Args)]
pub struct Changes {
    /// Change a setting, such as deployments.main.standard.tpm=200K; may be repeated
    #[arg(long, value_name = "PATH=VALUE")]
    pub set: Vec<Override>,
    /// Use this seed in place of the scenario's
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
}

impl Changes {
    pub fn apply_to(&self, source: Source) -> Source {
        let seed = self.seed.and_then(|seed| Override::new("seed", &seed.to_string()).ok());
        source.with(self.set.iter().cloned().chain(seed))
    }
}

impl ScenarioArgs {
    pub fn source(&self) -> Result<Source> {
        Ok(self.changes.apply_to(Source::from_file(&self.file)?))
    }
}

/// A scenario that can run in `mode`.
pub fn load(source: &Source, mode: Mode) -> Result<Scenario> {
    load_strategies(source, mode, &[], Repeats::ONCE)
}

/// The same with only the named strategies, if any are named.
pub fn load_strategies(
    source: &Source,
    mode: Mode,
    names: &[String],
    repeats: Repeats,
) -> Result<Scenario> {
    let mut scenario = source.load()?;
    select_strategies(&mut scenario, names)?;
    if mode == Mode::Live {
        scenario.forget_assumed_models();
    }
    let fit = match mode {
        Mode::Simulated => scenario.check_simulable(),
        Mode::Live => scenario.check_runnable(),
    };
    fit.and_then(|()| memory::check(&scenario, repeats))
        .map_err(|problem| source.explain(&problem))?;
    Ok(scenario)
}

/// Describes the scenario for its results, and prints its warnings.
pub fn announce(scenario: &Scenario, mode: Mode) -> Setup {
    console::tell_of_traces(scenario);
    let warnings = warnings::find(scenario);
    console::warn_of(&warnings);
    Setup::new(scenario, mode, command_line::to_repeat(), warnings)
}

/// Keeps the named strategies, and those that their expectations measure against.
fn select_strategies(scenario: &mut Scenario, names: &[String]) -> Result<()> {
    if names.is_empty() {
        return Ok(());
    }
    let mut kept = names.to_vec();
    for name in names {
        let strategy = scenario
            .strategy(name)
            .map_err(|message| Failure::BadInput(format!("--strategy: {message}")))?;
        let references = strategy.expect.iter().filter_map(Expectation::reference_strategy);
        kept.extend(references.map(str::to_owned));
    }
    scenario.strategies.retain(|strategy| kept.contains(&strategy.name));
    for reference_strategy in
        scenario.strategies.iter_mut().filter(|strategy| !names.contains(&strategy.name))
    {
        reference_strategy.expect.clear();
    }
    Ok(())
}

/// Flags that stand for settings under `parent`, so that the scenario's own checks apply to them.
pub fn overrides(parent: &str, flags: &[(&str, &Option<String>)]) -> Result<Vec<Override>> {
    let given = flags.iter().filter_map(|(key, value)| Some((key, value.as_ref()?)));
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let each = given.map(|(key, text)| Override::new(&format!("{parent}.{key}"), &quoted(text)));
    each.collect::<Result<_, _>>().map_err(Failure::BadInput)
}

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
    ) -> Result<Option<Baseline>> {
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
