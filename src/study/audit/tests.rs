use throttlelab_core::units::Time;
use throttlelab_core::wire::Cause;
use throttlelab_mock::http::Answer;

use super::identity::Identity;
use super::traffic::{SeenAttempt, Traffic};
use super::*;
use crate::metrics::AuditFigures;
use crate::scenario::Expectation;

/// An attempt with this body, sent at this millisecond and served 50 ms later.
fn served(body: u64, at: u64) -> SeenAttempt {
    SeenAttempt {
        at: Time::from_millis(at),
        identity: Identity {
            body,
            prompt: body,
            unstamped: body,
            shape: body,
            ..Identity::default()
        },
        answer: Answer {
            status: 200,
            cause: None,
            error_code: None,
            served: true,
            is_scripted: false,
            retry_after: None,
            retry_after_ms: None,
            done: Time::from_millis(at + 50),
        },
        ..SeenAttempt::default()
    }
}

fn failed(body: u64, at: u64, status: u16) -> SeenAttempt {
    let mut seen = served(body, at);
    (seen.answer.status, seen.answer.served) = (status, false);
    seen
}

fn refused(body: u64, at: u64, hint: u64) -> SeenAttempt {
    let mut seen = failed(body, at, 429);
    seen.answer.cause = Some(Cause::Tokens);
    seen.answer.retry_after_ms = Some(Time::from_millis(hint));
    seen.answer.retry_after = Some(Time::from_secs(hint.div_ceil(1000)));
    seen
}

fn numbered(mut seen: SeenAttempt, retry: u64) -> SeenAttempt {
    seen.sdk_retry = Some(retry);
    seen
}

fn judged_after(
    attempts: impl IntoIterator<Item = SeenAttempt>,
    ending: ProgramEnd,
    expect: &[&str],
) -> Audit {
    judged_on(&Terms::default(), attempts, ending, expect)
}

fn judged_on(
    terms: &Terms,
    attempts: impl IntoIterator<Item = SeenAttempt>,
    ending: ProgramEnd,
    expect: &[&str],
) -> Audit {
    let mut attempts: Vec<SeenAttempt> = attempts.into_iter().collect();
    attempts.sort_by_key(|seen| seen.at);
    attempts.iter_mut().zip(0..).for_each(|(seen, id)| seen.id = id);
    let parse = |text: &&str| Expectation::parse(text, &AuditFigures::default(), &[]).unwrap();
    let expect: Vec<_> = expect.iter().map(parse).collect();
    let traffic = Traffic { attempts, ..Traffic::default() };
    Audit::of("s", "p", vec![Trial::judge(traffic, ending, Time::MINUTE, terms)], &expect)
}

fn judged(attempts: impl IntoIterator<Item = SeenAttempt>) -> Audit {
    judged_after(attempts, ProgramEnd::Succeeded, &[])
}

fn found(audit: &Audit) -> Vec<(RetryFault, u64)> {
    audit.findings.iter().map(|finding| (finding.figure, finding.count)).collect()
}

#[test]
fn a_repeat_is_a_retry_only_after_a_failure() {
    let audit = judged([refused(1, 0, 300), served(2, 10), served(1, 350), served(1, 500)]);
    assert_eq!((audit.figures.requests, audit.figures.attempts), (3, 4));
    assert!(audit.passed && audit.findings.is_empty());
}

#[test]
fn told_to_wait_50_seconds_a_job_calls_every_second() {
    let calls = (0..50).map(|second| refused(1, second * 1000, 50_000 - second * 1000));
    // The last wait, of 950 ms against a hint of 1 s, is early too.
    let audit = judged(calls.chain([served(1, 50_000)]));
    assert_eq!((found(&audit), audit.passed), (vec![(RetryFault::EarlyRetries, 50)], false));
}

