//! Some faults of an export, such as cut-off or rounded times, show only in the whole of it.

use std::ops::Range;

use throttlelab_core::units::{Time, grouped};

use super::collect::{Collector, Extent, FileFacts};
use super::columns::Kind;
use super::error::{listed, quoted};
use super::rows::{IntervalTotals, RecordedRequest, Rows};
use super::settings::TraceSettings;
use super::value::Clock;
use crate::trace::rows::Instant;

/// Log Analytics stops an export at these counts: in the portal, and through its API.
const EXPORT_LIMITS: [u64; 2] = [30_000, 500_000];
const SECOND: Instant = Time::SECOND.as_nanos() as Instant;
/// The years 2000 to 2099, as a spreadsheet numbers days.
const SPREADSHEET_DAYS: Range<Instant> = 36_526 * SECOND..73_051 * SECOND;
const MOST_REQUESTS_IN_TOTALS: u64 = 10_000_000_000;

#[derive(Debug)]
pub(super) struct Recording {
    pub kind: Kind,
    pub rows: Rows,
    /// Rows of other deployments count too, so that workloads split from one log stay in step.
    pub span: Time,
    pub fingerprint: u64,
    pub has_caps: bool,
    pub has_cached: bool,
    pub warnings: Vec<String>,
}

pub(super) fn assemble(mut collected: Collector) -> Result<Recording, String> {
    let settings = collected.settings;
    let extents = collected.files.iter().filter_map(|file| file.extent);
    let extent = extents.fold(None, |all, extent| Some(Extent::join(all, extent)));
    let (Some(kind), Some(extent)) = (collected.kind, extent) else {
        return Err("there are no rows below the header".to_owned());
    };
    let recorded = check_extent(extent, collected.clock)?;
    let mut warnings = file_warnings(&collected.files, settings, kind);
    warnings.extend(check_deployments(&collected)?);
    let (skip, length) =
        (settings.skip.unwrap_or_default(), settings.length.unwrap_or(Time::NEVER));
    let rebase = |at: &mut Instant| {
        let since = Time::from_nanos(at.abs_diff(extent.first));
        *at = (since - skip).as_nanos() as Instant;
        (skip..skip + length).contains(&since)
    };
    let (rows, last_row_covers) = if kind.is_totals() {
        let (mut intervals, length) = totals(&collected, &mut warnings)?;
        intervals.retain_mut(|interval| rebase(&mut interval.at));
        (Rows::Totals { intervals, length }, length)
    } else {
        if settings.interval.is_some() || settings.burstiness.is_some() {
            return Err("`interval` and `burstiness` are for totals, and this trace has one row a request; remove them".to_owned());
        }
        let mut requests = std::mem::take(&mut collected.requests);
        if kind == Kind::GatewayLog {
            warnings.extend(keep_counted_calls(&mut requests, &collected.wanted_calls)?);
        }
        put_in_order(&mut requests);
        if settings.spread.is_none() {
            warnings.extend(check_resolution(&requests, collected.clock)?);
        }
        requests.retain_mut(|request| rebase(&mut request.at));
        requests.shrink_to_fit();
        (Rows::Requests(requests), settings.spread.unwrap_or_default())
    };
    if rows.requests() == 0 {
        return Err(format!(
            "no requests are left to replay from the {recorded} recorded; check `skip`, `for` and `deployment`"
        ));
    }
    let (has_caps, has_cached) = match &rows {
        Rows::Requests(rows) => {
            (rows.iter().any(|row| row.cap > 0), rows.iter().any(|row| row.cached_plus_one > 0))
        }
        Rows::Totals { intervals, .. } => (false, intervals.iter().any(|at| at.cached.is_some())),
    };
    let span = (recorded - skip).min(length) + last_row_covers;
    let fingerprint = rows.fingerprint();
    Ok(Recording { kind, fingerprint, rows, span, has_caps, has_cached, warnings })
}

fn check_extent(extent: Extent, clock: Option<Clock>) -> Result<Time, String> {
    let span = Time::from_nanos(extent.last.abs_diff(extent.first));
    if span > Time::LONGEST {
        return Err(format!(
            "the timestamps span {} days and the limit is {}; look for a stray date, or set `time_unit`",
            grouped(span.floor_secs() / Time::DAY.floor_secs()),
            Time::LONGEST
        ));
    }
    if clock == Some(Clock::Bare)
        && SPREADSHEET_DAYS.contains(&extent.first)
        && span < Time::from_secs(100)
    {
        return Err(format!(
            "timestamps near {} could be seconds or a spreadsheet's day numbers; set `time_unit: s` or `time_unit: d`",
            extent.first / SECOND
        ));
    }
    Ok(span)
}

