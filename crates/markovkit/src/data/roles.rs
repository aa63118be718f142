//! Decides which column is the id, the time and so on, where the user has not said.

use std::cell::OnceCell;
use std::collections::HashSet;

use markovkit_io::names::{self, ALTITUDE, LATITUDE, LONGITUDE, list, quoted};
use markovkit_io::{Batch, Content, Source};

use crate::{Error, Result};

const ID_NAMES: &[&str] = &[
    "id",
    "uid",
    "uniqueid",
    "user",
    "userid",
    "userpseudoid",
    "visitor",
    "visitorid",
    "client",
    "clientid",
    "customer",
    "customerid",
    "session",
    "sessionid",
    "series",
    "seriesid",
    "sequence",
    "sequenceid",
    "seqid",
    "track",
    "trackid",
    "tripid",
    "objectid",
    "vehicleid",
    "deviceid",
    "sensorid",
    "subject",
    "subjectid",
    "participant",
    "patient",
    "patientid",
    "store",
    "storeid",
    "sku",
    "item",
    "itemid",
    "product",
    "productid",
    "ticker",
];

const TIME_NAMES: &[&str] = &[
    "t",
    "ts",
    "ds",
    "time",
    "timestamp",
    "datetime",
    "date",
    "eventtime",
    "eventtimestamp",
    "createdat",
    "unixtime",
    "epoch",
    "times",
    "timems",
    "timesec",
    "year",
    "quarter",
    "month",
    "week",
    "day",
    "period",
    "step",
    "frame",
];

const INDEX_NAMES: &[&str] = &[
    "unnamed:0",
    "indexlevel0",
    "level0",
    "index",
    "row",
    "rownames",
    "rownumber",
    "#",
];

/// Sets of coordinates: the names of the first two, and of a third that may be missing.
const COORDINATES: [[&[&str]; 3]; 2] = [[LATITUDE, LONGITUDE, ALTITUDE], [&["x"], &["y"], &["z"]]];

/// Two columns that place a point in a plane.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Coordinates {
    /// The positions of x and y, or of longitude and latitude.
    pub columns: [usize; 2],
    /// Whether they are longitude and latitude.
    pub in_degrees: bool,
}

/// The pair of coordinates among the column `names`, if there is one.
pub fn coordinates(names: &[String]) -> Option<Coordinates> {
    let among = |usual: &[&str]| {
        names
            .iter()
            .position(|name| usual.contains(&names::bare(name).as_str()))
    };
    let pair = |across, up, in_degrees| {
        Some(Coordinates {
            columns: [among(across)?, among(up)?],
            in_degrees,
        })
    };
    pair(LONGITUDE, LATITUDE, true).or_else(|| pair(&["x"], &["y"], false))
}

/// The columns of a table, and which of them have a role so far.
pub(crate) struct Roles<'s> {
    source: &'s Source,
    /// The columns, their first rows and what they hold.
    sample: OnceCell<(Vec<String>, Batch, Vec<Content>)>,
    taken: Vec<String>,
    /// The roles that were taken from the header, in words.
    inferred: Vec<String>,
}

impl<'s> Roles<'s> {
    pub fn new(source: &'s Source) -> Self {
        Self {
            source,
            sample: OnceCell::new(),
            taken: Vec::new(),
            inferred: Vec::new(),
        }
    }

    /// What was assumed about the file and its columns.
    pub fn notes(&self) -> Result<Vec<String>> {
        let mut notes = self.source.notes()?;
        if !self.inferred.is_empty() {
            notes.push(format!("Took {}.", self.inferred.join(", ")));
        }
        Ok(notes)
    }

    /// Gives the column `name` a role, and returns the table's own spelling of it.
    pub fn take(&mut self, name: &str) -> Result<String> {
        let name = self.source.find(name)?;
        self.taken.push(name.clone());
        Ok(name)
    }

    /// Whether `name` is the keyword `word` rather than a column called so.
    pub fn is_keyword(&self, name: &str, word: &str) -> bool {
        name == word && self.source.find(word).is_err()
    }

    fn sample(&self) -> Result<&(Vec<String>, Batch, Vec<Content>)> {
        if let Some(sample) = self.sample.get() {
            return Ok(sample);
        }
        let names = self.source.columns()?.to_vec();
        let batch = self.source.sample(&names)?;
        let contents = (0..names.len())
            .map(|column| batch.content(column))
            .collect();
        Ok(self.sample.get_or_init(|| (names, batch, contents)))
    }