#[test]
fn an_expectation_replaces_the_default_for_its_figure() {
    let attempts = [refused(1, 0, 300), served(1, 100)];
    assert!(judged_after(attempts, ProgramEnd::Succeeded, &["early_retries <= 1"]).passed);
    assert!(
        !judged_after(
            attempts,
            ProgramEnd::Succeeded,
            &["early_retries <= 1", "amplification < 2"]
        )
        .passed
    );
}

#[test]
fn obeying_the_coarser_header_is_fine_and_a_long_sleep_is_not() {
    assert!(judged([refused(1, 0, 20), served(1, 1900)]).passed);
    assert_eq!(
        found(&judged([refused(1, 0, 300), served(1, 10_000)])),
        [(RetryFault::LateRetries, 1)]
    );
    let misread = judged([refused(1, 0, 2), served(1, 2060)]);
    assert!(matches!(
        misread.findings[0].evidence,
        FaultEvidence::Wait { reads_ms_as_seconds: true, .. }
    ));
}

#[test]
fn a_program_stopped_in_its_sleep_was_late_unless_it_had_moved_on() {
    let asleep = judged_after([refused(1, 0, 300)], ProgramEnd::TimedOut, &[]);
    assert_eq!(found(&asleep), [(RetryFault::LateRetries, 1)]);
    let busy = judged_after([refused(1, 0, 300), served(2, 59_000)], ProgramEnd::TimedOut, &[]);
    assert_eq!((found(&busy), busy.passed), (vec![(RetryFault::Abandoned, 1)], false));
}

#[test]
fn twelve_rounds_of_three_are_found_with_or_without_the_sdks_numbers() {
    let call = |nth: u64| refused(1, nth * 100 + nth / 3 * 500, 40);
    for audit in
        [judged((0..36).map(call)), judged((0..36).map(|nth| numbered(call(nth), nth % 3)))]
    {
        assert_eq!(audit.figures.amplification, Some(36.0));
        assert_eq!(
            found(&audit),
            [
                (RetryFault::NestedRetries, 11),
                (RetryFault::TooManyAttempts, 1),
                (RetryFault::Abandoned, 1)
            ]
        );
    }
    assert!(judged((0..16).map(|nth| refused(1, nth * 100, 40))).passed);
}

#[test]
fn identical_requests_at_once_are_not_taken_for_early_retries() {
    // The third is first sent after the others have been refused.
    let starts = [0, 10, 55];
    let twice = |start: u64| [refused(1, start, 300), served(1, start + 350)];
    let with_numbers = |start| twice(start).into_iter().zip(0..).map(|(seen, n)| numbered(seen, n));
    let audit = judged(starts.into_iter().flat_map(with_numbers));
    assert_eq!((audit.figures.requests, audit.passed), (3, true));

    // Without numbers, three slow replies in flight together show that there are three senders.
    let slowly = |mut seen: SeenAttempt| {
        seen.answer.done += Time::from_secs(seen.answer.served.into());
        seen
    };
    let audit = judged(starts.into_iter().flat_map(twice).map(slowly));
    assert_eq!((audit.figures.requests, audit.passed), (3, true));
}

#[test]
fn identical_requests_that_ignore_the_hint_are_still_caught() {
    let eager = |start: u64| [refused(1, start, 5000), served(1, start + 100)];
    for starts in [[0, 10, 20], [0, 1000, 2000]] {
        let audit = judged(starts.into_iter().flat_map(eager));
        assert_eq!((audit.figures.requests, audit.figures.early_retries), (3, 3));
    }
}

#[test]
fn retrying_what_can_never_succeed_fails() {
    let oversized = |at| {
        let mut seen = refused(1, at, 0);
        seen.answer.cause = Some(Cause::Oversized);
        seen
    };
    let audit = judged([
        oversized(0),
        oversized(60),
        oversized(120),
        failed(2, 0, 400),
        failed(2, 99, 400),
    ]);
    assert_eq!(
        found(&audit),
        [(RetryFault::OversizedRetries, 2), (RetryFault::BadRequestRetries, 1)]
    );
    assert!(audit.findings.iter().all(|finding| audit.fails_on(finding)));
}

