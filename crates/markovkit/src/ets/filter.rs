//! The verbs that follow a history step by step: `filter` and `score`.

use markovkit_core::ets::Step;
use markovkit_core::parallel;

use super::history::{Histories, History, unanswered};
use super::predict::{STEPS_PER_TASK, Stretch, times};
use super::{Ets, runs};
use crate::table::Block;
use crate::{Data, Result, Table, limits};

pub(super) const PARTS: [&str; 5] = ["level", "trend", "season", "fitted", "error"];

/// The numbers of [`PARTS`].
pub(super) fn parts(step: Step) -> [f64; 5] {
    [step.level, step.trend, step.season, step.fitted, step.error]
}

/// The name of a result of one of several columns, such as `units_level`.
pub(super) fn qualified(part: &str, columns: &[&str], column: usize) -> String {
    match columns {
        [_] => part.into(),
        _ => format!("{}_{part}", columns[column]),
    }
}

/// A row for each input row, or for each period if the model gathers rows into periods.
pub(super) fn filter(model: &Ets, data: &Data<'_>) -> Result<Table> {
    let series = model.read(data)?;
    let (histories, sequences, width) = (
        Histories::new(model, &series, data)?,
        series.sequences(),
        model.width(),
    );
    let by_period = model.gathering.aggregate.is_some() && series.times.is_some();
    let row_size = width * PARTS.len();
    let mut stretches = Vec::new();
    for sequence in (0..sequences.len()).filter(|_| by_period) {
        let mut layouts =
            (0..width).filter_map(|column| histories.get(sequence * width + column).ok()?.ok());
        let layout = layouts.next().map(|history| history.layout);
        let (calendar, steps) = layout.map_or((None, 0), |layout| (layout.calendar, layout.steps));
        stretches.push(Stretch {
            calendar,
            first: 0,
            steps,
        });
    }
    let rows_of = |sequence: usize| {
        stretches
            .get(sequence)
            .map_or(sequences.range(sequence).len(), |stretch| stretch.steps)
    };
    let rows = (0..sequences.len()).map(rows_of).sum();
    let mut numbers =
        vec![f64::NAN; limits::cells(&[rows, row_size], "filter fewer series at a time")?];

    let batches = sequences.batches(STEPS_PER_TASK / width + 1);
    let sizes = batches
        .iter()
        .map(|batch| batch.clone().map(rows_of).sum::<usize>() * row_size);
    let blocks = parallel::split_mut(&mut numbers, sizes);
    let reasons = parallel::map(batches.iter().cloned().zip(blocks), |(batch, block)| {
        let mut reasons = Vec::new();
        let blocks = parallel::split_mut(
            block,
            batch.clone().map(|sequence| rows_of(sequence) * row_size),
        );
        for (sequence, block) in batch.zip(blocks) {
            for column in 0..width {
                match histories.get(sequence * width + column)? {
                    Ok(history) => write_steps(&history, by_period, |row, step| {
                        block[row * row_size + column * PARTS.len()..][..PARTS.len()]
                            .copy_from_slice(&parts(step));
                    })?,
                    Err(reason) => reasons.push(reason),
                }
            }
        }
        Ok::<_, crate::Error>(reasons)
    })?;

    let (block, names) = (Block::new(numbers, row_size), histories.column_names());
    let mut table = Table::new().warn(unanswered(&reasons.concat(), histories.fatal_count())?);
    for (offset, part) in PARTS.iter().cycle().take(row_size).enumerate() {
        table = table.strided(
            qualified(part, &names, offset / PARTS.len()),
            &block,
            offset,
        );
    }
    if !by_period {
        return Ok(series.per_row(table));
    }
    let codes = (0..)
        .zip(&stretches)
        .flat_map(|(sequence, stretch)| std::iter::repeat_n(sequence, stretch.steps));
    let ids = series.ids.table(codes.collect());
    stretches.retain(|stretch| stretch.steps > 0);
    Ok(ids
        .beside(times(&series.reading, &stretches)?)
        .beside(table)
        .account(&histories.grid.intake()))
}

/// Calls `write` with each row of the result, counted within the sequence, and its step.
fn write_steps(
    history: &History,
    by_period: bool,
    mut write: impl FnMut(usize, Step),
) -> Result<()> {
    let positions = &history.layout.positions;
    let mut row = positions.partition_point(|&position| position < history.first);
    Ok(history
        .filter()
        .run(&history.values[history.first..], |index, step| {
            let position = history.first + index;
            if by_period {
                write(position, step);
            } else if positions.get(row) == Some(&position) {
                write(row, step);
                row += 1;
            }
        })?)
}

/// A row for each series, with a `column` if there are several.
pub(super) fn score(model: &Ets, data: &Data<'_>) -> Result<Table> {
    let series = model.read(data)?;
    let histories = Histories::new(model, &series, data)?;
    let score = |index| -> Result<Result<(usize, f64, usize), String>> {
        let history = match histories.get(index)? {
            Ok(history) => history,
            Err(reason) => return Ok(Err(reason)),
        };
        let (mut steps, mut total) = (0, 0.0);
        history
            .filter()
            .run(&history.values[history.first..], |_, step| {
                steps += usize::from(!step.error.is_nan());
                total += step.log_likelihood();
            })?;
        Ok(Ok((steps, total, 0)))
    };
    let count = histories.count();
    let tasks = runs(count, histories.series_per(STEPS_PER_TASK));
    let scores = parallel::map(tasks, |run| run.map(score).collect::<Result<Vec<_>>>())?.concat();

    let reasons: Vec<String> = scores
        .iter()
        .filter_map(|score| score.clone().err())
        .collect();
    let scores = scores
        .iter()
        .map(|score| *score.as_ref().unwrap_or(&(0, f64::NAN, 0)));
    let table = Table::scores(scores).warn(unanswered(&reasons, histories.fatal_count())?);
    let keys = match histories.column_names()[..] {
        [_] => series.ids.each(),
        ref names => super::keys(&series.ids, Table::new(), names, 0..count),
    };
    Ok(keys.beside(table).account(&histories.grid.intake()))
}
