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
    steps: i64,
    unseen: i64,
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
        let table = table(steps(&series), scores, unseen_cells(&series));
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
    let scores = states.clone().map(|state| {
        state
            .filter
            .as_ref()
            .map_or(0.0, |filter| filter.log_likelihood)
    });
    let table = table(
        states.clone().map(|state| state.steps).collect(),
        scores.collect(),
        states.map(|state| state.unseen).collect(),
    );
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
        state.steps += rows.len() as i64;
        state.unseen += unseen[sequence];
        state
            .past
            .extend(&rows.values()[rows.values().len().saturating_sub(kept)..]);
        state.past.drain(..state.past.len().saturating_sub(kept));
    }
    Ok(())
}

fn steps(series: &Series<'_>) -> Vec<i64> {
    (series.sequences().bounds().windows(2))
        .map(|pair| (pair[1] - pair[0]) as i64)
        .collect()
}

/// Each sequence's cells whose symbol the model does not know.
fn unseen_cells(series: &Series<'_>) -> Vec<i64> {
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

fn table(steps: Vec<i64>, scores: Vec<f64>, unseen: Vec<i64>) -> Table {
    let per_step = scores
        .iter()
        .zip(&steps)
        .map(|(score, steps)| score / *steps as f64)
        .collect();
    (Table::new().integers("steps", steps))
        .numbers("log_likelihood", scores)
        .numbers("per_step", per_step)
        .integers("unseen", unseen)
}