#[test]
fn waiting_in_step_is_advice_and_jitter_clears_it() {
    let eight = |extra: u64| {
        judged((0..8).flat_map(|body| [refused(body, 0, 1000), served(body, 1050 + body * extra)]))
    };
    assert_eq!(
        (found(&eight(1)), eight(1).passed),
        (vec![(RetryFault::UnjitteredRetries, 8)], true)
    );
    assert_eq!(found(&eight(30)), []);
}

#[test]
fn a_run_that_tests_nothing_does_not_pass() {
    for (attempts, ending, problem) in [
        (vec![], ProgramEnd::Succeeded, AuditProblem::NothingSent),
        (vec![served(1, 0)], ProgramEnd::Succeeded, AuditProblem::NeverRefused),
        (
            vec![SeenAttempt { client_left: true, ..failed(1, 0, 200) }],
            ProgramEnd::Succeeded,
            AuditProblem::NeverRefused,
        ),
        (
            vec![failed(1, 0, 404)],
            ProgramEnd::Succeeded,
            AuditProblem::AllInvalid { status: 404, code: String::new() },
        ),
        (
            vec![refused(1, 0, 300), served(1, 400)],
            ProgramEnd::Failed(Some(7)),
            AuditProblem::ProgramFailed { code: Some(7) },
        ),
    ] {
        let audit = judged_after(attempts, ending, &[]);
        assert_eq!((audit.passed, audit.problems), (false, vec![problem]));
    }
}

fn faults(audit: &Audit) -> Vec<RetryFault> {
    audit.findings.iter().filter(|it| audit.fails_on(it)).map(|it| it.figure).collect()
}

fn is_untested(audit: &Audit, fault: RetryFault) -> bool {
    let is_checked = audit.checks.iter().any(|it| it.expectation.starts_with(&fault.figure()));
    !is_checked && audit.not_tested.iter().any(|it| it.figure == fault)
}

/// As a full audit knows a program that sends these when nothing is refused.
fn knowing(usual: impl IntoIterator<Item = SeenAttempt>) -> Terms {
    let usual = UsualCalls::new(usual.into_iter().map(|it| it.identity), false);
    Terms { usual: Some(Arc::new(usual)), ..Terms::default() }
}

/// With an id in its prompt that makes it differ from all others.
fn stamped(mut seen: SeenAttempt, stamp: u64) -> SeenAttempt {
    (seen.identity.body, seen.identity.prompt) = (1000 + stamp, 1000 + stamp);
    seen
}

#[test]
fn what_could_not_have_failed_is_not_tested() {
    // A fixed second outlasts the hint, and the request succeeds before any layer has given up.
    let scripted = |mut seen: SeenAttempt| {
        seen.answer.is_scripted = true;
        seen
    };
    let audit =
        judged([scripted(refused(1, 0, 300)), scripted(refused(1, 1050, 300)), served(1, 2100)]);
    let tested = Vec::from_iter(audit.checks.iter().map(|it| it.expectation.as_str()));
    assert_eq!((tested, audit.not_tested.len()), (vec!["late_retries == 0"], 8));

    let three = |number: fn(SeenAttempt, u64) -> SeenAttempt| {
        judged((0..5).map(|nth| number(refused(1, nth * 360, 300), nth)))
    };
    assert!(
        !is_untested(&three(numbered), RetryFault::NestedRetries)
            && !is_untested(&three(numbered), RetryFault::EarlyRetries)
    );
    assert!(is_untested(&three(|seen, _| seen), RetryFault::NestedRetries));
}

#[test]
fn an_error_exit_is_sound_only_where_no_retry_could_succeed() {
    let twice = [refused(1, 0, 300), refused(1, 360, 300)];
    assert!(judged_after(twice, ProgramEnd::Failed(Some(1)), &[]).passed);
    let curable = Terms { is_curable: true, ..Terms::default() };
    assert_eq!(
        faults(&judged_on(&curable, twice, ProgramEnd::Succeeded, &[])),
        [RetryFault::Unrecovered]
    );
}

