//! What other programs wrote, through the command that reads it.

use serde_json::{Value, json};

use super::{Mutator, fuzz};
use crate::support::Lab;

/// Damages one of `samples`, and writes them to the files `0`, `1` and so on.
fn through(target: &str, samples: &[Vec<Value>], command: &'static str) {
    let make = |random: &mut Mutator| {
        let mut files = samples.to_vec();
        let lines = &mut files[random.below(samples.len())];
        for _ in 0..random.pick([1, 2, 5]) {
            let line = random.below(lines.len());
            random.value(&mut lines[line], &samples[0]);
        }
        json!(files).to_string().into()
    };
    fuzz(target, 15, make, move |input| {
        let (lab, files) = (Lab::new(), serde_json::from_slice::<Vec<Vec<Value>>>(input).unwrap());
        for (name, lines) in files.iter().enumerate() {
            lab.write(
                &name.to_string(),
                Vec::from_iter(lines.iter().map(Value::to_string)).join("\n"),
            );
        }
        let ran = lab.run(command);
        assert!([0, 2, 3].contains(&ran.code), "{}", ran.stderr);
        ran.code != 2
    });
}

#[test]
fn lists_of_deployments_and_quotas() {
    let lists = [
        include_str!("../../exports/az-deployment-list.json"),
        include_str!("../../exports/az-usage-list.json"),
    ];
    through("lists", &lists.map(|text| vec![text.parse().unwrap()]), "init --from 0 --from 1");
}

#[test]
fn a_proxy_s_recording() {
    let recording = crate::proxy::recording_of_three_calls();
    let lines = recording.lines().map(|line| line.parse().unwrap()).collect();
    through("recording", &[lines], "probe --from 0");
}
