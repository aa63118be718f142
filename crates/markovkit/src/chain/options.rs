//! The options of fitting a chain.

use std::ops::RangeInclusive;
use std::str::FromStr;

use markovkit_core::chain::MAX_ORDER;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::read::paired;
use super::recipe::Recipe;
use super::{Keep, Layout};
#[cfg(feature = "clap")]
use crate::options::word;
use crate::options::{Counts, Duration, one_or_many};
use crate::{Error, Result};

/// What the end of a sequence means.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Ends {
    /// The visitor left.
    #[default]
    Exit,
    /// The sequence merely stopped being observed, as in a panel.
    Cut,
}

/// How many states a chain remembers: one number, or a range to choose from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Order(pub(super) RangeInclusive<usize>);

impl Order {
    /// The best of 1 to 4.
    pub const AUTO: Self = Self(1..=4);

    /// The best of `orders`.
    pub fn best_of(orders: RangeInclusive<usize>) -> Result<Self> {
        match (*orders.start(), *orders.end()) {
            (lowest @ 1.., highest @ ..=MAX_ORDER) if lowest <= highest => Ok(Self(orders)),
            _ => Err(Error::usage(format!(
                "the order must be auto, or from 1 to {MAX_ORDER}"
            ))),
        }
    }
}

impl TryFrom<Value> for Order {
    type Error = Error;

    fn try_from(value: Value) -> Result<Self> {
        if value == "auto" {
            return Ok(Self::AUTO);
        }
        let orders = Counts::try_from(value)?.0.into_iter();
        Self::best_of(orders.clone().min().unwrap_or(0)..=orders.max().unwrap_or(0))
    }
}

impl FromStr for Order {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Value::from(text).try_into()
    }
}

/// Options of [`Chain::fit`](super::Chain::fit).
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default, deny_unknown_fields)]
pub struct ChainOptions {
    /// The data's shape: events, wide, lines, paths, counts, probabilities or access-log.
    #[cfg_attr(feature = "clap", arg(long, value_parser = word::<Layout>))]
    pub layout: Option<Layout>,

    /// The column of states, of paths, or of the states that moves leave.
    #[cfg_attr(feature = "clap", arg(long, value_name = "COLUMN"))]
    pub state: Option<String>,

    /// The longest pause within a session, such as 30m, or none. For access logs it is 30m.
    #[cfg_attr(feature = "clap", arg(long, value_name = "LENGTH"))]
    pub session_gap: Option<Duration>,

    /// The states at which a sequence ends as a conversion.
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "STATES", value_delimiter = ',')
    )]
    #[serde(deserialize_with = "one_or_many")]
    pub goal: Vec<String>,

    /// The column of what conversions are worth, read on the goal's rows or beside each path.
    #[cfg_attr(feature = "clap", arg(long, value_name = "COLUMN"))]
    pub value: Option<String>,

    /// How many states the chain remembers: 1 unless given; auto or a range such as 1-3 chooses.
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub order: Option<Order>,

    /// What the end of a sequence means: exit, or cut if it merely stops being observed.
    #[cfg_attr(feature = "clap", arg(long, value_name = "MEANING", value_parser = word::<Ends>))]
    pub ends: Option<Ends>,

    /// The states that are never left.
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "STATES", value_delimiter = ',')
    )]
    #[serde(deserialize_with = "one_or_many")]
    pub absorbing: Vec<String>,

    /// A count to add to every move, seen or not, before the probabilities are worked out.
    #[cfg_attr(feature = "clap", arg(long, value_name = "COUNT"))]
    pub smoothing: Option<f64>,

    /// Cut each page off at its question mark, as is done for access logs.
    #[cfg_attr(feature = "clap", arg(long, help_heading = CLEANING))]
    pub drop_queries: bool,

    /// Names for the codes in the data: in the codes' order, or each as CODE=NAME.
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAMES", value_delimiter = ',', help_heading = CLEANING))]
    #[serde(deserialize_with = "one_or_many")]
    pub labels: Vec<String>,

    /// Count the pages that match a pattern as one: '/blog/*', or '/item/*=product' to name it.
    #[cfg_attr(feature = "clap", arg(long, value_name = "PATTERNS", value_delimiter = ',', help_heading = CLEANING))]
    #[serde(deserialize_with = "one_or_many")]
    pub group: Vec<String>,

    /// Fold the states with fewer visits than this into one.
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", help_heading = CLEANING))]
    pub min_visits: Option<u64>,

    /// Fold the least visited states into one, so that no more than this many remain.
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", help_heading = CLEANING))]
    pub max_states: Option<usize>,

    /// Drop a state that follows itself, as a reloaded page does.
    #[cfg_attr(feature = "clap", arg(long, help_heading = CLEANING))]
    pub collapse_repeats: bool,

    /// Keep only the rows with COLUMN=VALUE or COLUMN!=VALUE, in which * is any text.
    #[cfg_attr(feature = "clap", arg(long, value_name = "CONDITIONS", value_delimiter = ',', help_heading = CLEANING))]
    #[serde(deserialize_with = "one_or_many")]
    pub segment: Vec<String>,

    /// Keep only the events from this time on.
    #[cfg_attr(feature = "clap", arg(long, value_name = "TIME", help_heading = CLEANING))]
    #[serde(deserialize_with = "text")]
    pub since: Option<String>,

    /// Keep only the events up to this time, or to the end of this date.
    #[cfg_attr(feature = "clap", arg(long, value_name = "TIME", help_heading = CLEANING))]
    #[serde(deserialize_with = "text")]
    pub until: Option<String>,

    /// Keep the events outside that period instead.
    #[cfg_attr(feature = "clap", arg(long, help_heading = CLEANING))]
    pub outside: bool,

    /// What to keep of an access log besides page views: assets, bots, failed, redirects, methods,
    /// queries.
    #[cfg_attr(feature = "clap", arg(long, value_name = "KINDS", value_delimiter = ',', value_parser = word::<Keep>, help_heading = CLEANING))]
    #[serde(deserialize_with = "one_or_many")]
    pub keep: Vec<Keep>,

    /// The column that says how often a path or a move was seen, or a move's rate.
    #[cfg_attr(feature = "clap", arg(long, value_name = "COLUMN", help_heading = COUNTED))]
    pub count: Option<String>,

    /// The column that says how often a path converted.
    #[cfg_attr(feature = "clap", arg(long, value_name = "COLUMN", help_heading = COUNTED))]
    pub conversions: Option<String>,

    /// The column that says how often a path did not convert.
    #[cfg_attr(feature = "clap", arg(long, value_name = "COLUMN", help_heading = COUNTED))]
    pub nulls: Option<String>,

    /// The column of the states that moves reach.
    #[cfg_attr(feature = "clap", arg(long, value_name = "COLUMN", help_heading = COUNTED))]
    pub to: Option<String>,

    /// The states in which sequences begin, which a table of moves cannot say.
    #[cfg_attr(feature = "clap", arg(long, value_name = "STATES", value_delimiter = ',', help_heading = COUNTED))]
    #[serde(deserialize_with = "one_or_many")]
    pub start: Vec<String>,
}

