//! What a plan rests on, since a size is only as good as those assumptions.

use super::ladder::CapacityKind;
use super::question::Question;
use super::reasons::Note;
use super::result::{OfferKind, Plan};
use super::subject::{Subject, in_use};
use super::targets::Targets;
use crate::scenario::{Scenario, Workload};

fn those_that_apply<const N: usize>(notes: [(bool, Note); N]) -> impl Iterator<Item = Note> {
    notes.into_iter().filter_map(|(applies, note)| applies.then_some(note))
}

pub(super) fn of(question: &Question, whole: &Scenario, subject: &Subject) -> Vec<Note> {
    let scenario = &question.scenario;
    let mut workloads: Vec<String> =
        whole.workloads.iter().map(|workload| workload.name.clone()).collect();
    workloads.retain(|name| scenario.workloads.iter().all(|kept| kept.name != *name));
    let others = in_use(scenario).into_iter().filter(|at| !subject.sized.contains(at));
    let kept = others.map(|at| &scenario.deployments[at]).filter(|other| other.rules().is_some());
    let deployments: Vec<String> = kept.map(|other| other.name.clone()).collect();
    let mut queues = scenario.strategies.iter().map(|strategy| strategy.policy.queue);
    let uncached = |workload: &Workload| {
        workload.settings.cached_share.get() == 0.0
            && workload.trace.as_ref().is_some_and(|trace| !trace.has_cached_tokens())
    };
    let notes = those_that_apply([
        (!workloads.is_empty(), Note::WorkloadsLeftOut { workloads }),
        (!deployments.is_empty(), Note::DeploymentsKept { deployments }),
        (scenario.plan.survive_loss, Note::SurvivesLoss),
        (queues.any(|queue| queue.tpm.is_some() || queue.rpm.is_some()), Note::PaceKept),
        (!scenario.plan.once, Note::LoadRepeats),
        (scenario.workloads.iter().any(uncached), Note::NoCachedTokens),
        (subject.billing == CapacityKind::Provisioned, Note::PtuLimiterAssumed),
    ]);
    Targets::new(scenario, 0).notes.into_iter().chain(notes).collect()
}

pub(super) fn on_result(plan: &Plan, whole: &Scenario) -> impl Iterator<Item = Note> + use<> {
    let offers = plan.costs.iter().flat_map(|costs| &costs.options);
    let unpriced = offers.filter(|offer| offer.size.is_some() && offer.monthly_cost.is_none());
    let keys = unpriced.flat_map(|offer| match offer.kind {
        OfferKind::HourlyPtu => &["ptu_hour_price"][..],
        _ => &["input_price", "output_price"],
    });
    let keys: Vec<String> = keys.map(|&key| key.to_owned()).collect();
    let hours_assumed = plan.costs.is_some() && whole.plan.active_hours.is_none();
    let has_ptu = whole.deployments.iter().any(|own| own.capacity.is_provisioned());
    let offers_ptu = plan.costs.as_ref().is_some_and(|costs| costs.ptu_utilization.is_some());
    those_that_apply([
        (!plan.moves.is_empty() && whole.plan.quotas.is_empty(), Note::SharedQuotaAssumed),
        (hours_assumed && whole.plan.once, Note::CostsForOneRun),
        (hours_assumed && !whole.plan.once, Note::CostsForWholeMonth),
        (!keys.is_empty(), Note::UnknownPrices { model: plan.model.clone(), keys }),
        (offers_ptu && !has_ptu, Note::PtuOffersAssumed),
    ])
}
