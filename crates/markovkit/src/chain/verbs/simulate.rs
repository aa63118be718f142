//! Random sequences, as events in the columns that the chain was fitted on.

use markovkit_io::Times;

use crate::chain::Layout;
use crate::table::plural;
use crate::{Array, Chain, Result, SimulateOptions, Table, TimeFormat};

pub(crate) fn simulate(chain: &Chain, options: &SimulateOptions) -> Result<Table> {
    options.check(4)?;
    let drawn = chain
        .core
        .simulate(options.steps, options.sequences, options.seed)?;
    let lengths = drawn.lengths.iter().map(|&length| length as i64);
    let owners = lengths
        .clone()
        .zip(0..)
        .flat_map(|(length, sequence)| (0..length).map(move |_| sequence));
    let (owners, steps) = (
        Vec::from_iter(owners),
        Vec::from_iter(lengths.flat_map(|length| 1..=length)),
    );
    let (reading, is_events) = (&chain.reading, chain.recipe.layout == Layout::Events);
    let ids = if is_events && !reading.id.is_empty() {
        reading.id.clone()
    } else {
        vec![Array::ID.into()]
    };
    let mut table = ids
        .iter()
        .fold(Table::new(), |table, id| table.integers(id, owners.clone()));
    table = match reading.time.as_ref().zip(reading.time_style.as_ref()) {
        None => table.integers("step", steps),
        Some((name, style)) if style.format == TimeFormat::Number => table.arrow(
            name,
            style.column(&Times::Plain(
                steps.iter().map(|&step| step as f64).collect(),
            )),
        ),
        Some((name, style)) => {
            // A chain knows no times, so the steps are put a second apart from the start of 2000.
            let time = |step: &i64| (946_684_799 + step) * 1_000_000;
            table.arrow(
                name,
                style.column(&Times::clock(steps.iter().map(time).collect())),
            )
        }
    };
    if let Some(name) = chain
        .recipe
        .state
        .as_ref()
        .filter(|&name| is_events && name != "state")
    {
        table = table.beside(chain.column(name, drawn.states.clone()));
    }
    let ended = drawn
        .lengths
        .iter()
        .filter(|&&length| length < options.steps)
        .count() as u64;
    let note = (ended > 0).then(|| {
        format!(
            "{} ended sooner, as those in the data did; a chain fitted with --ends cut goes on.",
            plural(ended, "sequence")
        )
    });
    Ok(table.beside(chain.column("state", drawn.states)).note(note))
}
