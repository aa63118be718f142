//! What the first rows of a table say about it.

use std::collections::HashSet;

use markovkit_io::names::{bare, loose};
use markovkit_io::{Batch, Content, Source};

use super::Layout;
use crate::{Error, Result};

pub(super) const STATE_NAMES: &[&str] = &[
    "state",
    "page",
    "url",
    "path",
    "pagepath",
    "pagelocation",
    "pageurl",
    "pagename",
    "screen",
    "screenname",
    "event",
    "eventname",
    "eventtype",
    "action",
    "activity",
    "channel",
    "touchpoint",
];
pub(super) const FROM_NAMES: &[&str] = &[
    "from",
    "source",
    "prev",
    "previous",
    "fromstate",
    "frompage",
];
pub(super) const TO_NAMES: &[&str] = &[
    "to",
    "target",
    "curr",
    "next",
    "destination",
    "tostate",
    "topage",
];
pub(super) const RATE_NAMES: &[&str] = &[
    "probability",
    "prob",
    "p",
    "rate",
    "percent",
    "percentage",
    "share",
];

/// The first rows of a table, as text.
pub(super) struct Head {
    pub names: Vec<String>,
    pub has_header: bool,
    pub columns: Vec<Vec<String>>,
    contents: Vec<Content>,
    batch: Batch,
}

impl Head {
    pub fn of(source: &Source) -> Result<Self> {
        let names = source.columns()?.to_vec();
        let batch = source.sample(&names)?;
        let rows = batch.len().min(500);
        // A column that cannot be read as labels, such as a list, plays no part.
        let cells = |column| match batch.labels(column) {
            Ok(labels) => (0..rows).map(|row| labels.get(row).to_owned()).collect(),
            Err(_) => Vec::new(),
        };
        Ok(Self {
            has_header: source.has_header()?,
            columns: (0..names.len()).map(cells).collect(),
            contents: (0..names.len())
                .map(|column| batch.content(column))
                .collect(),
            names,
            batch,
        })
    }

    fn has(&self, usual: &[&str]) -> bool {
        self.names
            .iter()
            .any(|name| usual.contains(&bare(name).as_str()))
    }

    /// The column whose cells are written `a > b > c`.
    pub fn path_column(&self) -> Option<&String> {
        let is_path = |cell: &&String| cell.contains('>') && !cell.contains('<');
        let mut columns = self.names.iter().zip(&self.columns);
        let found =
            columns.find(|(_, cells)| cells.iter().filter(is_path).count() * 10 > cells.len());
        found.map(|(name, _)| name)
    }

    /// Breadcrumbs are written like paths, but stand beside a time or a column of states.
    fn is_paths(&self) -> bool {
        let is_rival = |name: &&String| STATE_NAMES.contains(&bare(name).as_str());
        let is_alone = |path| self.names.iter().filter(is_rival).all(|name| name == path);
        let is_named = |path: &String| loose(path).contains("path") || loose(path) == "journey";
        self.path_column()
            .is_some_and(|path| is_alone(path) || is_named(path))
            && !self.contents.contains(&Content::Times)
    }

    /// The column that labels the rows of a square table: most of its cells name other columns.
    ///
    /// Not all need to, so that a square with a mistake in it is not taken for something else.
    pub fn label_column(&self) -> Option<usize> {
        let names: HashSet<String> = self.names.iter().map(|name| loose(name)).collect();
        let labels_rows = |&column: &usize| {
            let labels: HashSet<String> = self.columns[column]
                .iter()
                .map(|label| loose(label))
                .collect();
            // Ids 1, 2, 3 beside steps 1, 2, 3 are no square.
            (column == 0 || self.contents[column] == Content::Text)
                && !["id", "user", "userid"].contains(&loose(&self.names[column]).as_str())
                && labels.len() == self.columns[column].len()
                && labels.intersection(&names).count() * 3 >= labels.len().max(1) * 2
        };
        let numeric = self
            .contents
            .iter()
            .filter(|&&content| content != Content::Text)
            .count();
        let could_be = self.has_header && self.names.len() > 2 && numeric * 2 > self.names.len();
        (0..self.names.len()).filter(|_| could_be).find(labels_rows)
    }

