//! The log-likelihood of each sequence.

use markovkit_core::hmm::Filter;

use super::Hmm;
use super::layout::Unseen;
use crate::data::Origin;
use crate::series::Series;
use crate::{Data, Result, Table};

/// What is kept of a sequence between two windows of a stream.
#[derive(Default)]
struct Progress {
    filter: Option<Filter>,
    steps: usize,
    unseen: usize,
    /// The latest rows, as far back as a regression looks.
    past: Vec<f64>,
}

pub(super) fn score(model: &Hmm, data: &Data<'_>) -> Result<Table> {
    let selection = model.select(data)?;
    if let Origin::Array(_) = data.origin {
        // It is all in memory, and whole sequences are quicker to score than streams.
        let series = selection.read()?;
        let scores = model
            .model
            .score(model.layout.arrange(&series)?.sequences().into())?;
        let (sequences, unseen) = (series.sequences(), unseen_cells(&series));
        let each = sequences.lengths().zip(&scores).zip(&unseen);
        let table = Table::scores(each.map(|((rows, &score), &unseen)| (rows, score, unseen)));
        return Ok(series
            .per_sequence(table)
            .warn(Unseen::of(&series).warning()));
    }
    let mut unseen = Unseen::default();
    let folded = selection.fold(|series, progress| {
        unseen.add(series);
        advance(model, series, progress)
    })?;
    let states = folded.states.iter();
    // Rows that come late make the fold see the earlier ones twice.
    unseen.cells = states.clone().map(|state| state.unseen as u64).sum();
    let total = |state: &Progress| {
        state
            .filter
            .as_ref()
            .map_or(0.0, |filter| filter.log_likelihood)
    };
    let table = Table::scores(states.map(|state| (state.steps, total(state), state.unseen)));
    Ok(folded.per_sequence(table).warn(unseen.warning()))
}

fn advance(model: &Hmm, series: &Series<'_>, progress: &mut [Progress]) -> Result<()> {
    let resume = |state: &mut Progress| state.filter.take().unwrap_or_else(|| model.model.begin());
    let mut filters: Vec<_> = progress.iter_mut().map(resume).collect();
    let cells = model
        .layout
        .arrange_after(series, &|sequence| &progress[sequence].past)?;
    model
        .model
        .advance_scores(&mut filters, cells.sequences())?;

    let (kept, unseen) = (
        model.layout.lags() * series.rows().width(),
        unseen_cells(series),
    );
    for (sequence, (state, filter)) in progress.iter_mut().zip(filters).enumerate() {
        let rows = series.sequences().get(sequence);
        state.filter = Some(filter);
        state.steps += rows.len();
        state.unseen += unseen[sequence];
        state
            .past
            .extend(&rows.values()[rows.values().len().saturating_sub(kept)..]);
        state.past.drain(..state.past.len().saturating_sub(kept));
    }
    Ok(())
}

/// Each sequence's cells whose symbol the model does not know.
fn unseen_cells(series: &Series<'_>) -> Vec<usize> {
    let ends = &series.sequences().bounds()[1..];
    let mut counts = vec![0; ends.len()];
    for row in series
        .symbols
        .iter()
        .flatten()
        .flat_map(|symbols| &symbols.unseen_rows)
    {
        counts[ends.partition_point(|end| end <= row)] += 1;
    }
    counts
}
