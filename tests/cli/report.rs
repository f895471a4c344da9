use serde_json::Value;

use crate::support::Lab;

/// A lab with one of `tests/reports` as its scenario.
fn lab(name: &str) -> Lab {
    let path = format!("{}/tests/reports/{name}.yaml", env!("CARGO_MANIFEST_DIR"));
    Lab::with(&std::fs::read_to_string(path).unwrap())
}

/// The verdict and the advice, which the page, the Markdown and the terminal must all carry.
fn verdict(name: &str, flags: &str) -> String {
    let lab = lab(name);
    let run = lab.run(&format!("run scenario.yaml --out out --format md {flags}"));
    let markdown = lab.read("out/report.md");
    let headline = markdown.split("**").nth(1).unwrap();
    assert!(lab.read("out/report.html").contains(headline), "{headline}");
    assert!(run.stdout.replace('\n', " ").contains(headline), "{headline}");
    markdown.split("### Strategies").next().unwrap().to_owned()
}

#[track_caller]
fn assert_says(text: &str, wanted: &[&str], unwanted: &[&str]) {
    wanted.iter().for_each(|words| assert!(text.contains(words), "no `{words}` in:\n{text}"));
    unwanted.iter().for_each(|words| assert!(!text.contains(words), "`{words}` in:\n{text}"));
}

#[test]
fn a_burst_within_both_limits_is_put_down_to_the_request_window() {
    // 300 RPM is 5 a second.
    let wanted = [
        "5 in each 1 s window, refused 1 attempt",
        "6 in 1 s, 6 in 10 s and 6 in 60 s",
        "Spread the bursts",
    ];
    assert_says(&verdict("request-window", ""), &wanted, &["Raise the quota", "max_tokens"]);
}

#[test]
fn unused_cap_is_named_only_under_a_limiter_that_charges_it() {
    // Nine are admitted: 9 × 50,000 charged, of which 9 × 15,500 unused.
    let wanted = ["charged 450K tokens", "31.0% of the charge", "Lower max_tokens"];
    assert_says(&verdict("unused-cap", ""), &wanted, &[]);
    let prompts_only = "--set deployments.main.standard.limiter=observed-2025 --set deployments.main.standard.tpm=300K";
    assert_says(
        &verdict("unused-cap", prompts_only),
        &["The token limit", "Raise the quota"],
        &["max_tokens"],
    );
}

#[test]
fn an_oversized_request_is_not_told_to_wait() {
    let wanted = [
        "No request succeeded",
        "oversized",
        "(30K a minute)",
        "up to 24 h",
        "No retry or wait can help",
    ];
    assert_says(&verdict("oversized", ""), &wanted, &["Queue requests", "max_tokens"]);
}

#[test]
fn a_capacity_refusal_never_advises_more_quota() {
    let wanted = ["shared capacity, not your quota", "up to 20 s", "More quota will not help"];
    assert_says(&verdict("capacity", ""), &wanted, &["Raise the quota"]);
    // Here the retries after the outage also fill the request limit, which the load itself fits.
    let aftershock = "--set deployments.main.standard.rpm=120 --set strategies.app=tenacity";
    assert_says(
        &verdict("capacity", aftershock),
        &["More quota will not help"],
        &["Raise the quota"],
    );
}

#[test]
fn a_request_limit_that_only_retries_fill_is_no_reason_to_buy() {
    // Ten requests fit the window of 20, but the eight that the token limit refuses retry at once.
    let flags = "--set 'deployments.main.standard={tpm: 100K, rpm: 120, window_phase: 0s}' \
        --set 'strategies.app={retry: {retries: 10, base: 1ms, hint: ignore}}'";
    let unwanted = ["The request limit rises", "Spread the bursts"];
    assert_says(&verdict("unused-cap", flags), &["retries filled it", "Retry less"], &unwanted);
}

#[test]
fn slow_replies_are_not_blamed_on_throttling() {
    let flags = "--set deployments.main.standard.rpm=600 --set workloads.calls.deadline=100ms";
    let wanted = ["6 came back after the deadline", "Throttling is not the cause"];
    assert_says(&verdict("request-window", flags), &wanted, &["quota"]);
}

#[test]
fn a_calm_run_gets_its_headroom_and_no_advice() {
    // Six requests of the ten that a window allows.
    let text = verdict("request-window", "--set deployments.main.standard.rpm=600");
    assert_says(
        &text,
        &["none was throttled", "request limit of “main”, which peaked at 60.0%"],
        &["What to change"],
    );
    assert_says(&verdict("no-requests", ""), &["No requests arrived"], &["What to change"]);
}

#[test]
fn twelve_strategies_over_a_day_stay_under_two_megabytes() {
    let lab = lab("twelve-strategies");
    lab.run("run scenario.yaml -o out --set 'workloads.chat.stages=[steady: {rate: 1/min, for: 24h}]' --set deployments.main.standard.tpm=3K");
    let page = lab.read("out/report.html");
    assert_eq!(page.matches("Requests and retries with").count(), 24, "a caption and a label each");
    assert!(page.len() < 2_000_000, "{}", page.len());
}

