//! Every format hands its rows to one collector, so that they are all checked alike.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};

use indexmap::IndexMap;
use throttlelab_core::random::Seed;
use throttlelab_core::units::grouped;

use super::columns::{Cells, Field, Kind, Layout};
use super::error::{ReadError, Result, quoted};
use super::rows::{IntervalTotals, RecordedRequest};
use super::settings::TraceSettings;
use super::value::{Clock, Place, ValueReader};
use crate::trace::rows::Instant;

pub(super) const MOST_ROWS: u64 = 50_000_000;
const MOST_TOKENS: u64 = 100_000_000;
const LARGEST_TOTAL: u64 = 10_000_000_000_000;
const MOST_DEPLOYMENT_NAMES: usize = 10_000;

/// The earliest and latest of some timestamps.
#[derive(Clone, Copy, Debug)]
pub(super) struct Extent {
    pub first: Instant,
    pub last: Instant,
}

impl Extent {
    pub fn join(extent: Option<Self>, other: Self) -> Self {
        extent.map_or(other, |extent| Self {
            first: extent.first.min(other.first),
            last: extent.last.max(other.last),
        })
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct FileFacts {
    pub rows: u64,
    pub extent: Option<Extent>,
    /// By position in [`Field::METRICS`].
    pub metrics: [bool; 4],
}

pub(super) struct Collector<'a> {
    pub settings: &'a TraceSettings,
    pub values: ValueReader,
    pub kind: Option<Kind>,
    pub clock: Option<Clock>,
    pub files: Vec<FileFacts>,
    /// Rows by deployment, whether or not they were kept.
    pub deployments: IndexMap<Vec<u8>, u64>,
    pub requests: Vec<RecordedRequest>,
    /// For a gateway log, whether the deployment filter keeps each of `requests`.
    pub wanted_calls: Vec<bool>,
    /// From the hash of a gateway call's id to its place in `requests`.
    calls: HashMap<u64, u32>,
    pub intervals: BTreeMap<Instant, IntervalTotals>,
    rows: u64,
}

impl<'a> Collector<'a> {
    pub fn new(settings: &'a TraceSettings, values: ValueReader) -> Self {
        Self {
            settings,
            values,
            kind: None,
            clock: None,
            files: Vec::new(),
            deployments: IndexMap::new(),
            requests: Vec::new(),
            wanted_calls: Vec::new(),
            calls: HashMap::new(),
            intervals: BTreeMap::new(),
            rows: 0,
        }
    }

    pub fn next_file(&mut self) {
        self.values.place = Place { file: self.files.len(), line: 0 };
        self.files.push(FileFacts::default());
    }

    fn file(&mut self) -> &mut FileFacts {
        &mut self.files[self.values.place.file]
    }

    /// Announces the columns of the rows that follow.
    pub fn begin(&mut self, layout: &Layout) -> Result<()> {
        let earlier = self.kind.replace(layout.kind).unwrap_or(layout.kind);
        if earlier != layout.kind && !(earlier.is_totals() && layout.kind.is_totals()) {
            return Err(ReadError::invalid(
                "request rows, gateway logs and totals cannot share one trace; give each its own workload",
            ));
        }
        Ok(())
    }

    pub fn add(&mut self, layout: &Layout, cells: &Cells, line: u64) -> Result<()> {
        self.values.place.line = line;
        self.add_row(layout, cells).map_err(|stop| stop.at(line))
    }

    fn add_row(&mut self, layout: &Layout, cells: &Cells) -> Result<()> {
        self.rows += 1;
        if self.rows > MOST_ROWS {
            return Err(ReadError::invalid(format!(
                "a trace is limited to {} rows; export the busiest day or hour",
                grouped(MOST_ROWS)
            )));
        }
        let (at, clock) = self.values.instant(cells.get(Field::Timestamp), layout.time_unit)?;
        if (*self.clock.get_or_insert(clock) == Clock::Calendar) != (clock == Clock::Calendar) {
            return Err(ReadError::invalid(format!(
                "{} mixes numbers with dates in one column; write every timestamp one way",
                quoted(&cells.text(Field::Timestamp))
            )));
        }
        let file = self.file();
        file.rows += 1;
        file.extent = Some(Extent::join(file.extent, Extent { first: at, last: at }));
        let wanted = self.wants(cells.get(Field::Deployment));
        match layout.kind {
            Kind::Requests => {
                let request = self.request(layout, cells, at)?;
                self.requests.extend(wanted.then_some(request));
            }
            Kind::GatewayLog => self.add_to_call(layout, cells, at, wanted)?,
            Kind::Totals => {
                for metric in Field::METRICS.into_iter().filter(|&metric| layout.has(metric)) {
                    let total = self.count(layout, cells, metric, LARGEST_TOTAL)?;
                    self.add_total(at, metric, total, wanted);
                }
            }
            Kind::Metrics => {
                if let Some(metric) = Field::metric(&cells.text(Field::Metric)) {
                    let total = self.count(layout, cells, Field::Total, LARGEST_TOTAL)?;
                    self.add_total(at, metric, total, wanted);
                }
            }
        }
        Ok(())
    }

