//! `throttlelab serve`, so that a program in any language can be throttled without Azure.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use clap::ArgGroup;
use throttlelab_core::units::Factor;
use throttlelab_mock::http::{Server, StartError};

use super::args::{Changes, overrides};
use super::failure::{Failure, Result, Success};
use super::interrupt::OnInterrupt;
use super::listen::{ListenArgs, key_in};
use super::{console, interrupt};
use crate::report;
use crate::report::{Report, setup, watch};
use crate::run::DeploymentInfo;
use crate::run::warnings::about_deployments;
use crate::scenario::Source;
use crate::study::audit::AttemptLog;

pub const SPEED_HELP: &str =
    "Run windows, hints, latency and faults N times faster. Clients' own timers do not scale";

/// Serve a mock Azure OpenAI that throttles, for your own application to call
#[derive(Debug, clap::Args)]
#[command(
    group = ArgGroup::new("what").args(["file", "tpm", "ptu"]).required(true),
    after_help = "Examples:\n  throttlelab serve --tpm 30000\n  throttlelab serve scenario.yaml --speed 10"
)]
pub struct Args {
    /// A scenario whose deployments to serve
    file: Option<PathBuf>,
    /// Without a file: a Standard deployment with this many tokens a minute
    #[arg(long, value_name = "N")]
    tpm: Option<String>,
    /// Its requests a minute [default: from the model's ratio]
    #[arg(long, value_name = "N", conflicts_with_all = ["file", "ptu"])]
    rpm: Option<String>,
    /// Its limiter: documented (the default), observed-2024, observed-2025 or observed-2026
    #[arg(long, value_name = "NAME", conflicts_with_all = ["file", "ptu"])]
    limiter: Option<String>,
    /// Without a file: a provisioned deployment of this many PTU
    #[arg(long, value_name = "N")]
    ptu: Option<String>,
    /// Without a file: the model [default: gpt-4o]
    #[arg(long, value_name = "NAME", conflicts_with = "file")]
    model: Option<String>,
    #[command(flatten)]
    changes: Changes,
    /// 0 picks a free port
    #[arg(long, short, default_value_t = 8429)]
    port: u16,
    #[arg(long, value_name = "N", default_value = "1", help = SPEED_HELP)]
    speed: Factor,
    /// Accept only the key in this environment variable [default: any key]
    #[arg(long, value_name = "NAME")]
    api_key_env: Option<String>,
    /// Call this many of the tools on offer before each answer [default: none, unless the call requires one]
    #[arg(long, value_name = "N")]
    tool_calls: Option<u64>,
    /// Keep the latest N calls, with their prompts, for /requests, and judge retries at /audit
    #[arg(long, value_name = "N")]
    log_requests: Option<usize>,
    /// Stop when standard input closes, so that the server ends with whatever started it
    #[arg(long)]
    until_stdin_closes: bool,
    #[command(flatten)]
    listen: ListenArgs,
    /// Print the closing summary as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    fn source(&self) -> Result<Source> {
        if let Some(file) = &self.file {
            return Ok(self.changes.apply_to(Source::from_file(file)?));
        }
        let flags = [
            ("model", &self.model),
            ("standard.tpm", &self.tpm),
            ("standard.rpm", &self.rpm),
            ("standard.limiter", &self.limiter),
            ("provisioned.ptu", &self.ptu),
        ];
        let source = Source::from_text("mock", "deployments: { main: {} }");
        Ok(self.changes.apply_to(source.with(overrides("deployments.main", &flags)?)))
    }
}

pub fn run(args: &Args) -> Result<Success> {
    let scenario = args.source()?.load()?;
    let runtime = interrupt::runtime()?;
    let stop_requested = interrupt::arrival(interrupt::listen(OnInterrupt::Stop)?);

    let mut server = Server::new(scenario.deployments.clone())
        .listen(args.listen.settings(args.port, 1))
        .seed(scenario.seed)
        .page(watch::page(&scenario.deployments))
        .speed(args.speed.get());
    if args.file.is_none() {
        server = server.any_deployment_name();
    }
    if let Some(key) = key_in("--api-key-env", args.api_key_env.as_deref())? {
        server = server.api_key(key);
    }
    if let Some(key) = args.listen.control_key()? {
        server = server.control_key(key);
    }
    if let Some(calls) = args.tool_calls {
        server = server.tool_calls(calls);
    }
    if let Some(most) = args.log_requests {
        server =
            server.log_requests(most).observer(Arc::new(AttemptLog::watching(Report::summary)));
    }
    let server = server.start()?;
    args.listen.announce(&server, args.api_key_env.is_some())?;
    for deployment in scenario.deployments.iter().map(DeploymentInfo::from) {
        let name = if args.file.is_some() { &deployment.name } else { "any deployment name" };
        console::note(&format!("- {name}: {}", setup::describe(&deployment)));
    }
    console::warn_of(&about_deployments(&scenario));

    console::note(&format!("Watch its limiters at {}/ in a browser.", server.url()));
    console::note(&format!("Set AZURE_OPENAI_ENDPOINT={}. Ctrl-C stops it.", server.url()));

    runtime.block_on(async {
tokio::select! { () = stop_requested => {}, () = end_of_stdin(), if args.until_stdin_closes => {} }
});
    let stats = server.stop();
    console::note("");
    match args.json {
        true => console::print_json(&stats)?,
        false => console::print_sections(&[report::serve::section(&stats)])?,
    }
    Ok(Success::Fine)
}

async fn end_of_stdin() {
    let (ended, end) = tokio::sync::oneshot::channel();
    // A thread of its own, since a runtime would wait for the read when it shuts down.
    std::thread::spawn(move || ended.send(io::copy(&mut io::stdin(), &mut io::sink()).is_ok()));
    _ = end.await;
}

impl From<StartError> for Failure {
    fn from(error: StartError) -> Self {
        match error {
            StartError::Listen(error) => error.into(),
            _ => Self::BadInput(error.to_string()),
        }
    }
}
