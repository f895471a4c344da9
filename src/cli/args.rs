//! Arguments that several commands share.

use std::path::PathBuf;

use super::console;
use super::failure::Failure;
use crate::report;
use crate::run::{Mode, Setup, warnings};
use crate::scenario::{Override, Scenario, Source};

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
    pub fn source(&self) -> Result<Source, Failure> {
        Ok(self.changes.apply_to(Source::from_file(&self.file)?))
    }
}

/// A scenario that can run in `mode`.
pub fn load(source: &Source, mode: Mode) -> Result<Scenario, Failure> {
    let scenario = source.load()?;
    let fit = match mode {
        Mode::Simulated => scenario.check_simulable(),
        Mode::Live => scenario.check_runnable(),
    };
    fit.map_err(|problem| source.explain(&problem))?;
    Ok(scenario)
}

/// Describes the scenario for its results, and prints its warnings.
pub fn announce(scenario: &Scenario, mode: Mode) -> Setup {
    let warnings = warnings::find(scenario);
    warnings.iter().for_each(|warning| console::warn(&report::warning(warning)));
    Setup::new(scenario, mode, command_line(), warnings)
}

/// Keeps the named strategies, and those that their expectations measure against.
pub fn select_strategies(scenario: &mut Scenario, names: &[String]) -> Result<(), Failure> {
    if names.is_empty() {
        return Ok(());
    }
    let mut kept = names.to_vec();
    for name in names {
        let strategy = scenario
            .strategy(name)
            .map_err(|message| Failure::BadInput(format!("--strategy: {message}")))?;
        kept.extend(
            strategy
                .expect
                .iter()
                .filter_map(|expectation| expectation.reference_strategy())
                .map(str::to_owned),
        );
    }
    scenario.strategies.retain(|strategy| kept.contains(&strategy.name));
    for reference_strategy in
        scenario.strategies.iter_mut().filter(|strategy| !names.contains(&strategy.name))
    {
        reference_strategy.expect.clear();
    }
    Ok(())
}

/// This process's command, to repeat the run with: no output folder, and no values that could be secret.
pub fn command_line() -> String {
    let mut words = vec![env!("CARGO_PKG_NAME").to_owned()];
    let mut given = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    while let Some(word) = given.next() {
        match word.as_str() {
            "--out" | "-o" => _ = given.next(),
            "--force" | "--yes" => {}
            _ if word.starts_with("--out=") => {}
            _ => words.push(
                match word.find(".live").and_then(|start| Some(start + word[start..].find('=')?)) {
                    Some(equals) => format!("{}=(hidden)", &word[..equals]),
                    None => word,
                },
            ),
        }
    }
    // `=` and `,` are safe outside a command's first word, and quoting them would only be noise.
    let quote = |word: &String| match shlex::try_quote(&word.replace(['=', ','], "_")) {
        Ok(std::borrow::Cow::Borrowed(_)) => word.clone(),
        _ => shlex::try_quote(word).unwrap_or_default().into_owned(),
    };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}

/// Flags that stand for settings under `parent`, so that the scenario's own checks apply to them.
pub fn overrides(
    parent: &str,
    flags: &[(&str, &Option<String>)],
) -> Result<Vec<Override>, Failure> {
    let given = flags.iter().filter_map(|(key, value)| Some((key, value.as_ref()?)));
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    given
        .map(|(key, text)| Override::new(&format!("{parent}.{key}"), &quoted(text)))
        .collect::<Result<_, _>>()
        .map_err(Failure::BadInput)
}
