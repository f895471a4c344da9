use crate::support::Lab;

const GOOD: &str = "deployments:
  main:
    model: gpt-4o
    standard:
      tpm: 150_000
workloads:
  chat:
    stages:
      - steady: { rate: 2/s, for: 10s }
    prompt_tokens: 800
strategies:
  sdk: openai-python
expect:
  - on_time >= 99%
";

#[test]
fn each_mistake_gets_its_line_its_value_and_its_fix() {
    let steady = "steady: { rate: 2/s, for: 10s }";
    let standard = "standard:\n      tpm: 150_000";
    for (good, bad, line, says) in [
        ("tpm:", "tmp:", 5, "unknown key `tmp`; did you mean `tpm`?"),
        ("gpt-4o", "gpt4o", 3, "did you mean `gpt-4o`?"),
        ("openai-python", "openai-pyton", 12, "did you mean `openai-python`?"),
        ("steady", "stedy", 9, "did you mean `steady`?"),
        ("on_time", "ontime", 14, "did you mean `on_time`?"),
        ("prompt_tokens: 800", "deployment: mian", 10, "did you mean `main`?"),
        ("150_000", ".nan", 5, "`.nan` is not a whole number from 1"),
        ("150_000", "0", 5, "`0` is not a whole number from 1"),
        ("150_000", "150,000", 5, "leave out the commas"),
        ("2/s", "-2/s", 9, "`-2/s` is negative"),
        ("2/s", "0/s", 9, "pause"),
        ("2/s", "2", 9, "write 2/s or 2/min"),
        ("10s", "10", 9, "write 10s"),
        ("10s", "0s", 9, "lasts 0s"),
        ("800", "0", 10, "above zero"),
        ("800", "{ uniform: { min: 9, max: 1 } }", 10, "swap them"),
        ("99%", "99", 14, "such as 99% or 0.99"),
        ("on_time >= 99%", "latency.p95 < 10", 14, "has no unit"),
        ("gpt-4o", "acme-1", 3, "give its `rpm` beside its `tpm`"),
        ("    prompt", "\tprompt", 10, "spaces, not tabs"),
        ("model: ", "model:\u{a0}", 4, "line 3 has a no-break space"),
        ("deployments:", "```yaml\ndeployments:", 1, "Markdown fence"),
        ("prompt_tokens: 800", "stages: []", 10, "duplicate"),
        (standard, "provisioned: { ptu: 15, spillover: main }", 4, "never chains or forms a cycle"),
        (steady, "steady: { rate: 1e8/s, for: 1d }", 7, "the limit for a run is 2,000,000,000"),
        (
            steady,
            "repeat: { times: 10M, stages: [repeat: { times: 10M, stages: [pause: 1ms] }] }",
            9,
            "fewer times",
        ),
        (
            "openai-python",
            "{ retry: [{ retries: 999 }, { retries: 999 }] }",
            12,
            "1,000,000 attempts",
        ),
    ] {
        let lab = Lab::with(&GOOD.replace(good, bad));
        let stderr = lab.run("run scenario.yaml").exits(2).stderr;
        assert!(
            stderr.contains(&format!("scenario.yaml:{line}:")) && stderr.contains(says),
            "{bad}: {stderr}"
        );
        assert!(!lab.path("reports").exists());
    }
}

#[test]
fn a_mistake_in_set_names_the_setting() {
    let lab = Lab::with(GOOD);
    for (setting, says) in [
        ("workloads.chat.max_token=5", "did you mean `max_tokens`?"),
        ("strategies.skd.retry.retries=5", "did you mean `sdk`?"),
        ("workloads.chat.stages.3.steady.rate=1/s", "a list of 1"),
        ("seed", "path=value"),
    ] {
        let stderr = lab.run(&format!("run scenario.yaml --set {setting}")).exits(2).stderr;
        assert!(stderr.contains(says), "{stderr}");
    }
}

#[test]
fn a_closed_loop_without_latency_is_refused_only_in_virtual_time() {
    let lab = Lab::with(
        &GOOD
            .replace("steady: { rate: 2/s,", "concurrent: { users: 4,")
            .replace("model: gpt-4o", "latency: none"),
    );
    assert!(lab.run("run scenario.yaml").exits(2).stderr.contains("virtual time would freeze"));
    lab.run("check scenario.yaml").exits(0);
}

#[test]
fn an_alias_bomb_is_refused() {
    let mut bomb = "a0: &a0 [1, 1, 1, 1, 1, 1, 1, 1, 1]\n".to_owned();
    for level in 1..12 {
        bomb +=
            &format!("a{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 9].join(", "));
    }
    assert!(Lab::with(&bomb).run("check scenario.yaml").exits(2).stderr.contains("fewer aliases"));
}

#[test]
fn files_that_are_no_scenario_are_named_for_what_they_are() {
    let lab = Lab::with("# nothing yet\n");
    lab.write("huge.yaml", "#".repeat(5 << 20));
    for (file, says) in [
        ("scenario.yaml", "is empty"),
        ("missing.yaml", "cannot read missing.yaml"),
        ("huge.yaml", "over 4 MiB"),
    ] {
        assert!(lab.run(&format!("run {file}")).exits(2).stderr.contains(says), "{file}");
    }
}

#[test]
fn a_pasted_key_is_not_echoed() {
    let key = "0123456789abcdef0123456789abcdef";
    let lab = Lab::with(&GOOD.replace("model: gpt-4o", &format!("live: {{ api_key: {key} }}")));
    let stderr = lab.run("check scenario.yaml").exits(2).stderr;
    assert!(stderr.contains("api_key_env") && !stderr.contains(key), "{stderr}");
}

#[test]
fn a_scenario_saved_on_windows_gives_the_same_result() {
    let lab = Lab::with(GOOD);
    let windows = format!("\u{feff}{}", GOOD.replace('\n', "\r\n"));
    let clean = lab.run("run scenario.yaml --json").exits(0).stdout;
    for bytes in
        [windows.clone().into_bytes(), windows.encode_utf16().flat_map(u16::to_le_bytes).collect()]
    {
        lab.write("scenario.yaml", bytes);
        assert_eq!(lab.run("run scenario.yaml --json").exits(0).stdout, clean);
    }
}

#[test]
fn the_largest_limits_are_valid() {
    let limits = "--set deployments.main.standard.tpm=1e10 --set deployments.main.standard.rpm=1e9";
    Lab::with(GOOD).run(&format!("run scenario.yaml {limits}")).exits(0);
}

#[test]
fn what_would_not_fit_in_memory_is_refused_with_an_estimate() {
    let many_clients = "--set workloads.chat.clients=1M --set strategies.it=adaptive";
    let burst = r#"--set 'workloads.chat.stages=[burst: { requests: 10M }]'"#;
    for (flags, largest) in [(many_clients, "its clients"), (burst, "arrive at once")] {
        let stderr = Lab::with(GOOD).run(&format!("run scenario.yaml {flags}")).exits(2).stderr;
        assert!(stderr.contains(" GB of memory") && stderr.contains(largest), "{stderr}");
    }
}

#[test]
fn a_saved_file_past_the_limit_is_refused_unread() {
    let lab = Lab::with(GOOD);
    std::fs::File::create(lab.path("results.json")).unwrap().set_len(1 << 30).unwrap();
    for command in ["report .", "run scenario.yaml --baseline results.json"] {
        assert!(lab.run(command).exits(2).stderr.contains("1 GiB, the limit"), "{command}");
    }
}