    /// The columns with no role yet, a row index aside, and what they hold.
    pub fn free(&self) -> Result<Vec<(String, Content)>> {
        let (names, _, contents) = self.sample()?;
        let taken: HashSet<&String> = self.taken.iter().collect();
        let is_free =
            |&column: &usize| !taken.contains(&names[column]) && !self.is_row_index(column);
        Ok((0..names.len())
            .filter(is_free)
            .map(|column| (names[column].clone(), contents[column]))
            .collect())
    }

    fn is_row_index(&self, column: usize) -> bool {
        let Some((names, sample, contents)) = self.sample.get() else {
            return false;
        };
        // "index" may also be a price index, but that is not a run of distinct whole numbers.
        let name = names::loose(&names[column]);
        INDEX_NAMES.contains(&name.as_str())
            && contents[column] == Content::Numbers
            && sample.numbers(column).is_ok_and(|numbers| {
                let counts_up = numbers
                    .array_windows()
                    .all(|&[one, next]| next == one + 1.0);
                counts_up || (name != "index" && numbers.iter().all(|x| x.fract() == 0.0))
            })
    }

    /// Whether some value stands twice in the first rows of `column`.
    pub fn repeats(&self, column: &str) -> Result<bool> {
        let sample = self.source.sample(&[column])?;
        let (labels, mut seen) = (sample.labels(0)?, HashSet::new());
        Ok((0..sample.len()).any(|row| !seen.insert(labels.get(row))))
    }

    /// The free columns that go by one of the `usual` names.
    pub fn named(&self, usual: &[&str]) -> Result<Vec<String>> {
        let free = self.free()?.into_iter().map(|(name, _)| name);
        Ok(free
            .filter(|name| usual.contains(&names::bare(name).as_str()))
            .collect())
    }

    /// Gives `role`, which is also the name of its option, to the only one of `candidates`.
    pub fn infer(&mut self, role: &str, candidates: &[String]) -> Result<Option<String>> {
        match candidates {
            [] => Ok(None),
            [only] => {
                self.inferred
                    .push(format!("{} as the {role}", quoted(only)));
                self.take(only).map(Some)
            }
            _ => Err(self.refuse(format!(
                "the {role} could be any of {}; choose with --{role}",
                list(candidates)
            ))),
        }
    }

    fn refuse(&self, problem: String) -> Error {
        Error::data(problem).about(self.source.name())
    }

    /// The columns that could be the id by their names.
    pub fn id_candidates(&self) -> Result<Vec<String>> {
        self.named(ID_NAMES)
    }

    /// The time column by its name or, failing that, by being the only one of dates.
    pub fn infer_time(&mut self) -> Result<Option<String>> {
        let free = self.free()?;
        let dates = free
            .iter()
            .filter(|(_, content)| *content == Content::Times);
        let dates: Vec<String> = dates.map(|(name, _)| name.clone()).collect();
        let named = self.named(TIME_NAMES)?;
        let named_dates: Vec<String> = named
            .iter()
            .filter(|name| dates.contains(name))
            .cloned()
            .collect();
        let choices = [named_dates, dates, named];
        self.infer(
            "time",
            choices
                .iter()
                .find(|names| !names.is_empty())
                .map_or(&[], |names| names),
        )
    }

    /// The measurements among `candidates`: the only one, or a known set of coordinates.
    pub fn infer_columns(&mut self, candidates: Vec<String>) -> Result<Vec<String>> {
        let among = |usual: &[&str]| {
            candidates
                .iter()
                .find(|name| usual.contains(&names::bare(name).as_str()))
                .cloned()
        };
        let coordinates = COORDINATES.iter().find_map(|[first, second, third]| {
            Some(
                [among(first)?, among(second)?]
                    .into_iter()
                    .chain(among(third))
                    .collect(),
            )
        });
        let columns: Vec<String> = match coordinates {
            Some(coordinates) => coordinates,
            None if candidates.len() == 1 => candidates,
            None if candidates.is_empty() => {
                return Err(self.refuse(format!(
                    "no column is left to hold the measurements; name one of {} with --columns",
                    list(self.source.columns()?)
                )));
            }
            None => {
                return Err(self.refuse(format!(
                    "the measurements could be any of {}; choose with --columns, or take them \
                     all with --columns all",
                    list(&candidates)
                )));
            }
        };
        self.inferred
            .push(format!("{} as the measurements", list(&columns)));
        Ok(columns)
    }
}
