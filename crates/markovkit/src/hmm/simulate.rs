//! New sequences drawn from a model.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array};
use markovkit_io::TimeFormat;

use super::Hmm;
use crate::table::Block;
use crate::{Array, Result, SimulateOptions, Table};

pub(super) fn simulate(model: &Hmm, options: &SimulateOptions) -> Result<Table> {
    let (steps, sequences, reading) = (options.steps, options.sequences, &model.reading);
    let drawn = model.model.simulate(steps, sequences, options.seed)?;
    let mut keys = Table::new();
    if sequences > 1 || reading.id.len() == 1 {
        let name = if let [id] = &reading.id[..] {
            id
        } else {
            Array::ID
        };
        let ids = (0..sequences as i64).flat_map(|sequence| std::iter::repeat_n(sequence, steps));
        keys = keys.integers(name, ids.collect());
    }
    let plain = reading
        .time_style
        .as_ref()
        .is_some_and(|style| style.format == TimeFormat::Number);
    let time = reading.time.as_deref().filter(|_| plain).unwrap_or("step");
    keys = keys.integers(
        time,
        (0..sequences).flat_map(|_| 1..=steps as i64).collect(),
    );

    let (layout, width) = (&model.layout, model.layout.width());
    let groups = layout.groups.iter().zip(model.parameters().cell_ranges());
    let mut columns: Vec<_> = groups
        .flat_map(|(group, cells)| {
            group
                .columns
                .iter()
                .zip(cells)
                .map(move |(column, cell)| (*column, cell, group))
        })
        .collect();
    columns.sort_by_key(|(column, ..)| *column);
    let values = Block::new(drawn.values, width);
    let mut table = Table::new();
    for (column, cell, group) in columns {
        let (name, cells) = (&layout.columns[column], values.column(cell));
        table = match &group.symbols {
            Some(symbols) => table.coded(
                name,
                Table::codes(cells.map(|code| code as u32).collect()),
                typed(symbols),
            ),
            None if group.counts => table.integers(name, cells.map(|count| count as i64).collect()),
            None => table.strided(name, &values, cell),
        };
    }
    Ok(keys
        .beside(table)
        .beside(model.with_states(Table::new(), "state", drawn.states)))
}

/// The symbols as integers if that loses nothing, and otherwise as text.
fn typed(symbols: &[String]) -> ArrayRef {
    let integer = |symbol: &String| {
        symbol
            .parse::<i64>()
            .ok()
            .filter(|number| number.to_string() == *symbol)
    };
    match symbols.iter().map(integer).collect::<Option<Vec<_>>>() {
        Some(numbers) => Arc::new(Int64Array::from(numbers)),
        None => Table::labels(symbols),
    }
}
