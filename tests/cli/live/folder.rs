//! An output folder may be one that the user keeps other things in.

use std::fs;

use super::scripted::{Act, Scripted, served};
use super::*;

const THEIRS: [&str; 5] =
    ["charts/latency.svg", "junit.xml", "report.md", "series.csv", "report.html"];

#[test]
fn the_users_own_files_survive_every_way_of_writing() {
    let server = Scripted::start(|_| served(""));
    let lab = Lab::with(&in_turn(3, "", "none"));
    fs::create_dir_all(lab.path("out/charts")).unwrap();
    THEIRS.iter().for_each(|name| lab.write(&format!("out/{name}"), "mine"));
    let all = "--format svg,md,csv,junit";
    let ran = lab.run_at(&server.url, all);
    assert!(ran.only().is_object() && ran.stderr.contains("report-throttlelab.html"), "{ran:?}");
    assert!(lab.read("out/charts/latency-throttlelab.svg").contains("<svg"));
    lab.run(&format!("report out {all}")).exits(0);
    lab.write("out/charts/copy.svg", lab.read("out/charts/on-time.svg"));
    lab.run("run scenario.yaml --out out").exits(2);
    lab.run("run scenario.yaml --out out --force").exits(0);
    THEIRS.iter().for_each(|name| assert_eq!(lab.read(&format!("out/{name}")), "mine"));
    // Theirs, their folder and copy, and the last run's results, summary and page.
    assert_eq!(files_in(&lab.path("out")).len(), THEIRS.len() + 5);

    lab.write("out/summary.json", r#"{"mine": 1}"#);
    lab.run_at(&server.url, "--force").stops(2, "summary.json was not written by throttlelab");
    assert_eq!(server.received().len(), 4);
}

#[test]
fn a_second_run_on_a_folder_is_refused_before_it_sends() {
    let server = Scripted::start(|_| Act::Stall(String::new()));
    let lab = Lab::with(&in_turn(3, "", "none"));
    let mut first = lab.live(&format!("--endpoint {}", server.url)).spawn().unwrap();
    wait_until(|| server.received().len() == 1);
    lab.run_at(&server.url, "--force").stops(2, "another throttlelab is writing to out");
    assert_eq!(server.received().len(), 1);
    first.kill().unwrap();
    first.wait().unwrap();
    lab.run("run scenario.yaml --out out").exits(0);
    assert_eq!(files_in(&lab.path("out")).len(), 3);
}

#[test]
fn force_leaves_nothing_of_an_earlier_result() {
    let server = Scripted::start(|_| served(""));
    let lab = Lab::with(&in_turn(1, "", "none"));
    let compare =
        format!("compare scenario.yaml --live --endpoint {} --cool-down 0 --seeds 2", server.url);
    finish(&mut lab.keyed(&format!("{compare} -o out --format md,csv,junit")));
    assert!(lab.path("out/attempts-seed-2.jsonl").exists());

    fs::create_dir(lab.path("released")).unwrap();
    for name in ["results.json", "summary.json"] {
        let released = format!("{}/tests/released/format-1/run/{name}", env!("CARGO_MANIFEST_DIR"));
        fs::copy(released, lab.path("released").join(name)).unwrap();
    }
    let name = lab.read("released/summary.json").parse::<Value>().unwrap()["name"].clone();
    lab.write(
        "released/junit.xml",
        format!("<?xml version=\"1.0\"?>\n<testsuites name={name} tests=\"0\"/>"),
    );
    for folder in ["out", "released"] {
        lab.run(&format!("run scenario.yaml --force --out {folder}")).exits(0);
        assert_eq!(files_in(&lab.path(folder)).len(), 3, "{folder}");
    }
}

#[cfg(unix)]
#[test]
fn a_terminated_simulation_leaves_nothing() {
    let lab = Lab::with(
        "deployments: { main: { standard: { tpm: 1M } } }
workloads: { chat: { stages: [steady: { rate: 1000/s, for: 24h }] } }",
    );
    for command in ["run scenario.yaml --records -o a/b", "compare scenario.yaml"] {
        let child = lab.keyed(command).spawn().unwrap();
        wait_until(|| files_in(&lab.path("")).len() > 3);
        signal(&child, "TERM");
        after(child).exits(130);
        assert_eq!(files_in(&lab.path("")), [lab.path("scenario.yaml")]);
    }
}

#[test]
fn files_of_keys_stay_out_of_images_and_commits() {
    for (file, pattern) in [(".dockerignore", "**/*.env"), (".gitignore", "*.env")] {
        let patterns =
            fs::read_to_string(format!("{}/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        assert!(patterns.lines().any(|line| line == pattern), "{file}");
    }
}
