//! `throttlelab audit`, for testing the retries that a program really has, not a model of them.

use std::ffi::OsString;
use std::path::PathBuf;

use throttlelab_core::units::Factor;

use super::args::Changes;
use super::failure::{Failure, INTERRUPTED, Result, Success};
use super::interrupt::OnInterrupt;
use super::output::OutputArgs;
use super::{args, console, interrupt, serve};
use crate::report;
use crate::report::audit::problems_in_words;
use crate::run::warnings::about_deployments;
use crate::scenario::Source;
use crate::scenario::audit::{AuditSettings, RefusedAttempts};
use crate::study::audit::{
    AuditError, AuditOptions, AuditStatus, ProgramEnd, Progress, Scope, audit,
};

/// Run your own program against the mock and judge its retries
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  throttlelab audit -- python app.py\n  throttlelab audit scenario.yaml --refuse 2 --hint 300ms -- python app.py"
)]
pub struct Args {
    /// A scenario with your deployments. With one, the program runs once, unless you add --full
    file: Option<PathBuf>,
    #[command(flatten)]
    changes: Changes,
    /// Run the program under every condition, as without a scenario
    #[arg(long, conflicts_with_all = ["refuse", "hint", "refuse_as"])]
    full: bool,
    /// Run the program once, and refuse the first N attempts of each request, or `all`
    #[arg(long, value_name = "N")]
    refuse: Option<String>,
    /// The wait that those refusals ask for, or `none` [default: 300ms]
    #[arg(long, value_name = "TIME")]
    hint: Option<String>,
    /// What they say: tokens (the default), requests, oversized, utilization, capacity, in_stream,
    /// server_error or bad_request
    #[arg(long, value_name = "KIND")]
    refuse_as: Option<String>,
    /// Stop a run of the program after this long [default: 5m]
    #[arg(long, value_name = "TIME")]
    timeout: Option<String>,
    /// Set a variable for the program, where {url} is the mock's endpoint and {key} a dummy key;
    /// may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    env: Vec<String>,
    #[arg(long, value_name = "N", default_value = "1", help = serve::SPEED_HELP)]
    speed: Factor,
    /// Serve HTTPS, and tell the program which certificate to trust
    #[arg(long)]
    tls: bool,
    #[command(flatten)]
    output: OutputArgs,
    /// The program and its arguments, after --
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// Whatever name the program uses reaches this. Its model has no limit that a call could pass.
const ANY_DEPLOYMENT: &str =
    "deployments: { main: { model: any-model, standard: { tpm: 1000M, rpm: 1M }, latency: none } }";

impl Args {
    fn scope(&self, settings: &AuditSettings) -> Result<Scope> {
        let refuses = settings.refuse != RefusedAttempts::First(0);
        Ok(match self.file {
            Some(_) if self.full => Scope::Full,
            Some(_) => Scope::AsGiven,
            None if refuses => Scope::AsGiven,
            None if self.hint.is_some() || self.refuse_as.is_some() || self.refuse.is_some() => {
                return Err(Failure::BadInput("nothing would be refused; give --refuse a number above 0, or leave these flags out for a full audit".into()));
            }
            None => Scope::FullWithoutScenario,
        })
    }

    fn variables(&self) -> Result<Vec<(String, String)>> {
        let split = |text: &String| {
            let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty())?;
            Some((name.to_owned(), value.to_owned()))
        };
        self.env.iter().map(split).collect::<Option<_>>().ok_or_else(|| {
            Failure::BadInput(
                "--env takes NAME=VALUE, such as 'OPENAI_BASE_URL={url}/openai/v1/'".into(),
            )
        })
    }
}

pub fn run(args: &Args) -> Result<Success> {
    let Args { refuse, hint, refuse_as, timeout, .. } = args;
    let flags =
        [("refuse", refuse), ("hint", hint), ("refuse_as", refuse_as), ("timeout", timeout)];
    let source = match &args.file {
        Some(file) => Source::from_file(file)?,
        None => Source::from_text("audit", ANY_DEPLOYMENT),
    };
    let source = args.changes.apply_to(source).with(args::overrides("audit", &flags)?);
    let scenario = source.load()?;
    for problem in &scenario.audit.unjudged {
        // Beside a load, it is that load's target.
        if scenario.workloads.is_empty() {
            return Err(source.explain(problem).into());
        }
        console::warn(&problem.message);
    }
    if args.file.is_some() {
        console::warn_of(&about_deployments(&scenario));
    }
    let (env, speed) = (&args.variables()?, args.speed.get());
    let scope = args.scope(&scenario.audit.settings)?;
    let options = AuditOptions { command: &args.command, env, speed, tls: args.tls, scope };
    let runtime = interrupt::runtime()?;
    let interrupted = interrupt::listen(OnInterrupt::Stop)?;
    let folder = args.output.folder(&scenario.name)?;
    if scope != Scope::AsGiven {
        console::note(&report::audit::opening());
    }
    let tell = |progress: Progress| console::note(&report::audit::progress(&progress));
    let result = runtime.block_on(audit(&scenario, &options, &tell, interrupted))?;

    args.output.publish(folder, &result)?;
    if result.ending == ProgramEnd::Interrupted {
        std::process::exit(INTERRUPTED.into());
    }
    if result.status() == AuditStatus::Inconclusive {
        return Err(Failure::Incomplete(problems_in_words(&result)));
    }
    Ok(Success::of(result.passed))
}

impl From<AuditError> for Failure {
    fn from(error: AuditError) -> Self {
        match error {
            AuditError::Program { .. } => Self::BadInput(error.to_string()),
            AuditError::Server(error) => error.into(),
            AuditError::Io(_) => Self::Incomplete(error.to_string()),
        }
    }
}
