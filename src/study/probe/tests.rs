//! The whole probe, in virtual time, against limiters that it is told nothing about.

use std::convert::Infallible;

use rand::RngExt;
use serde_json::{Value, json};
use throttlelab_core::random::{Rng, Seed};
use throttlelab_core::units::Time;
use throttlelab_core::wire::Api;
use throttlelab_mock::service::{
    Attempt, Capacity, DeploymentSettings, Latency, Profile, ProvisionedSettings, Service,
};

use super::experiment::{Allowed, Link, experiment};
use super::finding::conclude;
use super::*;
use crate::metrics::{AttemptEnd, Observation};

struct Simulated {
    service: Service,
    now: Time,
    allowed: Allowed,
    rng: Rng,
    hides_utilization: bool,
    /// Another client sends a request before each of the probe's.
    shared: bool,
    /// Other clients' requests that are still to come, latest first.
    traffic: Vec<(Time, Attempt)>,
    /// Of the probe's own requests.
    refused: u64,
    most_charged: u64,
}

impl Link for Simulated {
    type Error = Infallible;

    fn now(&self) -> Time {
        self.now
    }

    fn wait_until(&mut self, at: Time) -> Result<(), Infallible> {
        self.now = self.now.max(at);
        Ok(())
    }

    fn send(&mut self, attempt: Attempt, copies: u64) -> Result<Vec<Observation>, Infallible> {
        self.allowed.requests -= copies;
        let (sent, mut arrives) =
            (self.now, self.now + Time::MILLISECOND.scaled(self.rng.random_range(0.0..40.0)));
        if self.shared {
            self.service
                .send(arrives, &Attempt::new(self.rng.random_range(300..2000), 50, Some(50)));
        }
        let observations = (0..copies).map(|_| {
            arrives += Time::MILLISECOND.scaled(self.rng.random());
            while let Some((at, other)) = self.traffic.pop_if(|(at, _)| *at <= arrives) {
                self.service.send(at, &other);
            }
            let reply = self.service.send(arrives, &attempt);
            self.refused += u64::from(reply.outcome.cause().is_some());
            self.most_charged += attempt.prompt_estimate + 1 + attempt.cap.unwrap_or(0);
            self.now = self.now.max(arrives + reply.timing.done);
            self.allowed.tokens -= reply.usage.total_tokens();
            let mut rates = reply.headers;
            rates.utilization = rates.utilization.filter(|_| !self.hides_utilization);
            let first_token = Some(sent + reply.timing.first_token);
            let end = AttemptEnd {
                headers: rates,
                first_token,
                ..AttemptEnd::new(reply.outcome, 0, sent)
            };
            Observation { attempt, end, done: sent + reply.timing.done }
        });
        Ok(observations.collect())
    }

    fn allowed(&self) -> Allowed {
        self.allowed
    }
}

fn link(capacity: Capacity, seed: u64) -> Simulated {
    Simulated {
        service: Service::new(&[DeploymentSettings::new("d", "gpt-4o", capacity)], seed).unwrap(),
        now: Time::ZERO,
        allowed: Allowed { requests: 1500, tokens: 200_000 },
        rng: Seed::new(seed).rng(),
        hides_utilization: false,
        shared: false,
        traffic: Vec::new(),
        refused: 0,
        most_charged: 0,
    }
}

fn probe(link: &mut Simulated) -> Result<ProbeFinding, Inconclusive> {
    let unknown = DeploymentSettings::new("d", "gpt-4o", Capacity::Unlimited);
    conclude(&unknown, experiment(link, &unknown, Api::Chat).unwrap()?)
}

fn standard(settings: &Value) -> Capacity {
    Capacity::Standard(serde_json::from_value(settings.clone()).unwrap())
}

#[test]
fn recovers_each_profile_and_changes_to_it() {
    let mut truths: Vec<_> = Profile::ALL
        .iter()
        .flat_map(|limiter| {
            [(30_000, 180), (150_000, 900), (24_000, 24)]
                .map(|(tpm, rpm)| json!({ "tpm": tpm, "rpm": rpm, "limiter": limiter }))
        })
        .collect();
    truths.extend([
        json!({ "tpm": 50_000, "rpm": 300, "limiter": "documented", "rpm_window": "1s" }),
        json!({ "tpm": 50_000, "rpm": 300, "limiter": "observed-2024", "rpm_window": "1s" }),
        json!({ "tpm": 50_000, "rpm": 300, "limiter": "observed-2026", "charges_cap": true }),
    ]);
    for truth in &truths {
        for seed in 0..3 {
            let finding = probe(&mut link(standard(truth), seed));
            let finding = finding.unwrap_or_else(|why| panic!("{truth} {seed}: {why}"));
            // With a few requests a window, one refusal may fit two lengths of it.
            let sure = truth["rpm"] == 24 || finding.found.len() == 3;
            assert!(sure, "{truth} {seed}: {finding:?}");
            assert_eq!(Capacity::Standard(finding.standard.unwrap()), standard(truth), "{seed}");
            assert_eq!(finding.latency, Some(Latency::default()));
        }
    }
}

