//! Possible futures of every series.

use markovkit_core::ets::Filter;
use markovkit_core::{parallel, random};

use super::predict::{STEPS_PER_TASK, Stretch, times};
use super::{Ets, runs};
use crate::table::Block;
use crate::{Error, Result, SimulateOptions, Table};

const STATE: [&str; 3] = ["level", "trend", "season"];

/// `options.sequences` paths for each id, with a row for each step and the columns side by side.
pub(super) fn simulate(model: &Ets, options: &SimulateOptions) -> Result<Table> {
    const NUMBERS: usize = Filter::SIMULATED_WIDTH;
    let (width, steps, paths) = (model.width(), options.steps, options.sequences);
    options.check(model.entries.len() * (NUMBERS + 2))?;
    let is_fitted = |&sequence: &usize| {
        model.entries[sequence * width..][..width]
            .iter()
            .any(|entry| entry.fit.is_some())
    };
    let sequences: Vec<usize> = (0..model.entries.len() / width).filter(is_fitted).collect();
    let (count, size) = (sequences.len() * paths, steps * width * NUMBERS);
    let per_task = (STEPS_PER_TASK / ((steps + 8) * width)).max(1);

    let mut numbers = vec![f64::NAN; count * size];
    let stretches = parallel::map(
        runs(count, per_task).zip(numbers.chunks_mut(per_task * size)),
        |(run, blocks)| {
            let simulate = |(index, block): (usize, &mut [f64])| {
                let mut stretch = Stretch {
                    calendar: None,
                    first: 0,
                    steps,
                };
                let mut rng = random::stream(options.seed, index as u64);
                let entries = &model.entries[sequences[index / paths] * width..][..width];
                for (column, entry) in entries.iter().enumerate() {
                    let Some(fit) = entry.fit.as_ref().map(|fit| fit.unpack()) else {
                        continue;
                    };
                    let rows = block
                        .as_chunks_mut::<NUMBERS>()
                        .0
                        .iter_mut()
                        .skip(column)
                        .step_by(width);
                    Filter::at_end(&fit).simulate(&mut rng, rows)?;
                    (stretch.calendar, stretch.first) =
                        (entry.calendar, fit.members[0].latest().step.into());
                }
                Ok(stretch)
            };
            run.zip(blocks.chunks_mut(size))
                .map(simulate)
                .collect::<Result<Vec<_>, Error>>()
        },
    )?;

    let each_row = |value: &dyn Fn(usize) -> usize| -> Vec<usize> {
        (0..count)
            .flat_map(|index| std::iter::repeat_n(value(index), steps))
            .collect()
    };
    let ids = each_row(&|index| sequences[index / paths])
        .into_iter()
        .map(|sequence| sequence as u32);
    let mut keys = model.ids.table(ids.collect());
    if paths > 1 {
        let path = each_row(&|index| index % paths)
            .into_iter()
            .map(|path| path as i64);
        keys = keys.beside(Table::new().integers(crate::Array::ID, path.collect()));
    }
    let keys = keys.beside(times(&model.reading, &stretches.concat())?);
    let (block, names) = (Block::new(numbers, width * NUMBERS), model.column_names());
    let (mut values, mut states) = (Table::new(), Table::new());
    for (column, name) in names.iter().enumerate() {
        values = values.strided(*name, &block, column * NUMBERS);
        for (offset, part) in (1..).zip(STATE) {
            states = states.strided(
                super::filter::qualified(part, &names, column),
                &block,
                column * NUMBERS + offset,
            );
        }
    }
    Ok(keys.beside(values).beside(states))
}
