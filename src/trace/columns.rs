//! Which column holds what, and so which kind of file this is.

use super::error::{listed, quoted};
use super::settings::{ColumnNames, TimeUnit};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Field {
    Timestamp,
    Prompt,
    Output,
    Cap,
    Cached,
    Deployment,
    Requests,
    Call,
    Sequence,
    Metric,
    Total,
}

const FIELDS: usize = Field::ALL.len();

impl Field {
    const ALL: [Self; 11] = {
        use Field::*;
        [
            Timestamp, Prompt, Output, Cap, Cached, Deployment, Requests, Call, Sequence, Metric,
            Total,
        ]
    };
    /// What an interval of totals is made of.
    pub const METRICS: [Self; 4] = [Self::Requests, Self::Prompt, Self::Output, Self::Cached];

    /// The field's own name, then the others that it goes by, in order of preference.
    fn names(self) -> &'static str {
        match self {
            Self::Timestamp => {
                "timestamp TimeGenerated datetime start_time request_time arrival_time arrived_at \
                 created_at created time ts timestamp_ms time_ms timestamp_s time_s date"
            }
            Self::Prompt => {
                "prompt_tokens ContextTokens input_tokens input_length request_tokens \
                 ProcessedPromptTokens"
            }
            Self::Output => {
                "output_tokens completion_tokens GeneratedTokens output_length response_tokens \
                 GeneratedCompletionTokens"
            }
            Self::Cap => "max_tokens max_completion_tokens max_output_tokens",
            Self::Cached => "cached_tokens cached_prompt_tokens cached_input_tokens",
            Self::Deployment => "deployment DeploymentName ModelDeploymentName ModelName model",
            Self::Requests => "requests AzureOpenAIRequests ModelRequests request_count count",
            Self::Call => "CorrelationId",
            Self::Sequence => "SequenceNumber",
            Self::Metric => "MetricName metric name",
            Self::Total => "total sum value",
        }
    }

    pub fn name(self) -> &'static str {
        self.names().split(' ').next().unwrap_or_default()
    }

    fn mapped(self, columns: &ColumnNames) -> Option<&str> {
        match self {
            Self::Timestamp => columns.timestamp.as_deref(),
            Self::Prompt => columns.prompt_tokens.as_deref(),
            Self::Output => columns.output_tokens.as_deref(),
            Self::Cap => columns.max_tokens.as_deref(),
            Self::Cached => columns.cached_tokens.as_deref(),
            Self::Deployment => columns.deployment.as_deref(),
            Self::Requests => columns.requests.as_deref(),
            Self::Call | Self::Sequence | Self::Metric | Self::Total => None,
        }
    }

    /// The metric that Azure Monitor calls `name`, if it is one of those that matter.
    pub fn metric(name: &str) -> Option<Self> {
        let name = bare(name);
        Self::METRICS.into_iter().find(|field| field.names().split(' ').any(|n| key(n) == name))
    }
}

/// Letter case, spaces and punctuation do not tell columns apart.
fn key(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The [`key`] without a note such as `[UTC]` or `(Sum)`, or the JSON objects around a field.
fn bare(name: &str) -> String {
    let before_note = name.split(['[', '(']).next().unwrap_or_default();
    key(before_note.trim_end_matches('.').rsplit('.').next().unwrap_or_default())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// One row a request.
    Requests,
    /// API Management's log, where a call may span several rows.
    GatewayLog,
    /// One row an interval.
    Totals,
    /// One row for each metric of each interval.
    Metrics,
}

impl Kind {
    pub fn is_totals(self) -> bool {
        matches!(self, Self::Totals | Self::Metrics)
    }
}

/// One row's text, by [`Field`]; empty where there is no such column.
#[derive(Clone, Copy, Default)]
pub(super) struct Cells<'a>([&'a [u8]; FIELDS]);

impl<'a> Cells<'a> {
    pub fn get(&self, field: Field) -> &'a [u8] {
        self.0[field as usize]
    }

    pub fn text(&self, field: Field) -> std::borrow::Cow<'a, str> {
        String::from_utf8_lossy(self.get(field))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Layout {
    pub kind: Kind,
    /// The unit of numeric timestamps, where the column names give it away.
    pub time_unit: Option<TimeUnit>,
    columns: [Option<usize>; FIELDS],
    header: Vec<String>,
}

/// Why a line is not a usable header, and how near it came.
pub(super) struct Mismatch {
    pub recognised: usize,
    pub message: String,
}

