//! A strategy's metrics from its records, for a run that was killed before it could save them.

use std::collections::BTreeMap;
use std::path::Path;

use throttlelab_core::units::Time;
use throttlelab_core::wire::Outcome;
use throttlelab_mock::service::Attempt;

use super::records::{for_each_record, observation};
use crate::metrics::{Fate, Metrics, Observation, Recorder, RequestEnd, RunObserver};
use crate::run::Setup;
use crate::scenario::Scenario;
use crate::store::SavedError;

/// A request as of its latest attempt.
struct Latest {
    end: RequestEnd,
    shape: Attempt,
    done: Time,
}

pub fn rebuild(
    folder: &Path,
    setup: &Setup,
    scenario: &Scenario,
    strategy: &str,
) -> Result<Metrics, SavedError> {
    let deployments = &scenario.deployments;
    let names = setup.workloads.iter().map(|workload| workload.name.as_str());
    let mut recorder = Recorder::new(names, deployments, Time::ZERO);
    let mut requests = BTreeMap::new();
    let rules: Vec<_> = deployments.iter().map(|deployment| deployment.rules()).collect();
    for_each_record(folder, |record| {
        if record.strategy != strategy {
            return Some(());
        }
        let seen = observation(&record, deployments)?;
        let workload =
            setup.workloads.iter().position(|workload| workload.name == record.workload)?;
        let Observation { mut end, done, .. } = seen;
        let (deployment, arrival) = (end.deployment, Time::from_secs_f64(record.scheduled_s));
        let (stream, output_tokens) =
            (seen.first_token().is_some(), record.output_requested / record.n);
        let shape = Attempt { stream, output_tokens, ..seen.attempt };
        end.estimate_charge(&shape, rules[deployment]);
        recorder.visit_from_headers(&end);
        recorder.attempt(done, workload, &shape, &end);
        let end = RequestEnd {
            workload,
            deployment,
            fate: if end.outcome == Outcome::Served { Fate::Succeeded } else { Fate::Failed },
            arrival,
            deadline: arrival + setup.workloads[workload].deadline,
            first_token: end.first_token,
            queue_wait: Time::ZERO,
            attempts: record.attempt,
            prompt_tokens: record.prompt_tokens,
            output_requested: record.output_requested,
            output_tokens: record.output_tokens,
        };
        requests.insert((arrival, record.request), Latest { end, shape, done });
        Some(())
    })?;
    for Latest { end, shape, done } in requests.values() {
        recorder.arrival(end.arrival, shape);
        recorder.request(*done, end);
    }
    let length = requests.values().map(|latest| latest.done).max().unwrap_or_default();
    Ok(Metrics { length, ..recorder.finish() })
}