    /// The columns of a square table that are states, which remarks and totals are not.
    pub fn square_columns(&self, labels: usize) -> Vec<usize> {
        let is_state = |&column: &usize| {
            let is_total = ["total", "sum", "all"].contains(&loose(&self.names[column]).as_str());
            let is_extra = is_total || self.contents[column] == Content::Text;
            column != labels && (!is_extra || self.columns[labels].contains(&self.names[column]))
        };
        (0..self.names.len()).filter(is_state).collect()
    }

    /// Whether a square table holds rates or percentages. Rows that only come near 1 are rates
    /// with a mistake, which must be refused.
    fn holds_rates(&self, labels: usize) -> bool {
        let (mut sums, mut is_whole) = (vec![0.0; self.batch.len()], true);
        for numbers in self
            .square_columns(labels)
            .into_iter()
            .flat_map(|column| self.batch.numbers(column))
        {
            for (sum, number) in sums
                .iter_mut()
                .zip(numbers.iter().map(|number| number.max(0.0)))
            {
                (*sum, is_whole) = (*sum + number, is_whole && number.fract() == 0.0);
            }
        }
        sums.retain(|&sum| sum > 0.0);
        let near = |whole: f64| {
            sums.iter()
                .filter(|&sum| (sum / whole - 1.0).abs() < 0.011)
                .count()
        };
        let fitting = near(100.0).max(near(1.0));
        match is_whole {
            true => fitting == sums.len(),
            false => fitting * 2 >= sums.len() || sums.iter().all(|&sum| sum < 1.5),
        }
    }

    /// Whether a column holds text, not numbers or times.
    pub fn is_text(&self, name: &str) -> bool {
        self.contents[self.place(name)] == Content::Text
    }

    /// The layout, if the names or the cells leave no doubt of it.
    pub fn evident_layout(&self) -> Option<Layout> {
        if self.has(FROM_NAMES)
            && self.has(TO_NAMES)
            && (!self.has(STATE_NAMES) || self.has(&["from"]))
        {
            let is_counted = self.has(super::counted::COUNT_NAMES) || !self.has(RATE_NAMES);
            Some(if is_counted {
                Layout::Counts
            } else {
                Layout::Probabilities
            })
        } else if let Some(labels) = self.label_column() {
            Some(if self.holds_rates(labels) {
                Layout::Probabilities
            } else {
                Layout::Counts
            })
        } else if self.is_paths() {
            Some(Layout::Paths)
        } else {
            self.has(STATE_NAMES).then_some(Layout::Events)
        }
    }

    fn place(&self, name: &str) -> usize {
        self.names.iter().take_while(|known| *known != name).count()
    }

    /// The first cells of a column.
    pub fn cells(&self, name: &str) -> impl Iterator<Item = &str> + use<'_> {
        let cells = self.columns.get(self.place(name));
        cells
            .map_or(&[][..], Vec::as_slice)
            .iter()
            .map(String::as_str)
    }
}

/// Whether the `firsts` of some rows tell the rows apart, and are none of the `states` after them.
pub(super) fn are_ids<'a>(
    column: &str,
    firsts: &[&str],
    states: impl Iterator<Item = &'a str>,
) -> Result<bool> {
    let number = |id: &&str| {
        id.trim_start_matches(|letter: char| !letter.is_ascii_digit())
            .parse()
            .ok()
    };
    let numbers: Option<Vec<u64>> = firsts.iter().map(number).collect();
    let states = Vec::from_iter(states.filter(|state| !state.is_empty()));
    let kinds: HashSet<&str> = states.iter().copied().collect();
    let strangers = firsts.iter().filter(|id| !kinds.contains(*id)).count();
    let counts_up = numbers.is_some_and(|all| {
        all.array_windows()
            .all(|&[one, next]| one.checked_add(1) == Some(next))
    });
    let have_digits = firsts
        .iter()
        .all(|id| id.contains(|digit: char| digit.is_ascii_digit()));
    let are_distinct = HashSet::<&&str>::from_iter(firsts).len() == firsts.len();
    let states_recur = kinds.len() * 2 <= states.len();
    if firsts.len() < 2 || !states_recur {
        Ok(false)
    } else if counts_up && strangers == 0 && ["0", "1"].contains(&firsts[0]) {
        Err(Error::data(format!(
            "the first column counts up, so it could hold ids or states; say --id {column} or --id none"
        )))
    } else {
        Ok((counts_up && strangers > 0)
            || (have_digits && are_distinct && strangers * 2 > firsts.len()))
    }
}
