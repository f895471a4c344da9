//! Deployments share quotas, so a size must fit what is left, and moving TPM may be enough.

use throttlelab_core::problem::Problem;
use throttlelab_mock::catalog::is_same_model;
use throttlelab_mock::service::{Capacity, DeploymentSettings, Tpm};

use super::cap;
use super::ladder::{CapacityKind, Ladder, size_of};
use super::question::{Question, Solution};
use super::result::{Move, QuotaShortfall};
use super::subject::{Subject, in_use};
use crate::scenario::{Scenario, deployment_index};

#[derive(Clone)]
pub(super) struct Quotas {
    /// Each quota's TPM and deployments.
    quotas: Vec<(u64, Vec<usize>)>,
    names: Vec<String>,
    /// Deployments outside the pool, with the TPM that their own load needs, headroom included.
    needs: Vec<(usize, u64)>,
}

fn tpm(deployments: &[DeploymentSettings], index: usize) -> u64 {
    size_of(deployments, &[index]).tpm.unwrap_or(0)
}

impl Quotas {
    pub fn new(whole: &Scenario, needs: Vec<(usize, u64)>) -> Result<Self, Problem> {
        let mut quotas: Vec<(u64, Vec<usize>)> = Vec::new();
        for (name, quota) in &whole.plan.quotas {
            let refuse = |message| Problem::at(&["plan", "quotas", name, "deployments"], message);
            let mut members = Vec::new();
            for member in &quota.deployments.0 {
                let index = deployment_index(&whole.deployments, member).map_err(refuse)?;
                if !whole.deployments[index].capacity.is_standard() {
                    return Err(refuse(format!(
                        "`{member}` has no TPM; list only Standard deployments"
                    )));
                }
                if members.contains(&index)
                    || quotas.iter().any(|(_, other)| other.contains(&index))
                {
                    return Err(refuse(format!(
                        "`{member}` is listed twice; it draws on one quota"
                    )));
                }
                members.push(index);
            }
            quotas.push((quota.tpm.get(), members));
        }
        Ok(Self { quotas, names: whole.plan.quotas.keys().cloned().collect(), needs })
    }

    /// `whole` has every workload; `question` only those that bear on the pool.
    pub fn survey(whole: &Scenario, question: &Question) -> Result<Self, Problem> {
        let mut all = Self::new(whole, Vec::new())?;
        let (used, sized) = (in_use(&question.scenario), question.ladder.deployments());
        for other in (0..whole.deployments.len()).filter(|other| !used.contains(other)) {
            if sized.iter().any(|&member| all.can_move(&whole.deployments, other, member)) {
                all.needs.extend(own_need(whole, question, other).map(|need| (other, need)));
            }
        }
        Ok(all)
    }

    /// With no quotas given, deployments of one model and type are taken to share one.
    fn can_move(&self, deployments: &[DeploymentSettings], from: usize, to: usize) -> bool {
        let (giver, taker) = (&deployments[from], &deployments[to]);
        let (Capacity::Standard(a), Capacity::Standard(b)) = (&giver.capacity, &taker.capacity)
        else {
            return false;
        };
        if self.quotas.is_empty() {
            return is_same_model(&giver.model_name, &taker.model_name) && a.kind == b.kind;
        }
        self.quotas.iter().any(|(_, members)| members.contains(&from) && members.contains(&to))
    }

    /// What a deployment must have: its own need where that is known, else all that it has.
    fn kept(&self, deployments: &[DeploymentSettings], index: usize) -> u64 {
        self.needs.iter().find(|it| it.0 == index).map_or(tpm(deployments, index), |it| it.1)
    }

    /// For the same load without `headroom`.
    pub fn without_headroom(&self, headroom: f64) -> Self {
        let less = |&(index, need): &(usize, u64)| (index, (need as f64 / (1.0 + headroom)) as u64);
        Self { needs: self.needs.iter().map(less).collect(), ..self.clone() }
    }

    pub fn shortfalls(&self, planned: &[DeploymentSettings]) -> Vec<QuotaShortfall> {
        let each =
            self.quotas.iter().zip(&self.names).map(|((has, members), name)| QuotaShortfall {
                quota: name.clone(),
                has: *has,
                needs: members.iter().map(|&member| self.kept(planned, member)).sum(),
            });
        each.filter(|it| it.needs > it.has).collect()
    }

