//! The checks that need more than one block of the file, such as names and total limits.

use std::path::Path;

use indexmap::IndexMap;
use serde_json::Value;
use throttlelab_core::problem::Problem;
use throttlelab_core::units::grouped;
use throttlelab_mock::service::Service;

use super::audit::AuditPlan;
use super::checked::MOST_REQUESTS;
use super::deployment::{resolve_deployment, service_problem};
use super::file::ScenarioFile;
use super::stage::{MOST_STAGES, Stage};
use super::{Expectation, Scenario, Workload, deployment_index};
use crate::metrics::Summary;

const LONGEST_NAME: usize = 100;
const MOST_NAMES: usize = 1000;

pub(super) fn resolve(
    file: ScenarioFile,
    effective: Value,
    folder: &Path,
) -> Result<Scenario, Problem> {
    let name = file.name.clone().unwrap_or_default();
    check_name(&name).map_err(|problem| problem.under(&["name"]))?;
    check_names("deployments", &file.deployments, 1)?;
    check_names("workloads", &file.workloads, 0)?;
    check_names("strategies", &file.strategies, 1)?;

    let deployments = each("deployments", &file.deployments, |name, deployment| {
        resolve_deployment(name, deployment, &file.deployments, &file.models)
    })?;
    Service::new(&deployments, 0).map_err(|error| service_problem(&error, &deployments))?;
    let workloads = each("workloads", &file.workloads, |name, settings| {
        let target = settings.deployment.as_ref().map(|it| deployment_index(&deployments, it));
        let target = target.unwrap_or(Ok(0)).map_err(|why| Problem::at(&["deployment"], why))?;
        Workload::new(
            name.to_owned(),
            (target, &deployments[target].model),
            settings.clone(),
            folder,
        )
    })?;
    check_totals(&workloads)?;

    let shape = Summary::blank(file.workloads.keys(), file.deployments.keys());
    let strategy_names: Vec<&str> = file.strategies.keys().map(String::as_str).collect();
    let parse_all = |texts: &[String]| -> Result<Vec<Expectation>, Problem> {
        let parse = |(index, text): (usize, &String)| {
            Expectation::parse(text, &shape, &strategy_names)
                .map_err(|message| Problem::at(&["expect", &index.to_string()], message))
        };
        texts.iter().enumerate().map(parse).collect()
    };
    let (audit, expect) = AuditPlan::new(file.audit, &file.expect, |text| {
        Expectation::parse(text, &shape, &strategy_names)
    })?;
    let strategies = each("strategies", &file.strategies, |name, setting| {
        let own = setting.0.expect.as_deref().map(parse_all).transpose()?;
        setting.0.resolve(name, expectations_of(name, own, &expect), &deployments)
    })?;

    Ok(Scenario {
        name,
        seed: file.seed,
        drain: file.drain.unwrap_or_default(),
        models: file.models,
        live: file.deployments.into_values().map(|deployment| deployment.live).collect(),
        safety: file.safety,
        audit,
        plan: file.plan,
        deployments,
        workloads,
        strategies,
        expect,
        folder: folder.to_owned(),
        effective,
    })
}

fn each<T, U>(
    section: &str,
    entries: &IndexMap<String, T>,
    resolve: impl Fn(&str, &T) -> Result<U, Problem>,
) -> Result<Vec<U>, Problem> {
    let each = entries
        .iter()
        .map(|(name, it)| resolve(name, it).map_err(|why| why.under(&[section, name])));
    each.collect()
}

fn check_name(name: &str) -> Result<(), Problem> {
    if name.trim().is_empty()
        || name.chars().count() > LONGEST_NAME
        || name.contains(char::is_control)
    {
        let message =
            format!("a name must be one line of 1 to {LONGEST_NAME} printable characters");
        return Err(Problem::at(&[], message));
    }
    Ok(())
}

fn check_names<T>(
    section: &str,
    entries: &IndexMap<String, T>,
    fewest: usize,
) -> Result<(), Problem> {
    if !(fewest..=MOST_NAMES).contains(&entries.len()) {
        let message = format!("there are {}; give from {fewest} to {MOST_NAMES}", entries.len());
        return Err(Problem::at(&[section], message));
    }
    each(section, entries, |name, _| check_name(name)).map(drop)
}

fn check_totals(workloads: &[Workload]) -> Result<(), Problem> {
    let (mut requests, mut clients, mut users, mut stages) = (0.0, 0, 0, 0.0);
    for workload in workloads {
        requests += workload.expected_requests();
        clients += workload.settings.clients.get();
        users += workload.closed_loops().map(|(users, ..)| users).max().unwrap_or(0);
        stages += workload.settings.stages.iter().map(Stage::played_stages).sum::<f64>();
        let message = if requests > MOST_REQUESTS {
            format!(
                "this makes about {} requests, and the limit for a run is {}; lower the rate or shorten it",
                grouped(requests as u64),
                grouped(MOST_REQUESTS as u64)
            )
        } else if clients > 1_000_000 {
            "the workloads have more than 1,000,000 clients in all, the limit; use fewer".to_owned()
        } else if users > 1_000_000 {
            "the workloads have more than 1,000,000 users in all, the limit; use fewer".to_owned()
        } else if stages > MOST_STAGES {
            "the workloads play more than 100,000,000 stages in all, the limit; repeat fewer"
                .to_owned()
        } else {
            continue;
        };
        return Err(Problem::at(&["workloads", &workload.name], message));
    }
    Ok(())
}

/// A shared expectation is left out where the strategy has its own or is what it measures against.
fn expectations_of(
    name: &str,
    own: Option<Vec<Expectation>>,
    shared: &[Expectation],
) -> Vec<Expectation> {
    let applies = |expectation: &&Expectation| match &expectation.figure.strategy {
        Some(named) => named == name,
        None => own.is_none() && expectation.reference_strategy() != Some(name),
    };
    let mut all: Vec<Expectation> = shared.iter().filter(applies).cloned().collect();
    all.extend(own.into_iter().flatten());
    all
}
