use super::*;

const UNKNOWN: &str = "deployments:\n  main: { model: gpt-4o }\n";

fn mock_of(capacity: &str) -> throttlelab_mock::http::RunningServer {
    let lab = Lab::with(&format!("deployments:\n  main: {{ model: gpt-4o, {capacity} }}\n"));
    lab.own_mock().start().unwrap()
}

#[test]
#[ignore = "takes a minute and a half"]
fn told_nothing_it_recovers_each_limiter_from_the_mock() {
    let truths = [
        "standard: { tpm: 30000, rpm: 180, limiter: documented }",
        "standard: { tpm: 30000, rpm: 180, limiter: observed-2024 }",
        "standard: { tpm: 30000, rpm: 180, limiter: observed-2025 }",
        "standard: { tpm: 30000, rpm: 180, limiter: observed-2026 }",
        "standard: { tpm: 50000, rpm: 300, limiter: documented, rpm_window: 1s }",
        "provisioned: { ptu: 50, bucket_depth: 1m }",
    ];
    let probe = |truth| {
        let (mock, lab) = (mock_of(truth), Lab::with(UNKNOWN));
        let ran = finish(
            &mut lab.keyed(&format!("probe scenario.yaml --live --endpoint {}", mock.url())),
        );
        eprintln!("{}{}", ran.stdout, ran.stderr);
        assert!(ran.code == 0 && ran.stdout.contains(truth), "{truth}: {ran:?}");
        Source::from_text("pasted", &ran.stdout).load().unwrap();
    };
    std::thread::scope(|scope| _ = truths.map(|truth| scope.spawn(move || probe(truth))));
}

#[test]
fn a_deployment_in_use_is_inconclusive_and_gets_no_burst() {
    let (mock, lab) = (mock_of("provisioned: { ptu: 15 }"), Lab::with(UNKNOWN));
    mock.mock().send(&throttlelab_mock::service::Attempt::new(30_000, 1, Some(1)));
    let ran =
        finish(&mut lab.keyed(&format!("probe scenario.yaml --live --endpoint {}", mock.url())));
    ran.stops(3, "inconclusive");
    assert_eq!(mock.mock().stats().total.attempts, 2);
}

#[test]
fn saved_results_are_fitted_and_set_beside_each_profile() {
    let truth = "standard: { tpm: 3000, rpm: 600, limiter: observed-2025 }";
    let mock = mock_of(&format!("{truth}, latency: none"));
    // The scenario has the right limits, but names no limiter.
    let lab = Lab::with(&in_turn(40, "", "none").replace("tpm: 10M", "tpm: 3000, rpm: 600"));
    // The test request leaves room for 29 prompts of 100 tokens.
    assert_eq!(lab.run_at(&mock.url(), "").only()["throttled"], 11);
    drop(mock);
    let fitted = finish(&mut lab.keyed("probe scenario.yaml --from out"));
    assert!(fitted.stdout.contains(truth), "{fitted:?}");

    assert!(lab.read("out/report.html").contains("Charged tokens and advice here assume"));
    let saved = finish(&mut lab.keyed("report out --json")).json();
    let predicted = |limiter: &str| {
        let mut rows = saved["predictions"][0]["limiters"].as_array().unwrap().iter();
        rows.find(|row| row["limiter"] == limiter).unwrap()["most_throttled"].clone()
    };
    // 3,000 tokens hold 30 prompts, or 25 with their caps of 20.
    assert_eq!([predicted("observed-2025"), predicted("observed-2024")], [10, 15]);
}

#[test]
fn a_quick_probe_tells_whether_the_cap_is_charged_without_a_429() {
    let probe = |(limiter, charges_cap): (&str, bool)| {
        let mock =
            mock_of(&format!("standard: {{ tpm: 150K, limiter: {limiter} }}, latency: none"));
        let command =
            format!("probe scenario.yaml --live --quick --json --endpoint {}", mock.url());
        let found = finish(&mut Lab::with(UNKNOWN).keyed(&command)).exits(0).json()["deployments"]
            [0]
        .clone();
        assert_eq!(
            (&found["charges_cap"], &found["header_generation"]),
            (&charges_cap.into(), &limiter.into())
        );
        assert_eq!(counts(&found["standard"], ["tpm", "rpm"]), [150_000, 900]);
        let total = mock.stop().total;
        assert!(
            total.attempts == total.served && total.attempts <= 7 && total.charged_tokens < 7500
        );
    };
    let limiters = [
        ("documented", true),
        ("observed-2024", true),
        ("observed-2025", false),
        ("observed-2026", false),
    ];
    std::thread::scope(|scope| _ = limiters.map(|limiter| scope.spawn(move || probe(limiter))));
}