#[test]
fn recovers_a_ptu_size_with_or_without_the_utilization_header() {
    for (ptu, hides_utilization) in [(15, false), (50, false), (200, false), (15, true), (25, true)]
    {
        let capacity = Capacity::Provisioned(ProvisionedSettings::new(ptu));
        let finding = probe(&mut Simulated { hides_utilization, ..link(capacity, 1) }).unwrap();
        assert_eq!(finding.provisioned, Some(ProvisionedSettings::new(ptu)), "{finding:?}");
    }
}

#[test]
fn other_traffic_makes_it_give_up_before_the_burst() {
    for limiter in Profile::ALL {
        let capacity = standard(&json!({ "tpm": 150_000, "limiter": limiter }));
        let mut shared = Simulated { shared: true, ..link(capacity, 1) };
        assert_eq!(probe(&mut shared).unwrap_err(), Inconclusive::OtherTraffic, "{limiter}");
        assert_eq!(shared.allowed.requests, 1495);
    }
}

#[test]
fn a_window_beyond_the_budget_is_not_guessed() {
    let capacity = standard(&json!({ "tpm": 10_000_000, "rpm": 60_000 }));
    let finding = probe(&mut link(capacity, 1)).unwrap();
    assert!(finding.not_told.contains(&Unknown::RequestWindow), "{finding:?}");
}

/// Probes 70 s into random traffic that is charged `share` of the TPM. Says whether the cap was told.
fn probe_quickly(truth: &Value, share: f64, seed: u64) -> bool {
    let Capacity::Standard(settings) = standard(truth) else { unreachable!() };
    let unknown = DeploymentSettings::new("d", "gpt-4o", Capacity::Unlimited);
    let (rules, mut link) = (settings.rules(&unknown.model), link(standard(truth), seed));
    let mut at = Time::ZERO;
    while share > 0.0 && at < Time::MINUTE * 2 {
        let size = link.rng.random_range(100..(rules.tpm / 20).min(3000));
        let other = Attempt::new(size, 50, Some(size / 2));
        let charge = size + if rules.charges_cap { size / 2 } else { 0 };
        let minutes = charge as f64 / (share * rules.tpm as f64);
        at += Time::MINUTE.scaled(-minutes * link.rng.random::<f64>().ln());
        link.traffic.push((at, other));
    }
    link.traffic.reverse();
    link.now = Time::from_secs(70);
    let found = quick::quick(&mut link, &unknown, Api::Chat).unwrap();
    let case = format!("{truth} {share} {seed}: {found:?}");
    let found = found.expect(&case);
    assert!(
        link.refused == 0 && link.allowed.requests >= 1493 && link.most_charged * 20 < rules.tpm,
        "{case}"
    );
    assert_eq!(found.header_generation, Some(rules.limiter), "{case}");
    assert!(found.charges_cap.is_none_or(|told| told == rules.charges_cap), "{case}");
    match found.standard {
        Some(told) => {
            assert_eq!((told.tpm.get(), told.rpm.unwrap().get()), (rules.tpm, rules.rpm), "{case}")
        }
        None => assert!(share > 0.0 && rules.limiter == Profile::Observed2024, "{case}"),
    }
    found.charges_cap.is_some()
}

#[test]
fn a_quick_probe_is_right_when_idle_and_never_wrong_beside_other_traffic() {
    for limiter in Profile::ALL {
        for charges_cap in [true, false] {
            let truths = [10_000, 30_000, 150_000, 1_000_000]
                .map(|tpm| json!({ "tpm": tpm, "limiter": limiter, "charges_cap": charges_cap }));
            assert!(truths.iter().all(|truth| probe_quickly(truth, 0.0, 1)), "{limiter}");
            let told = truths
                .each_ref()
                .map(|truth| (0..25).filter(|&seed| probe_quickly(truth, 0.5, seed)).count());
            eprintln!("{limiter}, charges_cap {charges_cap}: told {told:?} times of 25");
            assert!(told.iter().sum::<usize>() > 50, "{limiter}: {told:?}");
        }
    }
}