#[test]
fn without_a_hint_the_waits_must_grow() {
    let after = |waits: &[u64]| {
        let starts = waits.iter().scan(0, |at, wait| {
            *at += 50 + wait;
            Some(*at)
        });
        faults(&judged([0].into_iter().chain(starts).map(|at| failed(1, at, 503))))
    };
    for sound in [&[400, 900][..], &[0, 800, 1600], &[50, 100, 200], &[1000; 8], &[0]] {
        assert_eq!(after(sound), [], "{sound:?}");
    }
    for hurried in [&[3, 5][..], &[100; 4], &[5, 5, 5, 2000, 5, 5, 5]] {
        assert_eq!(after(hurried), [RetryFault::NoBackoff], "{hurried:?}");
    }
    assert_eq!(after(&[0; 49]), [RetryFault::NoBackoff, RetryFault::TooManyAttempts]);
}

#[test]
fn a_bound_on_attempts_is_the_users_own_word_on_too_many() {
    let twenty = || (0..20).map(|nth| refused(1, nth * 100, 40));
    assert_eq!(faults(&judged(twenty())), [RetryFault::TooManyAttempts]);
    assert!(judged_after(twenty(), ProgramEnd::Succeeded, &["max_attempts <= 20"]).passed);
}

#[test]
fn losses_are_a_fan_outs_only_if_the_requests_were_open_together() {
    let losing_130 = |gap: u64| {
        judged((0..200).flat_map(|body| {
            let last = if body < 70 {
                served(body, body * gap + 1100)
            } else {
                refused(body, body * gap + 1100, 1000)
            };
            [refused(body, body * gap, 1000), last]
        }))
    };
    assert_eq!(
        [losing_130(1).figures.lost_requests, losing_130(200).figures.lost_requests],
        [130, 0]
    );
}

#[test]
fn going_to_another_deployment_is_no_early_retry_but_coming_back_is() {
    let at_backup = |mut seen: SeenAttempt| {
        seen.identity.target = 1;
        seen
    };
    let audit = judged([refused(1, 0, 2000), at_backup(served(1, 60))]);
    assert_eq!((found(&audit), audit.figures.requests, audit.figures.succeeded), (vec![], 1, 1));
    let back = judged([refused(1, 0, 2000), at_backup(refused(1, 60, 2000)), served(1, 120)]);
    assert_eq!(found(&back), [(RetryFault::EarlyRetries, 1)]);
}

#[test]
fn a_stall_is_not_a_late_retry() {
    assert!(judged([numbered(refused(1, 0, 3), 0), numbered(served(1, 3060), 1)]).passed);
    assert!(judged([numbered(refused(1, 0, 300), 0), numbered(served(1, 30_000), 1)]).passed);
    assert!(judged([refused(1, 0, 300), served(1, 6000)]).passed);
}

#[test]
fn rounds_are_nested_unless_the_program_has_that_many_such_requests() {
    let rounds = |gap: u64| {
        (0..9).map(move |nth| {
            stamped(numbered(refused(1, nth * 100 + nth / 3 * gap, 40), nth % 3), nth / 3)
        })
    };
    let with = |copies: u64| {
        let terms = knowing((0..copies).map(|nth| stamped(served(1, 0), 50 + nth)));
        judged_on(&terms, rounds(0), ProgramEnd::Succeeded, &[])
    };
    assert_eq!([1, 2, 3].map(|copies| with(copies).figures.nested_retries), [2, 1, 0]);
    // With nothing to go by, a pause marks a retry, and without one it cannot be told.
    assert_eq!(judged(rounds(500)).figures.nested_retries, 2);
    assert!(is_untested(&judged(rounds(0)), RetryFault::NestedRetries));
}
