//! Runs a user's own program against the mock, and judges its retries from the server's side.

mod child;
mod findings;
mod log;
mod requests;
mod result;

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use child::Environment;
use child::Program;
pub use findings::{AuditFinding, FaultEvidence, RetryFault};
use log::AttemptLog;
use result::Observed;
pub use result::{Audit, AuditProblem, AuditStatus, ProgramEnd, SAMPLE_ATTEMPTS, SampleAttempt};
use tempfile::NamedTempFile;
use throttlelab_mock::http::{Server, StartError};

use crate::scenario::Scenario;

pub struct AuditOptions<'a> {
    /// The program and its arguments.
    pub command: &'a [OsString],
    pub env: &'a [(String, String)],
    pub speed: f64,
    pub tls: bool,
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

/// `announce` is told the program's environment before it starts. `interrupt` stops it early.
pub async fn audit(
    scenario: &Scenario,
    options: &AuditOptions<'_>,
    announce: impl FnOnce(&Environment),
    interrupt: impl Future<Output = ()>,
) -> Result<Audit, AuditError> {
    let log = Arc::new(AttemptLog::new(&scenario.audit.settings));
    let mut server = Server::new(scenario.deployments.clone())
        .seed(scenario.seed)
        .speed(options.speed)
        .observer(log.clone());
    if scenario.deployments.len() == 1 {
        server = server.any_deployment_name();
    }
    let server = if options.tls { server.tls([]) } else { server }.start()?;
    let began = Instant::now();
    let certificate = server.certificate_pem().map(saved).transpose()?;
    let environment =
        Environment::new(&server.url(), certificate.as_ref().map(NamedTempFile::path), options.env);
    announce(&environment);

    let name = options.command.first().map(Path::new).unwrap_or(Path::new(""));
    let mut program = Program::start(options.command, &environment)
        .map_err(|cause| AuditError::Program { program: name.display().to_string(), cause })?;
    let flooded = async {
        while !log.is_full() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    let ending = tokio::select! {
        status = program.process.wait() => match status? {
            status if status.success() => ProgramEnd::Succeeded,
            status => ProgramEnd::Failed(status.code()),
        },
        () = tokio::time::sleep(scenario.audit.settings.timeout.into()) => ProgramEnd::TimedOut,
        () = flooded => ProgramEnd::TooManyAttempts,
        () = interrupt => ProgramEnd::Interrupted,
    };
    let ended_at = began.elapsed().into();
    // Connections that we cut are not the program's doing, but those that it left open are.
    let attempts = if let ProgramEnd::Succeeded | ProgramEnd::Failed(_) = ending {
        drop(program);
        server.stop();
        log.attempts()
    } else {
        log.attempts()
    };
    let program = name.file_name().unwrap_or_default().to_string_lossy();
    let observed = Observed { attempts, ending, ended_at };
    Ok(Audit::judge(&scenario.name, &program, &observed, &scenario.audit.expect))
}

fn saved(pem: &str) -> io::Result<NamedTempFile> {
    let file = NamedTempFile::with_suffix(".pem")?;
    std::fs::write(&file, pem)?;
    Ok(file)
}

#[cfg(test)]
mod tests;
