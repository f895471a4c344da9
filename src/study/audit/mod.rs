//! Runs a user's own program against the mock, and judges its retries from the server's side.

mod behaviour;
mod child;
mod condition;
mod deployments;
mod evidence;
mod fault;
mod findings;
mod framework;
mod identity;
mod layers;
mod links;
mod log;
mod pace;
mod requests;
mod result;
mod runner;
mod steps;
mod traffic;
mod trial;
mod waits;

use std::path::Path;
use std::sync::Arc;

use behaviour::Terms;
pub use child::Environment;
pub use condition::Condition;
use deployments::{with_request_limit, without_limits};
pub use evidence::{AuditFinding, FaultEvidence, FaultyCall};
pub use fault::RetryFault;
pub use findings::FAN_OUT;
pub use framework::Framework;
use identity::UsualCalls;
pub use log::AttemptLog;
use pace::Pace;
pub use result::{Audit, AuditStatus, ConditionResult, NotTested, SAMPLE_ATTEMPTS, SampleAttempt};
pub use runner::{AuditError, AuditOptions, Progress, Scope};
use runner::{MockSetup, Runner};
pub use steps::MOST_LATER_STEPS;
use steps::{EarlierSteps, Steps};
use throttlelab_core::units::Time;
use tokio::sync::watch;
use trial::Trial;
pub use trial::{AuditProblem, ProgramEnd};
pub use waits::MOST_SANE_ATTEMPTS;

use crate::scenario::Scenario;
use crate::scenario::audit::{RefuseAs, RefusedAttempts};

pub async fn audit(
    scenario: &Scenario,
    options: &AuditOptions<'_>,
    tell: &dyn Fn(Progress),
    interrupt: watch::Receiver<bool>,
) -> Result<Audit, AuditError> {
    let mut runner = Runner { scenario, options, tell, interrupt, is_for_plain_client: false };
    let trials = match options.scope {
        Scope::AsGiven => vec![runner.run(as_given(scenario, options.speed), None).await?],
        _ => under_every_condition(&mut runner).await?,
    };
    let program =
        options.command.first().map(Path::new).and_then(Path::file_name).unwrap_or_default();
    let script = options
        .command
        .iter()
        .skip(1)
        .map(Path::new)
        .find(|it| it.is_file())
        .and_then(Path::file_name);
    let unreached = unreached_steps(&trials).1.len();
    let audit =
        Audit::of(&scenario.name, &program.to_string_lossy(), trials, &scenario.audit.expect);
    let unreached_steps =
        if options.scope == Scope::AsGiven || !audit.passed { 0 } else { unreached };
    Ok(Audit {
        unreached_steps,
        script: script.map(|it| it.to_string_lossy().into_owned()),
        ..audit
    })
}

fn as_given(scenario: &Scenario, speed: f64) -> MockSetup {
    let refusals = scenario.audit.settings.clone();
    let is_curable = match refusals.refuse {
        RefusedAttempts::All => false,
        RefusedAttempts::First(0) => scenario.deployments.iter().all(|it| it.faults.is_empty()),
        RefusedAttempts::First(_) => {
            !matches!(refusals.refuse_as, RefuseAs::Oversized | RefuseAs::BadRequest)
                && refusals.hint.0 <= Some(Time::MINUTE)
        }
    };
    MockSetup {
        deployments: scenario.deployments.clone(),
        speed,
        refusals,
        terms: Terms { is_curable, ..Terms::default() },
    }
}

fn unreached_steps(trials: &[Trial]) -> (Steps, Vec<usize>) {
    let steps = Steps::of(&trials[0].traffic.attempts);
    let endless = trials.iter().filter(|it| it.condition == Some(Condition::EndlessRefusal));
    let unreached =
        steps.unreached(endless.flat_map(|it| &it.traffic.attempts).filter(|it| !it.answer.served));
    (steps, unreached)
}

