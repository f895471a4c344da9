//! Runs the program once against a mock of its own, until it ends or has shown enough.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;
use throttlelab_core::units::Time;
use throttlelab_mock::http::{Server, StartError};
use throttlelab_mock::service::DeploymentSettings;
use tokio::sync::watch;
use tokio::time::sleep;

use super::behaviour::Terms;
use super::child::{Environment, Program};
use super::log::AttemptLog;
use super::result::ConditionResult;
use super::traffic::MOST_ATTEMPTS;
use super::trial::{ProgramEnd, Trial};
use crate::scenario::Scenario;
use crate::scenario::audit::AuditSettings;

const LOOK_EVERY: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// One run, with the scenario's limits and refusals.
    AsGiven,
    /// Every condition, with the scenario's limits as the real one.
    Full,
    /// Every condition, with a limit that is fitted to the program.
    FullWithoutScenario,
}

pub struct AuditOptions<'a> {
    /// The program and its arguments.
    pub command: &'a [OsString],
    pub env: &'a [(String, String)],
    pub speed: f64,
    pub tls: bool,
    pub scope: Scope,
}

pub enum Progress<'a> {
    /// For a run whose output is shown.
    Starting(&'a Environment),
    /// The program failed without a call, so it is tried as a user of the plain `OpenAI` client.
    TryingPlainClient,
    Finished(&'a ConditionResult),
}

#[derive(Debug, thiserror::Error)]
pub enum AuditError {
    #[error("cannot run `{program}`: {cause}")]
    Program { program: String, cause: io::Error },
    #[error(transparent)]
    Server(#[from] StartError),
    #[error("the audit could not go on: {0}")]
    Io(#[from] io::Error),
}

pub struct Runner<'a> {
    pub scenario: &'a Scenario,
    pub options: &'a AuditOptions<'a>,
    pub tell: &'a dyn Fn(Progress),
    pub interrupt: watch::Receiver<bool>,
    /// Whether `OPENAI_BASE_URL` is set too.
    pub is_for_plain_client: bool,
}

/// How the mock behaves in one run.
pub struct MockSetup {
    pub deployments: Vec<DeploymentSettings>,
    pub speed: f64,
    pub refusals: AuditSettings,
    pub terms: Terms,
}

/// Is given the run so far, and the time since its first attempt.
pub type HasSeenEnough<'a> = &'a dyn Fn(&Trial, Time) -> bool;

impl Runner<'_> {
    pub async fn run(
        &mut self,
        setting: MockSetup,
        has_seen_enough: Option<HasSeenEnough<'_>>,
    ) -> Result<Trial, AuditError> {
        let MockSetup { deployments, speed, refusals, terms } = setting;
        let log = Arc::new(AttemptLog::new(&refusals, terms.clone()));
        let takes_any_name = deployments.len() == 1;
        let server =
            Server::new(deployments).seed(self.scenario.seed).speed(speed).observer(log.clone());
        let server = if takes_any_name { server.any_deployment_name() } else { server };
        let server = if self.options.tls { server.tls([]) } else { server }.start()?;
        let began = Instant::now();
        let certificate = server.certificate_pem().map(saved).transpose()?;
        let certificate = certificate.as_ref().map(NamedTempFile::path);
        let environment = Environment::new(
            &server.url(),
            certificate,
            self.options.env,
            self.is_for_plain_client,
        );
        // Under refusals a program prints errors that would only alarm.
        let is_first = terms.usual.is_none();
        if is_first {
            (self.tell)(Progress::Starting(&environment));
        }
        let mut program =
            Program::start(self.options.command, &environment, is_first).map_err(|cause| {
                let program = self.options.command.first().map(Path::new).unwrap_or(Path::new(""));
                AuditError::Program { program: program.display().to_string(), cause }
            })?;
        let watched = async {
            while log.count() < MOST_ATTEMPTS {
                sleep(LOOK_EVERY).await;
                let Some(has_seen_enough) = has_seen_enough else { continue };
                let (now, traffic) = (Time::from(began.elapsed()), log.traffic());
                let Some(first) = traffic.attempts.first().map(|it| it.at) else { continue };
                if has_seen_enough(
                    &Trial::judge(traffic, ProgramEnd::SeenEnough, now, &terms),
                    now - first,
                ) {
                    return ProgramEnd::SeenEnough;
                }
            }
            ProgramEnd::TooManyAttempts
        };
        let ending = tokio::select! {
            status = program.process.wait() => match status? {
                status if status.success() => ProgramEnd::Succeeded,
                status => ProgramEnd::Failed(status.code()),
            },
            () = sleep(self.scenario.audit.settings.timeout.into()) => ProgramEnd::TimedOut,
            ending = watched => ending,
            _ = self.interrupt.wait_for(|&is_interrupted| is_interrupted) => ProgramEnd::Interrupted,
        };
        let ended_at = began.elapsed().into();
        // Connections that we cut are not the program's doing, but those that it left open are.
        if ending.is_its_own() {
            drop(program);
            server.stop();
        }
        Ok(Trial::judge(log.traffic(), ending, ended_at, &terms))
    }
}

fn saved(pem: &str) -> io::Result<NamedTempFile> {
    let file = NamedTempFile::with_suffix(".pem")?;
    std::fs::write(&file, pem)?;
    Ok(file)
}
