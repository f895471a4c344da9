//! Each fault has its fix beside it, so that a failed build says what to change.

use crate::report::text::only_if;
use crate::study::audit::{Audit, AuditProblem, FaultEvidence, RetryFault};

/// Its title, what to do, and why or how.
pub fn fault(fault: RetryFault) -> [&'static str; 3] {
    match fault {
        RetryFault::NestedRetries => [
            "Nested retry layers",
            "Retry in one layer only.",
            "Turn the SDK's retries off (max_retries=0, maxRetries: 0), or remove the loop around it.",
        ],
        RetryFault::EarlyRetries => [
            "Retries before the hint ran out",
            "Wait for retry-after-ms, or else retry-after, in every layer that retries.",
            "An early retry is refused again, and can use up the request limit.",
        ],
        RetryFault::LateRetries => [
            "Waits far past the hint",
            "Check the units: retry-after-ms is in milliseconds and retry-after in seconds.",
            "Where there is a hint, use it in place of a long backoff.",
        ],
        RetryFault::OversizedRetries => [
            "Retries of oversized requests",
            "Split or reject what is larger than the deployment's TPM.",
            "Before sending, count characters / 4 plus max_tokens.",
        ],
        RetryFault::BadRequestRetries => [
            "Retries of requests that can never succeed",
            "Retry only 408, 409, 429, 5xx and connection errors, and not every exception.",
            "",
        ],
        RetryFault::UnjitteredRetries => [
            "No jitter",
            "Add a random part to each wait, on top of the hint.",
            "OpenAI's SDKs add none when they have a hint.",
        ],
        RetryFault::Abandoned => [
            "Abandoned requests",
            "If this work must not be lost, retry for longer than a minute's lockout, or queue it for later.",
            "The SDKs do not retry a failure inside a stream.",
        ],
    }
}

pub fn evidence(evidence: &FaultEvidence) -> String {
    match *evidence {
        FaultEvidence::Wait { hint, waited, reads_ms_as_seconds } => {
            let unit = only_if(reads_ms_as_seconds, ": it reads milliseconds as seconds");
            format!("At worst, told to wait {hint}, it waited {waited}{unit}.")
        }
        FaultEvidence::StillWaiting { hint, waited } => format!(
            "Once, told to wait {hint}, it waited {waited} and had not retried when it was stopped."
        ),
        FaultEvidence::Resent => {
            "A request larger than the whole TPM limit was sent again. No wait lets it in.".into()
        }
        FaultEvidence::ResentAfter { status, ref code } => format!(
            "It repeated a request after HTTP {status} ({}).",
            code.as_deref().unwrap_or("no code")
        ),
        FaultEvidence::Rounds { attempts, rounds } => format!(
            "One request was sent {attempts} times, in {rounds} rounds of an inner layer's retries."
        ),
        FaultEvidence::WaitedAlike => {
            "Different requests waited alike, so those refused together come back together.".into()
        }
        FaultEvidence::GaveUp { attempt, status, left_early } => {
            let how = match status {
                _ if left_early => "closing the connection before the reply's end",
                200 => "a failure inside an HTTP 200 stream",
                _ => &format!("HTTP {status}"),
            };
            format!("One was given up at attempt {attempt}, after {how}.")
        }
        FaultEvidence::Text { ref text } => text.clone(),
    }
}

pub fn problem(problem: &AuditProblem) -> String {
    match problem {
        AuditProblem::ProgramFailed { code: Some(code) } => format!("The program failed, with exit code {code}."),
        AuditProblem::ProgramFailed { code: None } => "The program was ended by a signal.".into(),
        AuditProblem::TimedOut { after } => format!("The program was still running after {after} and was stopped. If it needs longer, raise --timeout."),
        AuditProblem::TooManyAttempts { attempts } => format!("The program was stopped after {attempts} attempts."),
        AuditProblem::Interrupted => "The audit was interrupted.".into(),
        AuditProblem::NothingSent => "The program sent nothing to the mock. If it reads its endpoint from another variable, add --env NAME={url}.".into(),
        AuditProblem::AllInvalid { status, code } => format!("Every request was invalid, the first with HTTP {status} ({code}), so no retry was tested. Check the program's URL and deployment names against the scenario."),
        AuditProblem::NeverRefused => "The program was never refused, so its retries went untested. Add --refuse 2, or lower the deployment's limits.".into(),
        AuditProblem::Text { text } => text.clone(),
    }
}

pub fn problems_in_words(audit: &Audit) -> String {
    audit.problems.iter().map(problem).collect::<Vec<_>>().join(" ")
}