impl Layout {
    pub fn new(header: Vec<String>, mapping: &ColumnNames) -> Result<Self, Mismatch> {
        let mut layout =
            Self { kind: Kind::Requests, time_unit: None, columns: [None; FIELDS], header };
        let mut problem = None;
        for field in Field::ALL {
            match layout.find(field, mapping) {
                Ok(column) => layout.columns[field as usize] = column,
                Err(message) => problem = problem.or(Some(message)),
            }
        }
        layout.kind = layout.infer_kind();
        layout.time_unit = layout.infer_time_unit();
        match problem.or_else(|| layout.missing(mapping)) {
            None => Ok(layout),
            Some(message) => {
                Err(Mismatch { recognised: layout.columns.iter().flatten().count(), message })
            }
        }
    }

    pub fn has(&self, field: Field) -> bool {
        self.columns[field as usize].is_some()
    }

    /// The name that the file gives the field.
    pub fn title(&self, field: Field) -> &str {
        self.columns[field as usize].map_or(field.name(), |column| &self.header[column])
    }

    pub fn width(&self) -> usize {
        self.header.len()
    }

    pub fn cells<'a>(&self, cell: impl Fn(usize) -> Option<&'a [u8]>) -> Cells<'a> {
        Cells(self.columns.map(|column| column.and_then(&cell).unwrap_or_default().trim_ascii()))
    }

    fn find(&self, field: Field, mapping: &ColumnNames) -> Result<Option<usize>, String> {
        let matching = |simplify: fn(&str) -> String, name: &str| -> Vec<usize> {
            let name = simplify(name);
            (0..self.header.len()).filter(|&at| simplify(&self.header[at]) == name).collect()
        };
        let named = |name: &str| {
            let ways: [fn(&str) -> String; 3] = [str::to_owned, key, bare];
            ways.into_iter().map(|way| matching(way, name)).find(|found| !found.is_empty())
        };
        let found = match field.mapped(mapping) {
            Some("none") => None,
            Some(name) => Some(named(name).ok_or_else(|| {
                format!(
                    "there is no column {} for {}; {}",
                    quoted(name),
                    field.name(),
                    self.offer()
                )
            })?),
            None => field.names().split(' ').find_map(named),
        };
        // Only a column that changes the load is worth stopping for.
        let matters = !matches!(field, Field::Deployment | Field::Metric | Field::Total);
        match found.as_deref() {
            Some(&[first, second, ..]) if matters => Err(format!(
                "columns {} and {} could both be {}; remove one, or name it under `columns:`",
                quoted(&self.header[first]),
                quoted(&self.header[second]),
                field.name()
            )),
            found => Ok(found.and_then(<[usize]>::first).copied()),
        }
    }

    fn is_named(&self, field: Field, name: &str) -> bool {
        self.has(field) && bare(self.title(field)) == key(name)
    }

    fn infer_kind(&self) -> Kind {
        let from_log_analytics = self.is_named(Field::Timestamp, "TimeGenerated");
        if self.has(Field::Metric) && self.has(Field::Total) && !self.has(Field::Prompt) {
            Kind::Metrics
        } else if self.has(Field::Requests) || self.is_named(Field::Prompt, "ProcessedPromptTokens")
        {
            Kind::Totals
        } else if from_log_analytics || (self.has(Field::Call) && self.has(Field::Sequence)) {
            Kind::GatewayLog
        } else {
            Kind::Requests
        }
    }

    fn infer_time_unit(&self) -> Option<TimeUnit> {
        let title = self.title(Field::Timestamp).to_lowercase();
        let last_word = title.rsplit(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty());
        match last_word.unwrap_or_default() {
            "ms" | "millis" | "milliseconds" | "timestampms" | "timems" => Some(TimeUnit::Ms),
            "us" | "µs" | "microseconds" => Some(TimeUnit::Us),
            "ns" | "nanoseconds" => Some(TimeUnit::Ns),
            "s" | "sec" | "seconds" => Some(TimeUnit::S),
            "min" | "minutes" => Some(TimeUnit::Min),
            // The Mooncake traces count milliseconds.
            _ => self.is_named(Field::Prompt, "input_length").then_some(TimeUnit::Ms),
        }
    }

    fn missing(&self, mapping: &ColumnNames) -> Option<String> {
        let needed: &[Field] = match self.kind {
            Kind::Metrics => &[Field::Timestamp],
            Kind::Totals => &[Field::Timestamp, Field::Requests, Field::Prompt, Field::Output],
            Kind::Requests | Kind::GatewayLog => &[Field::Timestamp, Field::Prompt, Field::Output],
        };
        let waived = |field: Field| field == Field::Output && field.mapped(mapping).is_some();
        let field = needed.iter().find(|&&field| !self.has(field) && !waived(field))?;
        let or_none = if *field == Field::Output { " (`none` for embeddings)" } else { "" };
        Some(format!(
            "there is no {name} column; {}. Name it with `columns: {{ {name}: NAME }}`{or_none}",
            self.offer(),
            name = field.name()
        ))
    }

    fn offer(&self) -> String {
        format!("the file has {}", listed(self.header.iter().map(|name| quoted(name))))
    }
}
