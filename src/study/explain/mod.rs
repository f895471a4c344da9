//! Names the cause of a pasted 429. Only numbers are carried from the text to the result, so
//! nothing secret in it can be echoed.

mod likely;
mod paste;
mod refuser;

pub use likely::NextCheck;
use paste::Paste;
pub use refuser::Refuser;
use throttlelab_core::units::Time;
use throttlelab_core::wire;
use throttlelab_core::wire::{Allowance, Cause, Evidence, RateHeaders, limit_named_in};
use throttlelab_mock::service::Profile;

#[derive(Clone, Debug, PartialEq)]
pub struct Explanation {
    /// `None` when nothing in the text shows throttling.
    pub cause: Option<Cause>,
    /// The cause is inferred from what is left of each limit.
    pub is_only_probable: bool,
    /// `None` where the words are anyone's.
    pub refuser: Option<Refuser>,
    /// The limit is for a day, a month or a budget.
    pub is_long_term: bool,
    /// Where the cause is unknown, the likeliest first.
    pub likely_causes: Vec<Cause>,
    pub next_check: Option<NextCheck>,
    pub status: Option<u16>,
    pub hint: Option<(Time, HintSource)>,
    /// The Standard limiter that the reply suggests.
    pub limiter: Option<Profile>,
    pub notes: Vec<ReplyNote>,
    /// Whether a lower `max_tokens` may help.
    pub cap_may_count: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HintSource {
    RetryAfterMs,
    RetryAfter,
    Message,
    Reset,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReplyNote {
    Tokens(Allowance),
    Requests(Allowance),
    Utilization(f32),
    StatedLimit { limit: u64, seconds: Option<u64> },
    CountsUncachedInput,
    CountsOutput,
    CountsConcurrent,
    QuotaForDeployment,
    ReducedLimit { limit: u64, configured: u64 },
    ConfiguredLimitUnknown,
    MayBeOversized,
    ZeroHint,
    HintMayBeSeconds,
    LimitUnknown,
    InsideStream,
    Inside400,
    SpilledOver,
}

/// Explains the last refusal in `text`. `configured_tpm` is what the deployment was given.
pub fn explain(text: &str, configured_tpm: Option<u64>) -> Explanation {
    let each = Paste::all_in(text).into_iter().map(|paste| explain_one(&paste, configured_tpm));
    // What precedes the first status line ranks below a whole response.
    each.max_by_key(|found| (found.cause.is_some(), found.status.is_some())).expect("never empty")
}

fn explain_one(paste: &Paste, configured_tpm: Option<u64>) -> Explanation {
    let rates = RateHeaders::read(&paste.headers, jiff::Timestamp::now);
    // A success may talk about rate limits without being refused.
    let is_success = paste.status == Some(200) && !paste.text.contains("error");
    let evidence = Evidence {
        // Headers pasted alone show a refusal by asking for a wait.
        status: paste.status.or(rates.hint().map(|_| 429)),
        named_limit: limit_named_in(&paste.headers),
        rates: &rates,
        text: if is_success { "" } else { &paste.text },
        configured_tpm,
        least_charge: None,
    };
    let wording = refuser::wording_of(evidence.text);
    // A gateway refuses with 400 and 403 too, and its headers may be those of a backend.
    let from_elsewhere = wording.filter(|it| it.refuser != Refuser::Azure);
    let named = match from_elsewhere {
        Some(it) => it.cause.or(evidence.cause()).or(Some(Cause::Unknown)),
        None => evidence.cause().filter(|_| !is_about_quota(evidence.text)),
    };
    let is_open = named == Some(Cause::Unknown) && from_elsewhere.is_none();
    let probable = likely::nearly_spent(&rates).filter(|_| is_open);
    let cause = probable.or(named);
    let is_standard = cause != Some(Cause::Utilization) && from_elsewhere.is_none();
    let limiter = limiter_of(paste, &rates).filter(|_| is_standard);
    let has_azure_header =
        ["policy-id", "x-ratelimit-type"].into_iter().any(|it| paste.headers.contains_key(it));
    let is_azure = has_azure_header || cause == Some(Cause::Utilization);
    let hint = hint(&evidence, cause);
    let notes = notes(paste, &evidence, cause.filter(|_| from_elsewhere.is_none()));
    let counts_one_side = notes
        .iter()
        .any(|it| matches!(it, ReplyNote::CountsOutput | ReplyNote::CountsUncachedInput));
    Explanation {
        cause,
        is_only_probable: probable.is_some(),
        refuser: cause.and(wording.map(|it| it.refuser).or(is_azure.then_some(Refuser::Azure))),
        is_long_term: wording.is_some_and(|it| it.is_long_term)
            || (cause == Some(Cause::Requests) && evidence.hint() > Some(Time::HOUR)),
        likely_causes: match is_open && probable.is_none() {
            true => likely::likely_causes(evidence.hint(), &rates),
            false => Vec::new(),
        },
        next_check: (is_open && probable.is_none())
            .then(|| likely::next_check(&paste.text, !paste.headers.is_empty())),
        status: paste.status,
        hint,
        limiter,
        notes,
        cap_may_count: matches!(cause, Some(Cause::Tokens | Cause::Oversized))
            && is_standard
            && !counts_one_side
            && !matches!(limiter, Some(Profile::Observed2025 | Profile::Observed2026)),
    }
}

/// Azure's answer to creating or growing a deployment, which names a limit but is no throttling.
fn is_about_quota(text: &str) -> bool {
    text.contains("new capacity in quota")
}

fn hint(evidence: &Evidence, cause: Option<Cause>) -> Option<(Time, HintSource)> {
    let RateHeaders { tokens, requests, retry_after, retry_after_ms, .. } = *evidence.rates;
    let source = match (retry_after_ms, retry_after) {
        (Some(_), _) => HintSource::RetryAfterMs,
        (_, Some(_)) => HintSource::RetryAfter,
        _ => HintSource::Message,
    };
    let reset = match cause {
        Some(Cause::Tokens | Cause::ReducedLimit) => tokens.reset,
        Some(Cause::Requests) => requests.reset,
        Some(Cause::Unknown) => tokens.reset.max(requests.reset),
        _ => None,
    };
    let (wait, source) = evidence
        .hint()
        .map(|hint| (hint, source))
        .or(reset.map(|reset| (reset, HintSource::Reset)))?;
    Some((Time::from_millis(wait.ceil_millis()), source))
}

/// Each generation added headers to those of the one before.
fn limiter_of(paste: &Paste, rates: &RateHeaders) -> Option<Profile> {
    let has = |name: &str| paste.headers.keys().any(|key| key.as_str().starts_with(name));
    let says = |phrase| paste.text.contains(phrase);
    let either = |test: fn(&Allowance) -> bool| test(&rates.tokens) || test(&rates.requests);
    let has_limit = either(|allowance| allowance.limit.is_some());
    let marks_of_2026 =
        ["x-ratelimit-renewalperiod", "x-ratelimit-abusepenalty", "x-ratelimit-type"];
    if marks_of_2026.into_iter().any(has) {
        Some(Profile::Observed2026)
    } else if has_limit && either(|one| one.remaining.is_some() && one.reset.is_some()) {
        Some(Profile::Documented)
    } else if has_limit || says("for your current") {
        Some(Profile::Observed2025)
    } else if says("have exceeded rate limit.") || says("have exceeded token rate limit.") {
        Some(Profile::Observed2026)
    } else {
        either(|one| one.remaining.is_some() || one.reset.is_some())
            .then_some(Profile::Observed2024)
    }
}

fn notes(paste: &Paste, evidence: &Evidence, cause: Option<Cause>) -> Vec<ReplyNote> {
    let (
        RateHeaders { tokens, requests, utilization, retry_after, retry_after_ms, .. },
        configured,
    ) = (*evidence.rates, evidence.configured_tpm);
    let is_told = |allowance: Allowance| allowance.limit.is_some() || allowance.remaining.is_some();
    let reduced = tokens.limit.zip(configured).filter(|(now, given)| now < given);
    let (of_tokens, status) = (cause == Some(Cause::Tokens), cause.and(paste.status));
    let notes = [
        is_told(tokens).then_some(ReplyNote::Tokens(tokens)),
        is_told(requests).then_some(ReplyNote::Requests(requests)),
        utilization.map(ReplyNote::Utilization),
        reduced.map(|(limit, configured)| ReplyNote::ReducedLimit { limit, configured }),
        (of_tokens && tokens.limit.is_some() && configured.is_none())
            .then_some(ReplyNote::ConfiguredLimitUnknown),
        (of_tokens && evidence.hint() == Some(Time::MINUTE)).then_some(ReplyNote::MayBeOversized),
        (retry_after_ms == Some(Time::ZERO)).then_some(ReplyNote::ZeroHint),
        (retry_after.is_none()
            && retry_after_ms.is_some_and(|it| (1..=60).contains(&it.ceil_millis())))
        .then_some(ReplyNote::HintMayBeSeconds),
        (wire::header(&paste.headers, "x-ratelimit-limit-tokens") == Some("-1"))
            .then_some(ReplyNote::LimitUnknown),
        (status == Some(200)).then_some(ReplyNote::InsideStream),
        (status == Some(400)).then_some(ReplyNote::Inside400),
        evidence.rates.spilled.then_some(ReplyNote::SpilledOver),
        refuser::stated_limit(evidence.text)
            .map(|(limit, seconds)| ReplyNote::StatedLimit { limit, seconds }),
        evidence
            .text
            .contains("byminuteuncachedinputtokens")
            .then_some(ReplyNote::CountsUncachedInput),
        evidence.text.contains("userconcurrentrequests").then_some(ReplyNote::CountsConcurrent),
        is_about_quota(evidence.text).then_some(ReplyNote::QuotaForDeployment),
        evidence.text.contains("byminuteoutputtokens").then_some(ReplyNote::CountsOutput),
    ];
    notes.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests;