#[cfg(feature = "clap")]
const CLEANING: &str = "Cleaning up";
#[cfg(feature = "clap")]
const COUNTED: &str = "Data that is already counted";

/// Lets a number stand for its own text.
fn text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(match Value::deserialize(deserializer)? {
        Value::Null => None,
        Value::String(text) => Some(text),
        other => Some(other.to_string()),
    })
}

impl ChainOptions {
    pub(super) fn recipe(&self) -> Recipe {
        Recipe {
            layout: self.layout.unwrap_or_default(),
            state: self.state.clone(),
            to: self.to.clone(),
            count: self.count.clone(),
            conversions: self.conversions.clone(),
            nulls: self.nulls.clone(),
            value: self.value.clone(),
            session_gap: self.session_gap.clone(),
            drop_queries: self.drop_queries,
            whole_codes: false,
            labels: paired(&self.labels).unwrap_or_default(),
            group: self.group.clone(),
            other: None,
            collapse_repeats: self.collapse_repeats,
            segment: self.segment.clone(),
            keep: self.keep.clone(),
            goal: self.goal.clone(),
        }
    }

    pub(super) fn orders(&self) -> RangeInclusive<usize> {
        self.order.clone().map_or(1..=1, |order| order.0)
    }

    /// Refuses an option that data of this shape would leave without effect.
    pub(super) fn check(&self, recipe: &Recipe, has_time: bool, has_columns: bool) -> Result<()> {
        use Layout::{AccessLog, Events, Paths, Probabilities, Wide};
        if (self.labels.iter().chain(recipe.labels.values())).any(String::is_empty) {
            return Err(Error::usage(
                "--labels has an empty name; give each code one",
            ));
        }
        let layout = recipe.layout;
        let has_period = self.since.is_some() || self.until.is_some();
        let regroups = self.drop_queries
            || !self.group.is_empty()
            || self.min_visits.is_some()
            || self.max_states.is_some();
        let is_counted = has_columns && (matches!(layout, Paths | Wide) || layout.is_matrix());
        let can_convert = has_columns && matches!(layout, Paths | Wide) && self.goal.is_empty();
        let has_worth = recipe.conversions.is_some()
            || (has_columns && layout == Events && !self.goal.is_empty());
        let needs = [
            (
                self.session_gap
                    .as_ref()
                    .is_some_and(|gap| gap.amount().is_finite())
                    && !has_time,
                "--session-gap needs a time column",
            ),
            (
                has_period && !has_time,
                "--since and --until need a time column",
            ),
            (
                self.outside && !has_period,
                "--outside needs --since or --until",
            ),
            (
                !self.keep.is_empty() && layout != AccessLog,
                "--keep needs an access log",
            ),
            (
                ((!self.segment.is_empty() && layout != AccessLog) || self.state.is_some())
                    && !has_columns,
                "--segment and --state need a table with columns",
            ),
            (
                self.count.is_some() && !is_counted,
                "--count needs paths, a wide table or a table of moves",
            ),
            (
                (recipe.conversions.is_some() || self.nulls.is_some()) && !can_convert,
                "a column of conversions needs paths, and no --goal",
            ),
            (
                self.value.is_some() && !has_worth,
                "--value needs events with a --goal, or paths with conversions",
            ),
            (
                (self.to.is_some() || !self.start.is_empty()) && !layout.is_matrix(),
                "--to and --start need a table of moves",
            ),
            (
                (*self.orders().end() > 1 || self.collapse_repeats) && layout.is_matrix(),
                "--order and --collapse-repeats need whole sequences",
            ),
            (
                regroups && layout == Probabilities,
                "grouping or folding states needs counts",
            ),
            (
                self.max_states.is_some_and(|most| most < 2),
                "--max-states must be 2 or more",
            ),
        ];
        match needs.into_iter().find(|need| need.0) {
            Some((_, problem)) => Err(Error::usage(format!(
                "{problem}; this data was read as the layout {layout}"
            ))),
            None => Ok(()),
        }
    }
}
