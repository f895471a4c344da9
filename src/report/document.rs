//! A result's content, worded once and free of any format. Every string is plain text, which each
//! format escapes.

use serde::Serialize;
use serde_json::{Value, json};
use throttlelab_core::wire::Cause;

use super::chart::{Chart, Ink};
use super::numbers::{NO_VALUE, grouped};
use super::text::label;

/// Bounds the size of a report; `summary.json` has everything.
const MOST_ROWS: usize = 120;

#[derive(Clone, Debug, Default)]
pub struct Document {
    /// The scenario's name.
    pub title: String,
    /// Where the figures come from, such as `Simulated, seed 1`.
    pub basis: String,
    pub verdict: Verdict,
    /// Up to four.
    pub key_figures: Vec<KeyFigure>,
    /// Up to two. With the verdict and the key figures, they make the first page.
    pub key_charts: Vec<Chart>,
    pub sections: Vec<Section>,
    /// To a report beside this one: its name and its path.
    pub link: Option<(&'static str, &'static str)>,
}

impl Document {
    pub fn charts(&self) -> impl Iterator<Item = &Chart> {
        let blocks = self.sections.iter().flat_map(|section| &section.blocks);
        self.key_charts.iter().chain(blocks.flat_map(|block| match block {
            Block::Charts(charts) => charts.as_slice(),
            _ => &[],
        }))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tone {
    Good,
    Caution,
    Bad,
    #[default]
    Neutral,
}

/// What a report concludes. It is `verdict` in `summary.json` too.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Verdict {
    #[serde(skip)]
    pub tone: Tone,
    /// A word or two that say what the tone's colour does, such as `Targets missed`.
    #[serde(skip)]
    pub label: String,
    pub status: Value,
    pub cause: Option<Cause>,
    pub headline: String,
    pub findings: Vec<Statement>,
    pub advice: Vec<Action>,
}

/// A study's finding, with its words.
#[derive(Clone, Debug, Serialize)]
pub struct Statement {
    #[serde(flatten)]
    data: Value,
    pub text: String,
}

/// A study's advice, with its words.
#[derive(Clone, Debug, Serialize)]
pub struct Action {
    #[serde(flatten)]
    data: Value,
    /// A short imperative sentence.
    pub action: String,
    /// The evidence for it, and what it costs.
    pub detail: String,
    /// What to type to do it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
}

impl Statement {
    pub fn new(data: impl Serialize, text: String) -> Self {
        Self { data: json!(data), text }
    }
}

impl Action {
    pub fn new(data: impl Serialize, action: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { data: json!(data), action: action.into(), detail: detail.into(), command: None }
    }
}

#[derive(Clone, Debug)]
pub struct KeyFigure {
    pub label: String,
    pub value: String,
    pub note: String,
}

impl KeyFigure {
    pub fn new(label: &str, value: impl Into<String>, note: impl Into<String>) -> Self {
        Self { label: label.to_owned(), value: value.into(), note: note.into() }
    }
}

/// A section with no blocks is not shown, and adding an empty list, table or set of charts adds no
/// block.
#[derive(Clone, Debug)]
pub struct Section {
    pub title: String,
    pub blocks: Vec<Block>,
    /// Left out of the terminal, which has room only for what most readers want.
    pub is_detail: bool,
}

#[derive(Clone, Debug)]
pub enum Block {
    Paragraph(String),
    List(Vec<String>),
    Table(Table),
    Charts(Vec<Chart>),
    Code(String),
    /// Long code, folded away under a title.
    Listing(String, String),
}

impl Section {
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), blocks: Vec::new(), is_detail: false }
    }

    pub fn detail(self) -> Self {
        Self { is_detail: true, ..self }
    }

    /// For a format that cannot draw. Beside charts, a paragraph tells how to read them.
    pub fn text_blocks(&self) -> impl Iterator<Item = &Block> {
        let has_charts = self.blocks.iter().any(|block| matches!(block, Block::Charts(_)));
        self.blocks
            .iter()
            .filter(move |block| !(has_charts && matches!(block, Block::Paragraph(_))))
    }

    fn with(mut self, wanted: bool, block: Block) -> Self {
        self.blocks.extend(wanted.then_some(block));
        self
    }

    pub fn paragraph(self, text: impl Into<String>) -> Self {
        self.with(true, Block::Paragraph(text.into()))
    }

    pub fn list(self, items: impl IntoIterator<Item = String>) -> Self {
        let items = Vec::from_iter(items);
        let left_out = items.len().saturating_sub(MOST_ROWS);
        let more = (left_out > 0).then(|| format!("And {left_out} more."));
        let items: Vec<String> = items.into_iter().take(MOST_ROWS).chain(more).collect();
        self.with(!items.is_empty(), Block::List(items))
    }

    pub fn table(self, mut table: Table) -> Self {
        let left_out = table.rows.len().saturating_sub(MOST_ROWS);
        table.rows.truncate(MOST_ROWS);
        let more = format!("{left_out} more rows are left out; summary.json has them all.");
        self.with(!table.rows.is_empty(), Block::Table(table))
            .with(left_out > 0, Block::Paragraph(more))
    }

    pub fn charts(self, charts: impl IntoIterator<Item = Chart>) -> Self {
        let charts: Vec<Chart> = charts.into_iter().collect();
        self.with(!charts.is_empty(), Block::Charts(charts))
    }

    pub fn code(self, text: impl Into<String>) -> Self {
        self.with(true, Block::Code(text.into()))
    }

    pub fn listing(self, title: &str, text: String) -> Self {
        self.with(true, Block::Listing(title.to_owned(), text))
    }
}