#[test]
fn names_stay_text_in_every_format() {
    let lab = lab("awkward-names");
    lab.run("run scenario.yaml --out out --format markdown,csv,svg").exits(1);
    for file in ["report.html", "junit.xml", "charts/on-time.svg", "charts/tokens-1.svg"] {
        assert_says(&lab.read(&format!("out/{file}")), &[], &["<script>", "<img", "</svg><b>"]);
    }
    let markdown = lab.read("out/report.md");
    assert_says(&markdown, &[r"a\|b", r"\<img src"], &["[x](y)", "@all", " <img"]);
    let csv = lab.read("out/series.csv");
    for row in csv::ReaderBuilder::new().has_headers(false).from_reader(csv.as_bytes()).records() {
        assert!(row.unwrap().iter().all(|cell| !cell.starts_with(['=', '+', '-', '@'])));
    }
}

#[test]
fn the_series_adds_up_to_the_summary() {
    let lab = lab("capacity");
    let summary = lab.run("run scenario.yaml --out out --format csv --json").exits(0).json();
    let csv = lab.read("out/series.csv");
    let rows: Vec<Value> = csv::Reader::from_reader(csv.as_bytes())
        .deserialize::<std::collections::BTreeMap<String, String>>()
        .map(|row| serde_json::json!(row.unwrap()))
        .collect();
    for column in ["requests", "attempts", "throttled"] {
        let sum: u64 =
            rows.iter().map(|row| row[column].as_str().unwrap().parse::<u64>().unwrap()).sum();
        assert_eq!(summary["strategies"]["openai-python"][column], sum, "{column}");
    }
}

#[test]
fn report_rebuilds_each_kind_byte_for_byte() {
    for (scenario, command) in
        [("capacity", "run"), ("capacity", "compare --seeds 2"), ("reserved", "plan")]
    {
        let lab = lab(scenario);
        lab.run(&format!("{command} scenario.yaml --out first --format md,csv")).exits(0);
        lab.run("report first --out second --format md,csv").exits(0);
        for file in ["report.html", "report.md", "series.csv", "summary.json"] {
            assert!(
                lab.read(&format!("first/{file}")) == lab.read(&format!("second/{file}")),
                "{command}: {file}"
            );
        }
        std::fs::remove_file(lab.path("first/report.html")).unwrap();
        lab.run("report first --format svg").exits(0);
        assert!(lab.path("first/report.html").exists() && lab.path("first/charts").exists());
    }
}

#[test]
fn newer_damaged_and_missing_results_are_refused() {
    let lab = lab("oversized");
    lab.run("run scenario.yaml --out out").exits(0);
    let saved = lab.read("out/results.json");
    lab.write("out/results.json", saved.replacen(r#""format":2"#, r#""format":3"#, 1));
    assert_says(&lab.run("report out").exits(2).stderr, &["format 3", "upgrade"], &[]);
    lab.write("out/results.json", &saved[..saved.len() / 2]);
    assert_says(&lab.run("report out").exits(2).stderr, &["results.json is damaged"], &[]);
    assert_says(&lab.run("report nowhere").exits(2).stderr, &["cannot read nowhere"], &[]);
}

#[test]
fn replacing_results_leaves_no_report_of_the_earlier_run() {
    let lab = lab("twelve-strategies");
    lab.run("run scenario.yaml --out out --format md,csv,svg").exits(1);
    lab.write("out/charts/mine.svg", "<svg/>");
    lab.run("run scenario.yaml --out out --force --set expect=[]").exits(0);
    for file in ["report.md", "series.csv", "junit.xml", "charts/on-time.svg"] {
        assert!(!lab.path("out").join(file).exists(), "{file}");
    }
    assert!(lab.path("out/charts/mine.svg").exists());
}

#[test]
fn the_demo_bears_its_story_out() {
    let lab = Lab::new();
    let story = lab.run("demo --out out").exits(0).stdout;
    assert_says(
        &story,
        &["A burst", "make it worse", "Pacing fixes it", "plan the quota", "simulated"],
        &["\x1b"],
    );
    let read = |file| serde_json::from_str::<Value>(&lab.read(file)).unwrap();
    let summary = read("out/summary.json");
    let figure = |name: &str, figure: &str| summary["strategies"][name][figure].as_f64().unwrap();
    assert!(figure("sdk", "on_time") < figure("no-retry", "on_time") - 0.05);
    assert!(figure("sdk", "throttled") > 2.0 * figure("no-retry", "throttled"));
    assert!(figure("adaptive", "on_time") > 0.97);
    let plan = read("out/plan/summary.json");
    let needs = |index: usize| plan["by_strategy"][index]["size"]["tpm"].as_u64().unwrap();
    assert!(needs(2) < needs(0));
}

#[test]
fn demo_runs_a_bundled_scenario_by_name() {
    let lab = Lab::new();
    assert_eq!(lab.run("demo burst-window --json").exits(0).json()["name"], "burst-window");
    assert_says(&lab.run("demo burst-windw").exits(2).stderr, &["burst-window"], &[]);
}

#[test]
fn a_gateway_that_limits_its_clients_is_not_told_to_raise_a_quota() {
    let gateway = "--set 'deployments.front={gateway: {pool: [main], consumer_tpm: 2000}}'";
    let flags = format!(
        "{gateway} --set workloads.calls.deployment=front --set workloads.calls.prompt_tokens=900"
    );
    assert_says(&verdict("request-window", &flags), &["Raise consumer"], &["Raise the quota"]);
}
