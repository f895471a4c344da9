//! What a released version saved opens whole, and gives reports that are compared with snapshots.
//! `tests/released/format-1` was written by commit f337e23, and is never made again.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::Lab;

const KINDS: [&str; 5] = ["run", "compare", "plan", "audit", "live"];

fn released(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/format-1").join(name)
}

/// A lab with the scenario, and the results of `kind` in the folder `saved`.
fn lab(kind: &str) -> Lab {
    let lab = Lab::with(&std::fs::read_to_string(released("scenario.yaml")).unwrap());
    std::fs::create_dir(lab.path("saved")).unwrap();
    for file in released(kind).read_dir().unwrap().map(Result::unwrap) {
        std::fs::copy(file.path(), lab.path("saved").join(file.file_name())).unwrap();
    }
    lab
}

#[track_caller]
fn assert_keeps(now: &Value, before: &Value, place: &str) {
    match before {
        Value::Object(fields) => fields.iter().for_each(|(key, field)| {
            let kept = now.get(key).unwrap_or_else(|| panic!("{place}.{key} is gone"));
            assert_keeps(kept, field, &format!("{place}.{key}"));
        }),
        Value::Array(items) => {
            assert_eq!(now.as_array().map(Vec::len), Some(items.len()), "{place}");
            items.iter().zip(0..).for_each(|(item, at)| assert_keeps(&now[at], item, place));
        }
        // Sentences no longer put backticks around names.
        Value::String(text) => assert_eq!(
            now.as_str().map(|it| it.replace('`', "")),
            Some(text.replace('`', "")),
            "{place}"
        ),
        _ => assert_eq!(now, before, "{place}"),
    }
}

#[test]
fn the_scenario_is_valid() {
    assert!(lab("run").run("check scenario.yaml").exits(0).stdout.contains("scenario is valid"));
}

#[test]
fn each_kind_of_result_gives_its_whole_summary_again() {
    for kind in KINDS {
        let lab = lab(kind);
        let before: Value = lab.read("saved/summary.json").parse().unwrap();
        assert_keeps(&lab.run("report saved --json --out again").exits(0).json(), &before, kind);
        // It is saved in today's format, which must lose nothing either.
        assert_keeps(&lab.run("report again --json").exits(0).json(), &before, kind);
    }
}

#[test]
fn summaries_serve_as_baselines() {
    let compare = "compare --seeds 2 --set deployments.main.standard.limiter=documented";
    for (kind, command) in [("run", "run"), ("compare", compare)] {
        let ran = lab(kind).run(&format!("{command} scenario.yaml --baseline saved --json"));
        let summary = ran.json();
        let checks = summary["checks"].as_array().unwrap().iter();
        let passed = checks.filter(|it| it["baseline"].is_object() && it["passed"] == true);
        // Five figures for each of two strategies.
        assert_eq!(passed.count(), 10, "{summary}");
    }
}

/// The page without its styles, script and drawings, which the browser tests look at.
fn outline(mut html: String) -> String {
    for element in ["style", "script", "svg"] {
        let closing = format!("</{element}>");
        while let Some((start, end)) = html.find(&format!("<{element}")).zip(html.find(&closing)) {
            html.replace_range(start..end + closing.len(), "");
        }
    }
    html.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

#[test]
fn reports_match_their_snapshots() {
    for kind in KINDS {
        let lab = lab(kind);
        let terminal = lab.run("report saved --format md --out out").exits(0).stdout;
        let summary: Value = lab.read("out/summary.json").parse().unwrap();
        insta::assert_snapshot!(format!("{kind}-terminal"), terminal);
        insta::assert_snapshot!(format!("{kind}-markdown"), lab.read("out/report.md"));
        insta::assert_snapshot!(format!("{kind}-page"), outline(lab.read("out/report.html")));
        insta::assert_snapshot!(format!("{kind}-verdict"), format!("{:#}", summary["verdict"]));
    }
}
