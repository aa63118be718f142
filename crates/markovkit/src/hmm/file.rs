//! The model file.

use std::collections::HashSet;

use markovkit_core::hmm::{self as core, Emission, Parameters, Transitions};
use markovkit_core::probability;
use markovkit_io::names::quoted;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Hmm;
use super::layout::{Group, Layout};
use super::record::Record;
use crate::labels::Interner;
use crate::model::{Saved, Version};
use crate::options::unknown;
use crate::{Error, Kind, Reading, Result};

/// A hidden Markov model.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct HmmFile {
    markovkit: Version,
    kind: Kind,
    /// The states' names; by default 0, 1, 2 and so on.
    #[serde(default)]
    states: Vec<Name>,
    /// Each state's probability at a sequence's first row.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    start: Option<Vec<f64>>,
    /// In place of `start`: each state's probability one step before the first row.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    before_start: Option<Vec<f64>>,
    /// Whether the start is the transitions' stationary distribution. It may then be left out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    stationary: bool,
    transitions: Vec<Row>,
    emissions: Vec<Part>,
    #[serde(default, skip_serializing_if = "Reading::is_empty")]
    reading: Reading,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fit: Option<Record>,
}

/// A label, which is text also where it is written as a number or a boolean.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a name: text, a number or a boolean")]
#[schemars(inline)]
enum Name {
    Text(String),
    Integer(i64),
    Number(f64),
    Flag(bool),
}

/// Where one state leads: a probability for every state, or for some by their names.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "expected a list of probabilities, or an object of them by state"
)]
#[schemars(inline)]
enum Row {
    Full(Vec<f64>),
    Sparse(#[schemars(with = "std::collections::BTreeMap<String, f64>")] Map<String, Value>),
}

/// An emission, and the columns that it describes.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "HmmEmission")]
struct Part {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    column: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    columns: Vec<String>,
    /// A categorical emission's symbols; by default 0, 1, 2 and so on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    symbols: Vec<Name>,
    /// The columns on which a regression depends.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    inputs: Vec<String>,
    #[serde(flatten)]
    emission: Emission,
}

fn spell(names: &[String]) -> Vec<Name> {
    names.iter().cloned().map(Name::Text).collect()
}

/// The `count` distinct names of a list that may be left out.
fn read_names(names: Vec<Name>, count: usize, field: &str) -> Result<Vec<String>> {
    let text = |name| match name {
        Name::Text(text) => text,
        Name::Integer(number) => number.to_string(),
        Name::Number(number) => number.to_string(),
        Name::Flag(flag) => flag.to_string(),
    };
    let names: Vec<_> = match names.is_empty() {
        true => (0..count).map(|number| number.to_string()).collect(),
        false => names.into_iter().map(text).collect(),
    };
    if names.len() != count {
        return Err(Error::model(format!(
            "`{field}` names {}, but the probabilities are for {count}",
            names.len()
        )));
    }
    distinct(&names, field).map(|()| names)
}

fn distinct(names: &[String], field: &str) -> Result<()> {
    let mut seen = HashSet::new();
    match names
        .iter()
        .find(|name| name.is_empty() || !seen.insert(*name))
    {
        Some(name) => Err(Error::model(format!(
            "`{field}` holds {}, but each name must differ and none be empty",
            quoted(name)
        ))),
        None => Ok(()),
    }
}

fn read_transitions(rows: Vec<Row>, states: &[String]) -> Result<Transitions> {
    let known: Interner = states.iter().collect();
    let read = |(row, from): (Row, &String)| {
        let invalid =
            |message: String| Error::model(message).about(format!("`transitions` of state {from}"));
        let entry = |(to, value): (&String, &Value)| match (known.find(to), value.as_f64()) {
            (Some(to), Some(probability)) => Ok((to as usize, probability)),
            (None, _) => Err(invalid(unknown(to, states))),
            (_, None) => Err(invalid(format!("{value} is not a probability"))),
        };
        match row {
            Row::Full(row) if row.len() == states.len() => {
                Ok(row.into_iter().enumerate().collect())
            }
            Row::Full(row) => Err(invalid(format!(
                "there are {} numbers for {} states",
                row.len(),
                states.len()
            ))),
            Row::Sparse(row) => row.iter().map(entry).collect(),
        }
    };
    let rows: Vec<Vec<_>> = rows
        .into_iter()
        .zip(states)
        .map(read)
        .collect::<Result<_>>()?;
    Ok(Transitions::from_rows(rows))
}

/// The emissions, and their columns in the order `saved` or else their own.
fn read_emissions(parts: Vec<Part>, saved: &[String]) -> Result<(Vec<Emission>, Layout)> {
    let (mut emissions, mut layout) = (Vec::new(), Layout::default());
    for Part {
        column,
        mut columns,
        symbols,
        inputs,
        emission,
    } in parts
    {
        let mut group = Group {
            counts: emission.name().takes_counts(),
            ..Group::default()
        };
        let mut measured = emission.cells();
        match &emission {
            Emission::Categorical(family) => {
                group.symbols = Some(read_names(
                    symbols,
                    family.probabilities.width(),
                    "symbols",
                )?)
            }
            _ if !symbols.is_empty() => {
                return Err(Error::model("only a categorical emission has `symbols`"));
            }
            Emission::Regression(family)
                if family.coefficients.width().checked_sub(family.lags) == Some(inputs.len()) =>
            {
                (group.lags, measured) = (family.lags, 1);
            }
            Emission::Regression(_) => {
                return Err(Error::model(
                    "a regression needs one coefficient for each of its `lags` and `inputs`",
                ));
            }
            _ => {}
        }
        if !inputs.is_empty() && !matches!(emission, Emission::Regression(_)) {
            return Err(Error::model("only a regression has `inputs`"));
        }
        columns.extend(column);
        let first = layout.columns.len();
        if columns.is_empty() {
            columns = (first..first + measured)
                .map(|column| format!("x{column}"))
                .collect();
        } else if columns.len() != measured {
            return Err(Error::model(format!(
                "an emission names {} column(s), but has parameters for {measured}",
                columns.len()
            )));
        }
        for input in inputs {
            let known = layout.inputs.iter().position(|name| *name == input);
            group.inputs.push(known.unwrap_or(layout.inputs.len()));
            layout.inputs.extend(known.is_none().then_some(input));
        }
        group.columns = (first..first + measured).collect();
        layout.columns.extend(columns);
        layout.groups.push(group);
        emissions.push(emission);
    }
    distinct(&layout.columns, "columns")?;
    let order: Interner = saved.iter().collect();
    let places: Option<Vec<_>> = layout.columns.iter().map(|name| order.find(name)).collect();
    if let Some(places) = places.filter(|places| places.len() == saved.len()) {
        (layout
            .groups
            .iter_mut()
            .flat_map(|group| &mut group.columns))
        .for_each(|column| *column = places[*column] as usize);
        layout.columns = saved.to_vec();
    }
    Ok((emissions, layout))
}

impl Saved for Hmm {
    type File = HmmFile;