    fn wants(&mut self, deployment: &[u8]) -> bool {
        if !deployment.is_empty() {
            if let Some(rows) = self.deployments.get_mut(deployment) {
                *rows += 1;
            } else if self.deployments.len() < MOST_DEPLOYMENT_NAMES {
                self.deployments.insert(deployment.to_owned(), 1);
            }
        }
        self.settings.deployment.as_ref().is_none_or(|wanted| {
            wanted.0.iter().any(|name| name.as_bytes().eq_ignore_ascii_case(deployment))
        })
    }

    /// `None` for an empty cell.
    fn count(
        &mut self,
        layout: &Layout,
        cells: &Cells,
        field: Field,
        most: u64,
    ) -> Result<Option<u64>> {
        let cell = cells.get(field);
        if matches!(cell, b"" | b"null" | b"NULL" | b"None" | b"NaN" | b"nan" | b"NA" | b"N/A") {
            return Ok(None);
        }
        let count = self.values.count(cell)?.filter(|&count| count <= most);
        count.map(Some).ok_or_else(|| {
            ReadError::invalid(format!(
                "{} in column {} is not a whole number from 0 to {}; correct or remove the row",
                quoted(&cells.text(field)),
                quoted(layout.title(field)),
                grouped(most)
            ))
        })
    }

    fn request(&mut self, layout: &Layout, cells: &Cells, at: Instant) -> Result<RecordedRequest> {
        let mut tokens = |field| {
            let count = self.count(layout, cells, field, MOST_TOKENS)?;
            let needed = layout.kind == Kind::Requests
                && matches!(field, Field::Prompt | Field::Output)
                && layout.has(field);
            if needed && count.is_none() {
                return Err(ReadError::invalid(format!(
                    "column {} has no number; write one, or remove the row",
                    quoted(layout.title(field))
                )));
            }
            Ok(count.map(|count| count as u32))
        };
        let request = RecordedRequest {
            at,
            prompt: tokens(Field::Prompt)?.unwrap_or(0),
            output: tokens(Field::Output)?.unwrap_or(0),
            cap: tokens(Field::Cap)?.unwrap_or(0),
            cached_plus_one: tokens(Field::Cached)?.map_or(0, |cached| cached + 1),
        };
        if request.cached_plus_one > request.prompt + 1 {
            return Err(ReadError::invalid(format!(
                "{} cached tokens exceed the prompt's {}; the prompt column must include them",
                request.cached_plus_one - 1,
                request.prompt
            )));
        }
        Ok(request)
    }

    /// A call starts with its earliest row. Only one row has tokens, unless exports overlap.
    fn add_to_call(
        &mut self,
        layout: &Layout,
        cells: &Cells,
        at: Instant,
        wanted: bool,
    ) -> Result<()> {
        let row = self.request(layout, cells, at)?;
        let id = cells.text(Field::Call);
        if id.is_empty() {
            if self.count(layout, cells, Field::Sequence, u64::MAX)?.unwrap_or(0) > 0 {
                return Ok(());
            }
        } else {
            match self.calls.entry(Seed::new(0).of(&id).get()) {
                Entry::Vacant(new) => drop(new.insert(self.requests.len() as u32)),
                Entry::Occupied(known) => {
                    let index = *known.get() as usize;
                    let call = &mut self.requests[index];
                    let fuller = if row.prompt > call.prompt { row } else { *call };
                    let (at, output) = (call.at.min(at), call.output.max(row.output));
                    *call = RecordedRequest { at, output, ..fuller };
                    self.wanted_calls[index] |= wanted;
                    return Ok(());
                }
            }
        }
        self.requests.push(row);
        self.wanted_calls.push(wanted);
        Ok(())
    }

    fn add_total(&mut self, at: Instant, metric: Field, total: Option<u64>, wanted: bool) {
        for (seen, field) in self.file().metrics.iter_mut().zip(Field::METRICS) {
            *seen |= field == metric && total.is_some();
        }
        let interval =
            self.intervals.entry(at).or_insert(IntervalTotals { at, ..IntervalTotals::default() });
        let Some(total) = total.filter(|_| wanted) else { return };
        let sum = match metric {
            Field::Requests => &mut interval.requests,
            Field::Prompt => &mut interval.prompt,
            Field::Output => &mut interval.output,
            _ => interval.cached.get_or_insert(0),
        };
        *sum = (*sum + total).min(LARGEST_TOTAL);
    }
}
