//! What parameters are called, in tables and in `--fixed`.

use markovkit_core::hmm::{Estimate, Hold};
use markovkit_io::names::quoted;

use super::Hmm;
use crate::options::unknown;
use crate::{Error, Result};

fn singular(name: &str) -> &str {
    match name {
        "probabilities" => "probability",
        "degrees" => name,
        _ => name.strip_suffix('s').unwrap_or(name),
    }
}

/// An estimate in words.
pub(super) struct Title<'m> {
    /// Empty for the start and the transitions.
    pub column: &'m str,
    pub name: &'static str,
    /// What tells it from its state's others of that name.
    pub details: Vec<String>,
}

impl Title<'_> {
    /// Such as `mean[calm]`, `probability[calm:party]` or `transition[calm>wild]`.
    pub fn spell(&self, state: Option<&str>) -> String {
        let parts: Vec<_> = state
            .into_iter()
            .chain(self.details.iter().map(String::as_str))
            .collect();
        match parts.join(if self.name == "transition" { ">" } else { ":" }) {
            parts if parts.is_empty() => self.name.into(),
            parts => format!("{}[{parts}]", self.name),
        }
    }
}

pub(super) fn title<'m>(model: &'m Hmm, estimate: &Estimate) -> Title<'m> {
    let (name, index) = (singular(estimate.name), estimate.index);
    let Some(group) = estimate
        .emission
        .map(|emission| &model.layout.groups[emission])
    else {
        return Title {
            column: "",
            name,
            details: vec![model.states()[index].clone()],
        };
    };
    let column = |position: usize| &model.layout.columns[group.columns[position]];
    let (position, detail) = match (name, &group.symbols) {
        (_, Some(symbols)) => (0, Some(symbols[index].clone())),
        ("weight", _) => (0, Some(index.to_string())),
        ("covariance", _) => (
            index / group.columns.len(),
            Some(column(index % group.columns.len()).clone()),
        ),
        ("coefficient", _) if index < group.lags => (0, Some(format!("lag{}", index + 1))),
        ("coefficient", _) => (
            0,
            Some(model.layout.inputs[group.inputs[index - group.lags]].clone()),
        ),
        _ => (index, None),
    };
    let details = estimate
        .component
        .map(|component| component.to_string())
        .into_iter()
        .chain(detail);
    Title {
        column: column(position),
        name,
        details: details.collect(),
    }
}

/// Reads an entry of `--fixed`: `[COLUMN.]NAME`, and then perhaps `[STATE]` or `[FROM>TO]`.
pub(super) fn hold(model: &Hmm, text: &str) -> Result<Hold> {
    let invalid =
        |message: String| Error::usage(message).about(format!("--fixed {}", quoted(text)));
    let find = |names: &[String], name: &str| {
        names
            .iter()
            .position(|known| known == name)
            .ok_or_else(|| invalid(unknown(name, names)))
    };
    let (head, inside) = match text
        .trim()
        .strip_suffix(']')
        .and_then(|text| text.split_once('['))
    {
        Some((head, inside)) => (head, Some(inside)),
        None => (text.trim(), None),
    };
    let mut hold = Hold::default();
    let (column, name) = head
        .rsplit_once('.')
        .map_or((None, head), |(column, name)| (Some(column), name));
    if let Some(column) = column {
        let column = find(&model.layout.columns, column)?;
        hold.emission = model
            .layout
            .groups
            .iter()
            .position(|group| group.columns == [column]);
        if hold.emission.is_none() {
            return Err(invalid(
                "the column shares its emission with others; give it one of its own in the model"
                    .into(),
            ));
        }
    }
    let mut known = vec!["emissions"];
    for estimate in model.parameters().estimates() {
        if hold
            .emission
            .is_none_or(|own| estimate.emission == Some(own))
            && !known.contains(&estimate.name)
        {
            known.push(estimate.name);
        }
    }
    let same = |known: &&&str| {
        singular(known).trim_start_matches("co") == singular(name).trim_start_matches("co")
    };
    hold.name = known
        .iter()
        .find(same)
        .ok_or_else(|| invalid(unknown(name, &known)))?
        .to_string();
    match inside.map(|inside| {
        (
            inside,
            inside
                .split_once('>')
                .filter(|_| hold.name == "transitions"),
        )
    }) {
        Some((_, Some((from, to)))) => {
            (hold.state, hold.target) = (
                Some(find(model.states(), from)?),
                Some(find(model.states(), to)?),
            )
        }
        Some((state, None)) => hold.state = Some(find(model.states(), state)?),
        None => {}
    }
    Ok(hold)
}
