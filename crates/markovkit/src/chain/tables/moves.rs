//! Tables of moves, and of the memory that they need.

use markovkit_core::chain::{self as core, Candidate, Stop};

use super::{counted, intervals, largest};
use crate::chain::Chain;
use crate::table::Block;
use crate::{Error, Result, Table};

/// The most states to give a column each.
const WIDEST: usize = 5000;
/// The steps of the table `flow`, and the states that it names at each unless asked for more.
const FLOW_STEPS: usize = 4;
const FLOW_STATES: usize = 6;

/// The `from` column: states, or above order 1 histories such as `(start) > home > shop`.
fn origins(chain: &Chain, rows: Vec<u32>) -> Table {
    if chain.order() == 1 {
        return chain.column("from", rows);
    }
    let spell = |row: u32| {
        let history = chain.counts().history(row as usize);
        let start = (history.len() < chain.order()).then_some("(start)");
        let states = history.iter().map(|&state| chain.states.label(state));
        Vec::from_iter(start.into_iter().chain(states)).join(" > ")
    };
    let runs = rows.chunk_by(|one, other| one == other);
    let codes = runs
        .clone()
        .zip(0..)
        .flat_map(|(run, code)| run.iter().map(move |_| code));
    Table::new().coded(
        "from",
        Table::codes(codes.collect()),
        Table::labels(runs.map(|run| spell(run[0]))),
    )
}

/// The given moves, each as its row and its column.
fn listed(chain: &Chain, cells: impl Iterator<Item = (u32, u32, f64)>) -> Table {
    let moves = chain.core.counts.moves();
    let totals = Vec::from_iter((0..moves.rows()).map(|row| moves.total(row)));
    let (mut from, mut to, mut counts, mut chances) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (row, column, weight) in cells {
        from.push(row);
        to.push(column);
        chances.push(weight / totals[row as usize]);
        counts.push(match chain.smoothing {
            _ if chain.core.rules.rates_only => f64::NAN,
            Some(_) => chain.counts().moves().get(row as usize, column),
            None => weight,
        });
    }
    let total = |row: u32| {
        if chain.core.rules.rates_only {
            0.0
        } else {
            totals[row as usize]
        }
    };
    let intervals = intervals(
        counts
            .iter()
            .zip(&from)
            .map(|(&count, &row)| (count, total(row))),
    );
    let table = origins(chain, from)
        .beside(chain.column("to", to))
        .beside(counted("count", counts));
    table.numbers("probability", chances).beside(intervals)
}

/// Every move, or the `top` most made.
pub(crate) fn transitions(chain: &Chain, top: Option<usize>) -> Table {
    let moves = chain.core.counts.moves();
    match top {
        None => listed(chain, moves.cells()),
        Some(top) => listed(
            chain,
            largest(moves.stored_values(), top)
                .into_iter()
                .map(|place| moves.cell(place)),
        ),
    }
}

/// The same between single states, whatever the order.
pub(super) fn single(chain: &Chain, top: Option<usize>) -> Result<Table> {
    if chain.order() == 1 {
        return Ok(transitions(chain, top));
    }
    let (counts, rules) = (
        chain.counts().shortened(1)?.into_owned(),
        chain.core.rules.clone(),
    );
    let first_order = Chain::new_bare(core::Chain { counts, rules }, chain.states.clone());
    Ok(transitions(&first_order, top))
}

/// The shares of all sequences that pass between the likeliest states of their first steps.
pub(super) fn flow(chain: &Chain, top: Option<usize>) -> Result<Table> {
    let steps = chain.core.flow(FLOW_STEPS, top.unwrap_or(FLOW_STATES))?;
    let flows = || {
        steps.iter().zip(1..).flat_map(|(flows, step)| {
            flows
                .iter()
                .map(move |(&(from, to), &share)| (step, from, to, share))
        })
    };
    let code = |stop| {
        if let Stop::State(state) = stop {
            state
        } else {
            u32::MAX
        }
    };
    Ok(Table::new()
        .integers("step", flows().map(|flow| flow.0).collect())
        .beside(chain.column("from", flows().map(|flow| code(flow.1)).collect()))
        .beside(chain.column("to", flows().map(|flow| code(flow.2)).collect()))
        .numbers("share", flows().map(|flow| flow.3).collect())
        .flags("exits", flows().map(|flow| flow.2 == Stop::Ended).collect()))
}

/// The likeliest move from each state or history that was left.
pub(crate) fn next(chain: &Chain) -> Table {
    let moves = chain.core.counts.moves();
    let likeliest = |row: usize| {
        let (to, weight) = moves
            .row(row)
            .reduce(|best, cell| if cell.1 > best.1 { cell } else { best })?;
        Some((row as u32, to, weight))
    };
    listed(chain, (0..moves.rows()).filter_map(likeliest))
}

/// The counts, or the probabilities, with a column for each state. A state that was never left
/// has no probabilities.
pub(crate) fn square(chain: &Chain, as_rates: bool) -> Result<Table> {
    let moves = if as_rates {
        chain.core.counts.moves()
    } else {
        chain.counts().moves()
    };
    let width = chain.states.len();
    if width.saturating_mul(moves.rows()) > WIDEST * WIDEST {
        return Err(Error::usage(
            "this chain is too large to write out as a matrix; use the table transitions",
        ));
    }
    let mut cells = vec![0.0; moves.rows() * width];
    for (row, cells) in cells.chunks_exact_mut(width).enumerate() {
        moves.spread(row, 1.0, cells);
        let divisor = if as_rates { moves.total(row) } else { 1.0 };
        cells.iter_mut().for_each(|cell| *cell /= divisor);
    }
    let block = Block::new(cells, width);
    let columns = chain.states().enumerate();
    let columns = columns.fold(Table::new(), |table, (column, name)| {
        table.strided(name, &block, column)
    });
    let table = origins(chain, (0..moves.rows() as u32).collect()).beside(columns);
    Ok(if as_rates {
        table.with_view("probabilities", &block, &[width])
    } else {
        table
    })
}

/// The orders that were tried, or else the chain's own and those below it.
pub(crate) fn selection(chain: &Chain) -> Result<Table> {
    let candidates = match &chain.smoothing {
        _ if !chain.selection.is_empty() => chain.selection.clone(),
        Some(smoothing) => core::Chain {
            counts: smoothing.observed.clone(),
            rules: chain.core.rules.clone(),
        }
        .candidates(1)?,
        None => chain.core.candidates(1)?,
    };
    let integers =
        |figure: fn(&Candidate) -> usize| candidates.iter().map(|one| figure(one) as i64).collect();
    Ok(Table::new()
        .integers("order", integers(|one| one.order))
        .numbers(
            "held_out_log_likelihood",
            candidates.iter().map(|one| one.held_out).collect(),
        )
        .numbers(
            "std_error",
            candidates.iter().map(|one| one.std_error).collect(),
        )
        .numbers(
            "log_likelihood",
            candidates.iter().map(|one| one.log_likelihood).collect(),
        )
        .integers("parameters", integers(|one| one.parameters))
        .flags(
            "chosen",
            candidates
                .iter()
                .map(|one| one.order == chain.order())
                .collect(),
        ))
}