fn file_warnings(files: &[FileFacts], settings: &TraceSettings, kind: Kind) -> Vec<String> {
    let named: Vec<_> = settings.file.0.iter().zip(files).collect();
    let cut_off = named.iter().filter(|(_, file)| EXPORT_LIMITS.contains(&file.rows));
    let mut warnings = Vec::new();
    for (name, file) in cut_off {
        let rows = grouped(file.rows);
        warnings.push(format!("{name} has exactly {rows} rows, where Log Analytics cuts off an export, so requests are probably missing. Export shorter periods and list the files together."));
    }
    let overlap = |a: &FileFacts, b: &FileFacts| {
        let same_metric = a.metrics.iter().zip(b.metrics).any(|(a, b)| *a && b);
        let same_time = |(a, b): (Extent, Extent)| a.first <= b.last && b.first <= a.last;
        (kind == Kind::Requests || same_metric) && a.extent.zip(b.extent).is_some_and(same_time)
    };
    let mut pairs =
        named.iter().enumerate().flat_map(|(at, a)| named[at + 1..].iter().map(move |b| (a, b)));
    if let Some(((a, _), (b, _))) = pairs.find(|(a, b)| overlap(a.1, b.1)) {
        warnings.push(format!(
            "{a} and {b} overlap in time and their traffic is added together. If they are exports of the same traffic, it counts twice."
        ));
    }
    warnings
}

fn check_deployments(collected: &Collector) -> Result<Option<String>, String> {
    let found = &collected.deployments;
    let names = || listed(found.keys().map(|name| quoted(&String::from_utf8_lossy(name))));
    let Some(wanted) = &collected.settings.deployment else {
        return Ok((found.len() > 1).then(|| {
            format!(
                "The trace mixes the traffic of {}, and all of it is replayed as one workload. Set `deployment:` on the trace to keep one.",
                names()
            )
        }));
    };
    let is_found = |name: &&String| found.keys().any(|n| n.eq_ignore_ascii_case(name.as_bytes()));
    match wanted.0.iter().find(|name| !is_found(name)) {
        None => Ok(None),
        Some(_) if found.is_empty() => Err(
            "no row names a deployment; remove `deployment`, or name the column with `columns: { deployment: NAME }`"
                .to_owned(),
        ),
        Some(name) => Err(format!("no row is for {}; the trace has {}", quoted(name), names())),
    }
}

fn keep_counted_calls(
    calls: &mut Vec<RecordedRequest>,
    wanted: &[bool],
) -> Result<Option<String>, String> {
    let mut wanted = wanted.iter();
    calls.retain(|_| wanted.next() == Some(&true));
    let all = calls.len() as u64;
    calls.retain(|call| call.prompt > 0 || call.output > 0);
    let counted = calls.len() as u64;
    if counted == 0 {
        return Err("no call has token counts; export the rows with SequenceNumber 0".to_owned());
    }
    Ok((counted < all).then(|| {
        format!(
            "{} of {} calls have no token counts (refused, failed, or streamed without usage) and are left out. If they were real demand, set `volume: {:.2}` on the trace.",
            grouped(all - counted),
            grouped(all),
            all as f64 / counted as f64
        )
    }))
}

/// Rows of one instant keep the order of the file, read from its oldest end.
fn put_in_order(requests: &mut [RecordedRequest]) {
    if requests.first().map(|row| row.at) > requests.last().map(|row| row.at) {
        requests.reverse();
    }
    if !requests.is_sorted_by_key(|row| row.at) {
        requests.sort_by_key(|row| row.at);
    }
}

