//! Splits a scenario's load, caps and client limits so that its shards add up to the whole.

use throttlelab_core::units::{Count, Factor};

use super::{Scenario, Shard, Strategy};

impl Shard {
    /// Leaves this shard's part of the load, the caps and the client-side limits.
    pub fn divide(self, scenario: &mut Scenario) -> Result<(), String> {
        let part = 1.0 / self.of as f64;
        for workload in &mut scenario.workloads {
            workload.shard = self;
            if let Some(batch) = &mut workload.settings.batch {
                self.split("items", Some(&mut batch.items))?;
                self.split("workers", Some(&mut batch.workers))?;
                batch.rate = batch.rate.map(|rate| rate.scaled(part));
            }
        }
        let safety = &mut scenario.safety;
        safety.max_cost = safety.max_cost.map(|cost| Factor::clamped(cost.get() * part));
        self.split("max_requests", safety.max_requests.as_mut())?;
        self.split("max_total_tokens", safety.max_total_tokens.as_mut())?;
        self.split("max_tpm", safety.max_tpm.as_mut())?;
        if let Some(rpm) = safety.max_rpm.filter(|rpm| self.of > 1 && rpm.get() / self.of < 6) {
            return Err(format!(
                "`max_rpm` is {rpm}, and each of {} shards needs 6, to send one request in 10 s; raise it, or use fewer shards",
                self.of
            ));
        }
        self.split("max_rpm", safety.max_rpm.as_mut())?;
        // A shard with no share of these stops at its first.
        for stop in [&mut safety.max_throttled, &mut safety.max_spillovers].into_iter().flatten() {
            *stop = Count::clamped(self.share(stop.get()));
        }
        scenario.strategies.iter_mut().try_for_each(|strategy| self.divide_limits(strategy))
    }

    fn divide_limits(self, strategy: &mut Strategy) -> Result<(), String> {
        let queue = &mut strategy.policy.queue;
        self.split("concurrency", queue.concurrency.as_mut())?;
        self.split("rpm", queue.rpm.as_mut())?;
        self.split("tpm", queue.tpm.as_mut())?;
        self.split("capacity", queue.capacity.as_mut())?;
        if let Some(aimd) = &mut queue.aimd {
            self.split("aimd.max", Some(&mut aimd.max))?;
            for bound in [&mut aimd.start, &mut aimd.min] {
                *bound = Count::clamped(self.share(bound.get()));
            }
        }
        for budget in strategy.policy.retry.iter_mut().filter_map(|layer| layer.budget.as_mut()) {
            self.split("reserve", Some(&mut budget.reserve))?;
        }
        let consumer = strategy.policy.route.as_mut().and_then(|route| route.consumer_tpm.as_mut());
        self.split("consumer_tpm", consumer)
    }

    fn split<const MIN: u64, const MAX: u64>(
        self,
        name: &str,
        count: Option<&mut Count<MIN, MAX>>,
    ) -> Result<(), String> {
        let Some(count) = count else { return Ok(()) };
        if count.get() / self.of < MIN {
            return Err(format!(
                "`{name}` is {count}, too little to divide among {} shards; raise it, or use fewer shards",
                self.of
            ));
        }
        *count = Count::clamped(self.share(count.get()));
        Ok(())
    }

    /// The shares of all shards add up to `total`.
    fn share(self, total: u64) -> u64 {
        total / self.of + u64::from(self.index < total % self.of)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::Source;
    use crate::workload::Arrivals;

    fn shards(scenario: &str, of: u64) -> Result<Vec<Scenario>, String> {
        let whole = Source::from_text("s", &format!("deployments: {{ d: {{}} }}\n{scenario}"))
            .load()
            .unwrap();
        let part = |index| {
            let mut part = whole.clone();
            Shard { index, of }.divide(&mut part).map(|()| part)
        };
        (0..of).map(part).collect()
    }

    #[test]
    fn the_shards_start_exactly_the_requests_of_the_whole() {
        let scenario = "workloads:
  a: { clients: 3, prompt_tokens: { uniform: { min: 1, max: 999 } }, stages: [steady: { rate: 9/s, for: 9s }] }
  b: { agent: { steps: 2, deadline: 1m }, prompt_tokens: { uniform: { min: 1, max: 999 } }, stages: [burst: { requests: 7 }] }";
        let requests = |of| {
            let mut all = Vec::new();
            for part in shards(scenario, of).unwrap() {
                let mut arrivals = Arrivals::new(&part.workloads, 1);
                while arrivals.next_at().is_some() {
                    all.extend(
                        arrivals.pop().map(|new| (new.id, new.arrival, new.client, new.shape)),
                    );
                }
            }
            all.sort_by_key(|request| request.0);
            all
        };
        assert!(requests(1).len() > 50);
        assert_eq!([requests(3), requests(4)], [requests(1), requests(1)]);
    }

    #[test]
    fn caps_and_limits_add_up_to_the_whole() {
        let scenario = "safety: { max_requests: 10, max_cost: 2 }\nstrategies: { s: { queue: { concurrency: 6 } } }";
        let parts = shards(scenario, 4).unwrap();
        let each = |of: fn(&Scenario) -> u64| parts.iter().map(of).collect::<Vec<_>>();
        assert_eq!(each(|part| part.safety.max_requests.unwrap().get()), [3, 3, 2, 2]);
        assert_eq!(
            each(|part| part.strategies[0].policy.queue.concurrency.unwrap().get()),
            [2, 2, 1, 1]
        );
        assert_eq!(parts[3].safety.max_cost.unwrap().get(), 0.5);
        assert!(shards(scenario, 7).unwrap_err().contains("`concurrency` is 6"));
    }
}
