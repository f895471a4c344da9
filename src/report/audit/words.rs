//! Each fault has its fix beside it, so that a failed build says what to change.

use crate::report::text::{capitalised, counted, if_any, listed, only_if, quoted};
use crate::study::audit::{
    Audit, AuditFinding, AuditProblem, Condition, ConditionResult, FAN_OUT, FaultEvidence,
    FaultyCall, Framework, MOST_LATER_STEPS, MOST_SANE_ATTEMPTS, NotTested, Progress, RetryFault,
};

/// Its title, what to do, and why or how.
pub fn fault(fault: RetryFault) -> [&'static str; 3] {
    match fault {
        RetryFault::NestedRetries => [
            "Nested retry layers",
            "Retry in one layer only.",
            "Each outer attempt starts all the inner ones again, so the attempts multiply.",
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
        RetryFault::NoBackoff => [
            "Retries without backoff",
            "Where there is no hint, wait half a second, and twice as long each time after.",
            "A failing service gets no time to recover, and the attempts are gone in a moment.",
        ],
        RetryFault::TooManyAttempts => [
            "Too many attempts",
            "Stop after a set number of attempts, such as 6, and report the failure.",
            "If you mean to make more, allow it with a target such as max_attempts <= 30.",
        ],
        RetryFault::LostRequests => [
            "A fan-out that loses requests",
            "Send a few at a time, through a semaphore or a pool of workers.",
            "Requests that are refused together come back together, until their retries are spent.",
        ],
        RetryFault::Unrecovered => [
            "Requests lost to a passing refusal",
            "Retry a 429 after its hint, for as many attempts as a refusal may last.",
            "If this call may be lost, allow that with a target such as unrecovered <= 1.",
        ],
        RetryFault::OversizedWaits => [
            "Waiting for what no wait lets in",
            "Give up when the hint is over two minutes.",
            "Azure can tell a request that is larger than the whole TPM to wait a day. The Node SDK 6 sleeps that long.",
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

/// Each is tried by a program in the tests.
pub fn framework_fix(framework: Framework) -> &'static str {
    match framework {
        Framework::Langchain => {
            "In LangChain, remove with_retry and any loop around the call, and set the model's max_retries, as in AzureChatOpenAI(max_retries=4). Turning max_retries off leaves only with_retry, which ignores hints."
        }
        Framework::PydanticAi => {
            "In pydantic-ai, remove any loop around the run, and give the provider its client, as in AzureProvider(openai_client=AsyncAzureOpenAI(max_retries=4))."
        }
        Framework::Litellm => {
            "If this is LiteLLM, pass max_retries=4 in place of num_retries, and remove any loop around the call. With num_retries it ignores hints, even beside max_retries=0. Otherwise set the SDK's own max_retries."
        }
        Framework::PythonSdk => {
            "Remove any loop or decorator around the call, and set AzureOpenAI(max_retries=4). If this is LlamaIndex, which gives its max_retries to two layers, pass max_retries=0 and openai_client=openai.AzureOpenAI(max_retries=4)."
        }
        Framework::NodeSdk => {
            "Remove any loop around the call, and set new AzureOpenAI({ maxRetries: 4 })."
        }
    }
}

pub fn why_not_tested(check: &NotTested, is_full: bool) -> &'static str {
    match (check.figure, is_full) {
        _ if !check.was_run => "the audit ended before it was tried",
        (RetryFault::NestedRetries, _) => {
            "no request was seen to its last attempt, or the client does not number its retries; bound max_attempts under expect in its place"
        }
        (RetryFault::TooManyAttempts, _) => "no request was seen to its last attempt",
        (RetryFault::EarlyRetries, true) => {
            "a retry could not be told from a new request with the same text; give each request its own words"
        }
        (RetryFault::EarlyRetries, false) => "no hint was longer than the program's own wait",
        (RetryFault::LostRequests, _) => "no real limit was reached",
        (RetryFault::UnjitteredRetries, _) => "nothing was retried",
        (_, true) => "the program had neither retried nor given up when it was stopped",
        (RetryFault::LateRetries, _) => "no refusal with a hint was seen to its end",
        (RetryFault::NoBackoff, _) => "no request was refused twice without a hint",
        (RetryFault::OversizedRetries | RetryFault::OversizedWaits, _) => {
            "no request was oversized"
        }
        (RetryFault::BadRequestRetries, _) => "no request was invalid",
        (RetryFault::Unrecovered | RetryFault::Abandoned, _) => "no refusal was one that passes",
    }
}

pub fn condition_name(condition: Condition) -> &'static str {
    match condition {
        Condition::NoRefusal => "no refusal",
        Condition::OneRefusal => "one refusal",
        Condition::EndlessRefusal => "endless refusal",
        Condition::LongHint => "a long hint",
        Condition::NoHint => "no hint",
        Condition::ServerError => "a server error",
        Condition::Oversized => "an oversized request",
        Condition::BadRequest => "an invalid request",
        Condition::RealLimit => "a real limit",
    }
}

pub fn run_name(result: &ConditionResult) -> String {
    capitalised(condition_name(result.condition))
        + &if_any(Some(result.step).filter(|&it| it > 1), |step| format!(", at step {step}"))
}

pub fn unknown_route(route: &str) -> String {
    format!(
        "The program called {}, which the mock does not have, so that call was not tested.",
        quoted(route)
    )
}

pub fn unreached(steps: usize) -> String {
    format!(
        "Of its kinds of call, {steps} met only one refusal and the real limit, since it stopped before them under the other conditions."
    )
}

pub fn condition_answer(condition: Condition) -> String {
    let answer = match condition {
        Condition::NoRefusal => "200",
        Condition::OneRefusal => "429 once for each request",
        Condition::EndlessRefusal
        | Condition::LongHint
        | Condition::NoHint
        | Condition::Oversized => "always 429",
        Condition::ServerError => "always 503",
        Condition::BadRequest => "always 400",
        Condition::RealLimit => {
            &format!("429 past the scenario's limits, or past {FAN_OUT} requests in a few seconds")
        }
    };
    answer.to_owned() + &if_any(condition.hint(), |hint| format!(", with a hint of {hint}"))
}

pub fn failing_faults(result: &ConditionResult) -> Option<String> {
    let failing = result.found.iter().filter(|it| it.fails_by_default());
    Some(listed(failing.map(|&it| fault(it)[0].to_lowercase()))).filter(|it| !it.is_empty())
}

pub fn opening() -> String {
    format!(
        "The program will run {} times, once under each of: {}.\nIf that never reaches its later calls, it runs 6 more times for each of up to {MOST_LATER_STEPS} of them.\nAnything else that it does happens each time. Only the first run's output is shown.\n",
        Condition::ALL.len(),
        listed(Condition::ALL.map(condition_name))
    )
}

pub fn progress(progress: &Progress) -> String {
    match progress {
Progress::Starting(environment) => {
let set = environment.set.iter().map(|it| format!("  {}={}\n", it.name, it.shown()));
let removed = (!environment.removed.is_empty()).then(|| format!("  removed: {}\n", environment.removed.join(", ")));
format!("The program's environment:\n{}", String::from_iter(set.chain(removed)))
}
Progress::TryingPlainClient => "\nIt failed before any call, so it runs again with the plain OpenAI client's variables too.".to_owned(),
Progress::Finished(result) => format!(
"{}: {} for {}{}", run_name(result), counted(result.attempts, "attempt"), counted(result.requests, "request"),
if_any(failing_faults(result), |found| format!("; found {found}"))),
}
}

pub fn evidence(finding: &AuditFinding) -> String {
    let call = |it: &FaultyCall| {
        format!(
            " That was request {}, to {} of {}.",
            it.number,
            it.api.operation(),
            quoted(&it.deployment)
        )
    };
    worst_case(&finding.evidence)
        + &if_any(finding.call.as_ref(), call)
        + &if_any(finding.condition, |it| format!(" The condition was {}.", condition_name(it)))
}

fn worst_case(evidence: &FaultEvidence) -> String {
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
        FaultEvidence::Hurried { retries, longest_wait } => format!(
            "With no hint, one request was retried {retries} times, with waits of about {longest_wait} or less."
        ),
        FaultEvidence::KeptOn { attempts } => format!(
            "One request was sent {attempts} times without success; more than {MOST_SANE_ATTEMPTS} is too many."
        ),
        FaultEvidence::FanOut { at_once, lost, of } => format!(
            "It had {at_once} requests open at once, and {lost} of its {of} were never served."
        ),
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
        AuditProblem::NothingSentAgain { condition } => format!("The program sent nothing under {}, though it did in its first run. If it keeps results between runs, turn that off.", condition_name(*condition)),
        AuditProblem::UnknownRoute { route } => format!("The program called {}, which the mock does not have. It has chat, completions, embeddings and Responses, under /openai/v1, and with an api-version under /openai/deployments/NAME and /models.", quoted(route)),
        AuditProblem::AllInvalid { status, code } => format!("Every request was invalid, the first with HTTP {status} ({code}), so no retry was tested. Check the program's URL and deployment names against the scenario."),
        AuditProblem::NeverRefused => "The program was never refused, so its retries went untested. Add --refuse 2, or lower the deployment's limits.".into(),
        AuditProblem::Text { text } => text.clone(),
    }
}

pub fn problems_in_words(audit: &Audit) -> String {
    audit.problems.iter().map(problem).collect::<Vec<_>>().join(" ")
}
