//! Rows of single calls. Only those that reached the model and were served are load.

use std::collections::{BTreeMap, HashSet};

use indexmap::IndexMap;
use throttlelab_core::random::Seed;
use throttlelab_core::units::grouped;

use super::row::Row;
use super::unanswered::{Gaps, Unanswered};
use crate::trace::columns::Field;
use crate::trace::error::{ReadError, Result};
use crate::trace::reading::LeftOut;
use crate::trace::rows::{Instant, MOST_ROWS, RecordedRequest, median_gap};
use crate::trace::value::ValueReader;

const MOST_TOKENS: u64 = 100_000_000;
const HEAVIEST_ROW: u64 = 100_000;

#[derive(Clone, Copy)]
struct Call {
    request: RecordedRequest,
    weight: u32,
    is_wanted: bool,
    left_out: Option<LeftOut>,
}

#[derive(Default)]
pub struct Calls {
    requests: Vec<RecordedRequest>,
    /// Calls that may have more rows to come, by the hash of their id.
    in_parts: IndexMap<u64, Call>,
    /// Hashes of an id with a call's tokens: of calls, and of their parent spans.
    seen: HashSet<u64>,
    parents: HashSet<u64>,
    /// Rows that stand for several calls, with the number of others.
    sampled: Vec<(RecordedRequest, u32)>,
    /// Of calls in parts, whose last row may come long after they began.
    pub latest_start: Option<Instant>,
    pub added_for_sampling: u64,
    pub unanswered: Unanswered,
    pub left_out: BTreeMap<LeftOut, u64>,
}

impl Calls {
    /// Returns whether the row is part of the recorded period, for any deployment.
    pub fn add(
        &mut self,
        row: &Row,
        at: Instant,
        is_wanted: bool,
        values: &mut ValueReader,
    ) -> Result<bool> {
        let weight = row.count(Field::Weight, HEAVIEST_ROW, values)?.map_or(1, |it| it.max(1));
        let mut left_out = reason_to_leave_out(row)?;
        let request = match left_out {
            None | Some(LeftOut::Retry) => request(row, at, values)?,
            Some(_) => RecordedRequest { at, ..RecordedRequest::default() },
        };
        let id = id_in(row, Field::Call);
        if row.columns.layout.splits_calls {
            let call = Call { request, weight: weight as u32, is_wanted, left_out };
            match id {
                Some(id) => self.add_part(id.get(), call),
                None if row.count(Field::Sequence, u64::MAX, values)?.unwrap_or(0) > 0 => {}
                None => self.keep(call),
            }
            return Ok(true);
        }
        let tokens = u64::from(request.prompt) << 32 | u64::from(request.output);
        if tokens > 0 && self.is_repeat(row, at, tokens) {
            left_out = Some(LeftOut::Repeated);
        }
        let place = self.requests.len();
        self.keep(Call { request, weight: weight as u32, is_wanted, left_out });
        let place = (self.requests.len() > place).then_some(place);
        if row.columns.layout.records_demand
            && (place.is_some() || (is_wanted && left_out == Some(LeftOut::Retry)))
        {
            let gaps = Gaps {
                prompt: row.is(Field::IsEstimated, "true"),
                output: row.get(Field::Output).is_empty(),
            };
            self.unanswered.add(
                place,
                request,
                gaps,
                row.count(Field::Estimate, MOST_TOKENS, values)?.unwrap_or(0),
            );
        }
        Ok(tokens > 0 && left_out != Some(LeftOut::Retry))
    }

    /// A span with the same tokens as its parent is the same call, seen by a second library.
    fn is_repeat(&mut self, row: &Row, at: Instant, tokens: u64) -> bool {
        let key = |field| id_in(row, field).map(|id| id.nth(tokens));
        // A log's own id may be that of a whole conversation.
        let when = if row.columns.of(Field::Call).is_certain { 0 } else { at as u64 };
        let mut is_repeat =
            key(Field::Call).is_some_and(|id| !self.seen.insert(id.of("call").nth(when).get()));
        if let Some(span) = key(Field::Span) {
            is_repeat |= self.parents.contains(&span.get());
            self.seen.insert(span.get());
        }
        if let Some(parent) = key(Field::ParentSpan) {
            is_repeat |= self.seen.contains(&parent.get());
            self.parents.insert(parent.get());
        }
        is_repeat
    }

    /// A call starts with its earliest row. Only one row has tokens, unless exports overlap.
    fn add_part(&mut self, id: u64, part: Call) {
        let call = self.in_parts.entry(id).or_insert(part);
        let (known, new) = (call.request, part.request);
        let fuller = if new.prompt > known.prompt { new } else { known };
        let (at, output) = (known.at.min(new.at), known.output.max(new.output));
        call.request = RecordedRequest { at, output, ..fuller };
        call.is_wanted |= part.is_wanted;
        // A gateway may have retried it, with success.
        call.left_out = call.left_out.or(part.left_out).filter(|_| fuller.prompt == 0);
    }