    /// The solution's deployments; or, if those pass a quota, others that do not, where a pool has any.
    pub fn fit(&self, question: &Question, solution: Solution) -> Vec<DeploymentSettings> {
        let (planned, sized) =
            (question.sized(solution.rung).deployments, question.ladder.deployments());
        if sized.len() < 2 || self.shortfalls(&planned).is_empty() {
            return planned;
        }
        let mut bounded = question.clone();
        for (quota, members) in &self.quotas {
            let taken: u64 = members
                .iter()
                .filter(|it| !sized.contains(it))
                .map(|&it| self.kept(&planned, it))
                .sum();
            let mut inside = Vec::from_iter(
                bounded.ladder.members.iter_mut().filter(|it| members.contains(&it.deployment)),
            );
            let shares: f64 = inside.iter().map(|member| member.share).sum();
            inside.iter_mut().for_each(|it| {
                it.most = ((quota.saturating_sub(taken) as f64 * it.share / shares) as u64)
                    .max(it.smallest)
            });
        }
        let fitted = bounded.solve_near(solution).map(|it| bounded.sized(it.rung).deployments);
        fitted.filter(|it| self.shortfalls(it).is_empty()).unwrap_or(planned)
    }

    /// Transfers towards the growth from `present` to `planned`. They are taken from the givers in
    /// `planned`.
    pub fn moves(
        &self,
        present: &[DeploymentSettings],
        planned: &mut [DeploymentSettings],
    ) -> Vec<Move> {
        let to_spare =
            |&(index, need): &(usize, u64)| (index, tpm(present, index).saturating_sub(need));
        let at_first: Vec<(usize, u64)> = self.needs.iter().map(to_spare).collect();
        let mut spare = at_first.clone();
        let unassigned = |(quota, members): &(u64, Vec<usize>)| {
            quota.saturating_sub(members.iter().map(|&member| tpm(present, member)).sum())
        };
        let mut unassigned: Vec<u64> = self.quotas.iter().map(unassigned).collect();
        let mut moves = Vec::new();
        for to in 0..present.len() {
            let mut wanted = tpm(planned, to).saturating_sub(tpm(present, to));
            let could_give = spare.iter().filter(|(from, _)| self.can_move(present, *from, to));
            // Where no quota is known, nothing shows that a part of what is wanted must be moved.
            if self.quotas.is_empty() && could_give.map(|(_, left)| left).sum::<u64>() < wanted {
                continue;
            }
            let mut take = |from: &mut u64| {
                let taken = wanted.min(*from);
                (wanted, *from) = (wanted - taken, *from - taken);
                taken
            };
            if let Some(quota) = self.quotas.iter().position(|(_, members)| members.contains(&to)) {
                take(&mut unassigned[quota]);
            }
            for (from, left) in
                spare.iter_mut().filter(|(from, _)| self.can_move(present, *from, to))
            {
                let (tpm, name) = (take(left), |index: usize| present[index].name.clone());
                moves.extend((tpm > 0).then(|| Move { from: name(*from), to: name(to), tpm }));
            }
        }
        for ((giver, left), (_, before)) in spare.into_iter().zip(at_first) {
            if let Capacity::Standard(settings) = &mut planned[giver].capacity {
                settings.tpm = Tpm::clamped(settings.tpm.get() - (before - left));
            }
        }
        moves
    }
}

/// The TPM that a deployment outside the pool must keep. `None` where that cannot be told.
fn own_need(whole: &Scenario, like: &Question, deployment: usize) -> Option<u64> {
    let subject = Subject::of(whole, &[deployment]);
    let scenario = subject.narrow(whole);
    let ladder = Ladder::new(&whole.deployments, &[deployment], CapacityKind::Standard).ok()?;
    if scenario.workloads.is_empty() {
        return Some(ladder.members[0].smallest);
    }
    if in_use(&scenario) != [deployment]
        || scenario.workloads.iter().any(|workload| cap::is_unknown(whole, workload))
    {
        return None;
    }
    let question = Question::new(whole, subject, like.on_trial)
        .ok()?
        .rough()
        .grown(1.0 + whole.plan.headroom());
    question.size(question.solve(question.guess(), None)?.rung).tpm
}