async fn under_every_condition(runner: &mut Runner<'_>) -> Result<Vec<Trial>, AuditError> {
    let mut trials = Vec::new();
    let mut can_go_on =
        under_each(Condition::ALL, &EarlierSteps::default(), runner, &mut trials).await?;
    let (steps, unreached) = unreached_steps(&trials);
    for place in steps.worth_testing(&unreached) {
        if can_go_on
            && !trials.iter().any(Trial::has_fault)
            && unreached_steps(&trials).1.contains(&place)
        {
            let refusals = Condition::ALL.into_iter().filter(|it| it.refuses_everything());
            can_go_on = under_each(refusals, &steps.before(place), runner, &mut trials).await?;
        }
    }
    Ok(trials)
}

/// Returns false if the audit cannot go on.
async fn under_each(
    conditions: impl IntoIterator<Item = Condition>,
    earlier_steps: &EarlierSteps,
    runner: &mut Runner<'_>,
    trials: &mut Vec<Trial>,
) -> Result<bool, AuditError> {
    for condition in conditions {
        let mut trial = under(condition, earlier_steps, runner, trials).await?;
        let is_silent = trial.traffic.attempts.is_empty() && trial.traffic.unknown_route.is_none();
        // Node's Azure client rejects the plain client's variables, so they cannot always be set.
        if trials.is_empty() && is_silent && matches!(trial.ending, ProgramEnd::Failed(_)) {
            (runner.tell)(Progress::TryingPlainClient);
            runner.is_for_plain_client = true;
            trial = under(condition, earlier_steps, runner, trials).await?;
        } else if trial.found(RetryFault::LateRetries) {
            // A fault in the code repeats, and a stall of the machine does not.
            trial = under(condition, earlier_steps, runner, trials).await?;
        }
        (runner.tell)(Progress::Finished(&ConditionResult::of(condition, &trial)));
        let can_go_on =
            trial.problems().iter().all(|it| matches!(it, AuditProblem::ProgramFailed { .. }));
        trials.push(trial);
        if !can_go_on {
            return Ok(false);
        }
    }
    Ok(true)
}

async fn under(
    condition: Condition,
    earlier_steps: &EarlierSteps,
    runner: &mut Runner<'_>,
    earlier: &[Trial],
) -> Result<Trial, AuditError> {
    let (given, options, mut pace) =
        (&runner.scenario.deployments, runner.options, Pace::of(earlier));
    let (deployments, speed) = match (condition, options.scope) {
        (Condition::RealLimit, Scope::Full) => {
            // Three of these span a minute's limit.
            pace.window = Time::from_secs(25).scaled(1.0 / options.speed).max(Time::SECOND);
            (given.clone(), options.speed)
        }
        (Condition::RealLimit, _) => {
            (given.iter().map(|it| with_request_limit(it, pace.window)).collect(), 1.0)
        }
        _ => (given.iter().map(without_limits).collect(), 1.0),
    };
    let usual = earlier.first().map(|first| {
        let served = first.traffic.attempts.iter().filter(|it| it.answer.status == 200);
        Arc::new(UsualCalls::new(served.map(|it| it.identity), !first.ending.is_its_own()))
    });
    let terms = Terms {
        condition: Some(condition),
        usual,
        earlier_steps: earlier_steps.clone(),
        is_curable: matches!(condition, Condition::NoRefusal | Condition::OneRefusal),
        has_limit_for_fan_outs: condition == Condition::RealLimit && options.scope != Scope::Full,
        leaves_retries_to_sdk: earlier
            .iter()
            .flat_map(|it| &it.traffic.attempts)
            .any(|it| it.is_sdk_retry()),
    };
    let setup = MockSetup { deployments, speed, refusals: condition.refusals(), terms };
    runner
        .run(setup, Some(&|so_far, elapsed| pace.has_seen_enough(condition, so_far, elapsed)))
        .await
}

#[cfg(test)]
mod tests;