    fn keep(&mut self, Call { request, weight, is_wanted, left_out }: Call) {
        let reason = match left_out {
            Some(LeftOut::NotModelCall) => left_out,
            _ if !is_wanted => Some(LeftOut::OtherDeployment),
            None if request.prompt == 0 && request.output == 0 => Some(LeftOut::NoTokens),
            _ => left_out,
        };
        if let Some(reason) = reason {
            *self.left_out.entry(reason).or_default() += u64::from(weight);
            return;
        }
        self.requests.push(request);
        if weight > 1 {
            self.sampled.push((request, weight - 1));
            self.added_for_sampling += u64::from(weight - 1);
        }
    }

    /// The calls that are load, in order of time.
    pub fn finish(&mut self) -> Result<Vec<RecordedRequest>, String> {
        self.latest_start = self.in_parts.values().map(|call| call.request.at).max();
        std::mem::take(&mut self.in_parts).into_values().for_each(|call| self.keep(call));
        let mut requests = std::mem::take(&mut self.requests);
        if !self.unanswered.fill(&mut requests) {
            return Ok(Vec::new());
        }
        // Rows of one instant keep the order of the file, read from its oldest end.
        if requests.first().map(|row| row.at) > requests.last().map(|row| row.at) {
            requests.reverse();
        }
        put_in_order(&mut requests);
        if self.sampled.is_empty() {
            return Ok(requests);
        }
        if requests.len() as u64 + self.added_for_sampling > MOST_ROWS {
            return Err(format!(
                "with its sampling weights the trace has over {} requests, the limit; export the busiest day or hour",
                grouped(MOST_ROWS)
            ));
        }
        // The unrecorded calls fell between the recorded ones, so they are no burst.
        let gap = median_gap(&requests).unwrap_or(0) as Instant;
        for &(request, others) in &self.sampled {
            let step = gap / (Instant::from(others) + 1);
            let at = |nth| request.at.saturating_add(step * Instant::from(nth));
            requests.extend((1..=others).map(|nth| RecordedRequest { at: at(nth), ..request }));
        }
        put_in_order(&mut requests);
        Ok(requests)
    }
}

fn id_in(row: &Row, field: Field) -> Option<Seed> {
    let id = row.get(field);
    (!id.is_empty()).then(|| Seed::new(0).of(&String::from_utf8_lossy(id)))
}

fn put_in_order(requests: &mut [RecordedRequest]) {
    if !requests.is_sorted_by_key(|row| row.at) {
        requests.sort_by_key(|row| row.at);
    }
}

fn reason_to_leave_out(row: &Row) -> Result<Option<LeftOut>> {
    let (columns, layout) = (row.columns, row.columns.layout);
    let lacks = |field| row.get(field).is_empty();
    if layout.records_demand {
        let is_invalid = row.is(Field::Status, "rejected") || lacks(Field::Deployment);
        return Ok(is_invalid
            .then_some(LeftOut::Invalid)
            .or(row.is(Field::IsRetry, "true").then_some(LeftOut::Retry)));
    }
    if row.is(Field::Operation, layout.other_operations)
        || (layout.has_other_work && lacks(Field::Deployment) && lacks(Field::Prompt))
    {
        return Ok(Some(LeftOut::NotModelCall));
    }
    if !row.is(Field::CacheHit, "true 1 yes t hit") {
        return Ok(row.has_failed().then_some(LeftOut::Failed));
    }
    if columns.has(Field::Cached) && !columns.of(Field::CacheHit).is_certain {
        return Err(ReadError::invalid(
            "a cache hit could be a stored reply, which is no load, or a cached prompt, which is; set `columns: { cache_hit: cache_hit }` to leave such rows out, or `columns: { cache_hit: none }` to keep them",
        ));
    }
    Ok(Some(LeftOut::CacheHit))
}

fn request(row: &Row, at: Instant, values: &mut ValueReader) -> Result<RecordedRequest> {
    let (columns, layout) = (row.columns, row.columns.layout);
    let mut tokens = |field| -> Result<_> {
        Ok(row.count(field, MOST_TOKENS, values)?.map(|count| count as u32))
    };
    let (prompt, output, cached) =
        (tokens(Field::Prompt)?, tokens(Field::Output)?, tokens(Field::Cached)?);
    // Embeddings have no output.
    let embeds = || memchr::memmem::find(row.get(Field::Deployment), b"embed").is_some();
    if prompt.is_some() != output.is_some() && layout.columns.is_empty() && !embeds() {
        let lacking = if prompt.is_some() { Field::Output } else { Field::Prompt };
        if let Some(&column) = columns.of(lacking).columns.first() {
            return Err(ReadError::invalid(format!(
                "column {} has no number; write one, or remove the row",
                columns.header.quoted(column)
            )));
        }
    }
    let (mut prompt, mut output) = (prompt.unwrap_or(0), output.unwrap_or(0));
    // Older clients do not count them apart, which the total shows.
    if layout.counts_apart && tokens(Field::AllTokens)? != Some(prompt + output) {
        prompt += cached.unwrap_or(0);
        output += tokens(Field::Reasoning)?.unwrap_or(0);
    }
    if let Some(cached) = cached.filter(|&cached| cached > prompt) {
        return Err(ReadError::invalid(format!(
            "{cached} cached tokens exceed the prompt's {prompt}; the prompt column must include them"
        )));
    }
    let cap = tokens(Field::Cap)?.unwrap_or(0);
    Ok(RecordedRequest { at, prompt, output, cap, cached_plus_one: cached.map_or(0, |it| it + 1) })
}