#[derive(Clone, Debug)]
pub struct Table {
    pub headings: Vec<String>,
    pub rows: Vec<Row>,
    /// How many columns, from the left, hold words. The rest hold figures.
    pub text_columns: usize,
}

#[derive(Clone, Debug)]
pub struct Row {
    /// The strategy's, where the row is about one.
    pub ink: Option<Ink>,
    pub cells: Vec<String>,
}

impl Table {
    pub fn headed<S: Into<String>>(corner: &str, columns: impl IntoIterator<Item = S>) -> Self {
        Self::new([corner.to_owned()].into_iter().chain(columns.into_iter().map(Into::into)))
    }

    /// A column of labels, then figures.
    pub fn new<S: Into<String>>(headings: impl IntoIterator<Item = S>) -> Self {
        let headings = headings.into_iter().map(Into::into).collect();
        Self { headings, rows: Vec::new(), text_columns: 1 }
    }

    pub fn of_text<S: Into<String>>(headings: impl IntoIterator<Item = S>) -> Self {
        Self { text_columns: usize::MAX, ..Self::new(headings) }
    }

    pub fn row<S: Into<String>>(&mut self, cells: impl IntoIterator<Item = S>) {
        self.rows.push(Row { ink: None, cells: cells.into_iter().map(Into::into).collect() });
    }

    /// `index` is the strategy's place in the scenario.
    pub fn strategy_row(
        &mut self,
        index: usize,
        name: &str,
        cells: impl IntoIterator<Item = String>,
    ) {
        let cells = [label(name)].into_iter().chain(cells).collect();
        self.rows.push(Row { ink: Some(Ink::strategy(index)), cells });
    }

    /// Left out if all are zero.
    pub fn row_of_counts(&mut self, label: &str, counts: Vec<u64>) {
        if counts.iter().any(|&count| count > 0) {
            self.row([label.to_owned()].into_iter().chain(counts.into_iter().map(grouped)));
        }
    }

    /// Drops each column of figures that has only zeros and dashes, and with the last of them every row.
    pub fn without_empty_columns(mut self) -> Self {
        for column in (self.text_columns..self.headings.len()).rev() {
            if self.rows.iter().all(|row| ["0", "0 ms", NO_VALUE].contains(&&*row.cells[column])) {
                self.headings.remove(column);
                self.rows.iter_mut().for_each(|row| _ = row.cells.remove(column));
            }
        }
        self.rows.retain(|row| row.cells.len() > self.text_columns);
        self
    }
}

/// One thing that passed or failed.
#[derive(Clone, Debug, PartialEq)]
pub struct TestResult {
    /// The test suite, such as a strategy's name.
    pub group: String,
    pub name: String,
    /// `None` if it was not tested.
    pub passed: Option<bool>,
    /// What was measured, or what is wrong and how to mend it.
    pub found: String,
}