/// Rounded timestamps stack requests on one instant, a burst that never happened.
fn check_resolution(
    requests: &[RecordedRequest],
    clock: Option<Clock>,
) -> Result<Option<String>, String> {
    let instants = requests.chunk_by(|a, b| a.at == b.at).count();
    let on_minutes = requests.iter().all(|row| row.at % (60 * SECOND) == 0);
    if clock == Some(Clock::Calendar) && on_minutes && instants < requests.len() {
        return Err("the timestamps have no seconds, as when a spreadsheet saves only what it displays, so each minute's requests would arrive at once; export the file again, or set `spread: 1m` to scatter them".to_owned());
    }
    if instants < 10 || instants * 2 > requests.len() {
        return Ok(None);
    }
    let mut gaps: Vec<u64> =
        requests.windows(2).map(|pair| pair[1].at.abs_diff(pair[0].at)).collect();
    gaps.retain(|&gap| gap > 0);
    let middle = gaps.len() / 2;
    let usual_gap = Time::from_nanos(*gaps.select_nth_unstable(middle).1);
    Ok((usual_gap >= Time::from_millis(500)).then(|| {
        format!(
            "{} requests share {} timestamps, so they arrive in clumps. If the times were rounded, set `spread: {}` on the trace.",
            grouped(requests.len() as u64),
            grouped(instants as u64),
            Time::from_secs(usual_gap.ceil_secs())
        )
    }))
}

fn totals(
    collected: &Collector,
    warnings: &mut Vec<String>,
) -> Result<(Vec<IntervalTotals>, Time), String> {
    let settings = collected.settings;
    let has = |metric: usize| collected.files.iter().any(|file| file.metrics[metric]);
    let names = ["AzureOpenAIRequests", "ProcessedPromptTokens", "GeneratedTokens"];
    let waived = |metric| metric == 2 && settings.columns.output_tokens.is_some();
    if let Some(metric) = (0..names.len()).find(|&metric| !has(metric) && !waived(metric)) {
        return Err(format!(
            "the totals lack {}; export {}, or for embeddings set `columns: {{ output_tokens: none }}`",
            names[metric],
            names.join(", ")
        ));
    }
    if settings.spread.is_some() {
        return Err("`spread` is for request rows; totals take `burstiness`".to_owned());
    }
    let mut intervals: Vec<IntervalTotals> = collected.intervals.values().copied().collect();
    let length = interval_length(&intervals, settings.interval)?;
    let sum =
        |of: fn(&IntervalTotals) -> u64| intervals.iter().map(of).fold(0, u64::saturating_add);
    let (requests, prompt) = (sum(|at| at.requests), sum(|at| at.prompt));
    if requests == 0 || prompt == 0 {
        return Err("the totals hold no traffic; export a period that has some".to_owned());
    }
    for interval in &mut intervals {
        // Tokens can be counted in the interval after their request.
        if interval.requests == 0 && interval.prompt + interval.output > 0 {
            let usual = interval.prompt as f64 * requests as f64 / prompt as f64;
            interval.requests = (usual.round() as u64).max(1);
        }
        interval.cached = interval.cached.map(|cached| cached.min(interval.prompt));
    }
    if intervals.iter().map(|at| at.requests).fold(0, u64::saturating_add) > MOST_REQUESTS_IN_TOTALS
    {
        let limit = grouped(MOST_REQUESTS_IN_TOTALS);
        return Err(format!("totals are limited to {limit} requests; export a shorter period"));
    }
    intervals.retain(|interval| interval.requests > 0);
    if settings.burstiness.is_none() {
        warnings.push(format!(
            "The trace holds totals per {length}, which hide bursts. A run scatters each interval's requests at random, and `plan` tries a range; set `burstiness:` if you know it."
        ));
    }
    Ok((intervals, length))
}

/// Quiet intervals may be missing, so the length is what divides every gap.
fn interval_length(intervals: &[IntervalTotals], given: Option<Time>) -> Result<Time, String> {
    fn gcd(a: u64, b: u64) -> u64 {
        if b == 0 { a } else { gcd(b, a % b) }
    }
    let gaps = || intervals.windows(2).map(|pair| pair[1].at.abs_diff(pair[0].at));
    let closest = Time::from_nanos(gaps().min().unwrap_or(u64::MAX));
    match (given, Time::from_nanos(gaps().fold(0, gcd))) {
        (Some(given), _) if given.is_zero() => Err("`interval` must be above zero".to_owned()),
        (Some(given), _) if given > closest => {
            Err(format!("`interval: {given}` is longer than the {closest} between two rows"))
        }
        (Some(given), _) => Ok(given),
        (None, step) if step >= Time::SECOND => Ok(step),
        (None, _) => Err("the rows hold totals, but their timestamps show no regular interval; set `interval: 1m` or the like. If each row is one request, set `columns: { requests: none }`".to_owned()),
    }
}