    fn to_file(&self) -> HmmFile {
        let (parameters, names, layout) = (self.parameters(), self.states(), &self.layout);
        let moves = &parameters.transitions;
        let rows = match names.len() <= 10 || 2 * moves.values().len() > names.len().pow(2) {
            true => moves
                .dense()
                .chunks(names.len())
                .map(|row| Row::Full(row.into()))
                .collect(),
            false => (0..names.len())
                .map(|from| {
                    Row::Sparse(
                        moves
                            .row(from)
                            .map(|(to, p)| (names[to].clone(), p.into()))
                            .collect(),
                    )
                })
                .collect(),
        };
        let part = |(group, emission): (&Group, &Emission)| {
            let mut columns: Vec<_> = group
                .columns
                .iter()
                .map(|column| layout.columns[*column].clone())
                .collect();
            Part {
                column: if columns.len() == 1 {
                    columns.pop()
                } else {
                    None
                },
                columns,
                symbols: spell(group.symbols.as_deref().unwrap_or_default()),
                inputs: group
                    .inputs
                    .iter()
                    .map(|input| layout.inputs[*input].clone())
                    .collect(),
                emission: emission.clone(),
            }
        };
        HmmFile {
            markovkit: Version::default(),
            kind: Kind::Hmm,
            states: spell(names),
            start: Some(parameters.start.clone()),
            before_start: None,
            stationary: parameters.stationary,
            transitions: rows,
            emissions: layout
                .groups
                .iter()
                .zip(&parameters.emissions)
                .map(part)
                .collect(),
            reading: Reading::clone(&self.reading),
            fit: self.record.as_deref().cloned(),
        }
    }

    fn from_file(file: HmmFile) -> Result<Self> {
        let names = read_names(file.states, file.transitions.len(), "states")?;
        let (emissions, layout) = read_emissions(file.emissions, &file.reading.columns)?;
        let (start, given) = match (file.start, file.before_start) {
            (Some(start), None) => (start, true),
            (None, Some(mut before)) if !file.stationary => {
                probability::normalise(&mut before, "`before_start`")?;
                (before, false)
            }
            (None, None) if file.stationary => (vec![1.0 / names.len() as f64; names.len()], false),
            _ => {
                return Err(Error::model(
                    "a model needs one of `start`, `before_start` and `stationary`",
                ));
            }
        };
        let transitions = read_transitions(file.transitions, &names)?;
        let mut model = core::Hmm::new(
            Parameters {
                start,
                stationary: file.stationary,
                transitions,
                emissions,
            },
            &names,
        )?;
        if !given {
            let mut parameters = model.parameters().clone();
            parameters.start = if file.stationary {
                parameters.long_run()?
            } else {
                parameters.transitions.step(&parameters.start)
            };
            model = core::Hmm::new(parameters, &names)?;
        }
        file.fit
            .as_ref()
            .map_or(Ok(()), |record| record.check(model.parameters()))?;
        let reading = Reading {
            columns: layout.columns.clone(),
            ..file.reading
        };
        Ok(Self::new(model, names, layout, reading, file.fit))
    }
}
