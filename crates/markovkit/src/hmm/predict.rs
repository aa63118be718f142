//! The states and the measurements that follow each sequence.

use std::slice::ChunksExact;

use markovkit_core::hmm::Emission;
use markovkit_core::parallel;
use markovkit_io::names::{list, quoted};

use super::Hmm;
use super::ends::Ends;
use super::layout::Unseen;
use crate::table::Block;
use crate::{Data, Error, Kind, PredictOptions, Result, Table, limits};

/// Rows of a forecast that one thread works on at a time.
const ROWS_IN_A_TASK: usize = 256;

pub(super) fn predict(
    model: &Hmm,
    data: Option<&Data<'_>>,
    options: &PredictOptions,
) -> Result<Table> {
    check(options)?;
    match (data, &model.record) {
        (Some(data), _) => {
            let series = model.select(data)?.read()?;
            let cells = model.layout.arrange(&series)?;
            let rows = cells.sequences().into();
            let (beliefs, _) =
                (model.model.last_beliefs(rows)).map_err(|error| series.locate(error))?;
            let ends = Ends::new(&model.model, &model.layout, &series, rows, beliefs)?;
            Ok(follow(model, Some(&ends), options)?
                .account(&series.intake)
                .warn(Unseen::of(&series).warning()))
        }
        (None, Some(record)) if record.ends.is_none() => Err(Error::usage(
            "this model was fitted on too many sequences to remember how each ended; pass the data to predict from",
        )),
        (None, record) => follow(
            model,
            record.as_ref().and_then(|record| record.ends.as_ref()),
            options,
        ),
    }
}

pub(super) fn check(options: &PredictOptions) -> Result<()> {
    crate::options::only(options, &["steps", "level"], Kind::Hmm, "predict")?;
    options.check()
}

/// Predicts after each of `ends`, or from the start of a sequence.
fn follow(model: &Hmm, ends: Option<&Ends>, options: &PredictOptions) -> Result<Table> {
    let (core, states) = (&model.model, model.states().len());
    let Some(ends) = ends else {
        return tabulate(model, &Ends::default(), 1, options, &|_| {
            core.look_ahead(&core.begin(), options.steps)
        });
    };
    let (sequences, steps) = (ends.probabilities.len() / states, options.steps);
    let forecast =
        |sequence| core.forecast(&ends.probabilities[sequence * states..][..states], steps);
    Ok(tabulate(model, ends, sequences, options, &forecast)?
        .warn(unplanned(model, ends, sequences, steps)))
}

/// The table for so many `sequences`, given the `forecast` of each one's states.
pub(super) fn tabulate(
    model: &Hmm,
    ends: &Ends,
    sequences: usize,
    options: &PredictOptions,
    forecast: &(dyn Fn(usize) -> markovkit_core::Result<Vec<f64>> + Sync),
) -> Result<Table> {
    let (steps, states) = (options.steps, model.states().len());
    let symbols = model
        .layout
        .groups
        .iter()
        .flat_map(|group| &group.symbols)
        .map(Vec::len)
        .sum::<usize>();
    let columns = states + symbols + model.layout.columns.len() * (1 + 2 * options.level.len());
    limits::cells(&[sequences, steps, columns], "ask for fewer steps")?;
    let batch = ROWS_IN_A_TASK.div_ceil(steps);
    let forecast_batch = |first: usize| {
        let own = (first..sequences.min(first + batch)).map(forecast);
        Ok::<_, Error>(own.collect::<Result<Vec<_>, _>>()?.concat())
    };
    let forecast = parallel::map((0..sequences).step_by(batch), forecast_batch)?.concat();

    let mut measurements = Table::new();
    for (index, emission) in model.parameters().emissions.iter().enumerate() {
        measurements = measurements.beside(match emission {
            Emission::Categorical(categorical) => {
                symbol_chances(model, index, &categorical.probabilities, &forecast)
            }
            _ => intervals(model, index, &forecast, ends, options)?,
        });
    }
    let owners = (0..sequences as u32).flat_map(|sequence| std::iter::repeat_n(sequence, steps));
    let keys = ends.ids.table(owners.collect());
    let table = Table::new().integers(
        "step",
        (0..sequences).flat_map(|_| 1..=steps as i64).collect(),
    );
    Ok(keys
        .beside(model.with_probabilities(table, forecast))
        .beside(measurements))
}

/// A sequence's planned rows, each with all the model's inputs.
fn plans<'a>(model: &Hmm, ends: &'a Ends, sequence: usize) -> ChunksExact<'a, f64> {
    let planned = ends.planned.get(sequence).map_or(&[][..], Vec::as_slice);
    planned.chunks_exact(model.layout.inputs.len().max(1))
}

/// The warning for steps whose inputs the data does not give.
fn unplanned(model: &Hmm, ends: &Ends, sequences: usize, steps: usize) -> Option<String> {
    let known = (0..sequences)
        .map(|sequence| plans(model, ends, sequence).len())
        .min()?;
    (known < steps && !model.layout.inputs.is_empty()).then(|| {
        format!(
            "From step {} on, the forecast keeps {} as in the last row. To give later values, end the data with rows that hold them and no measurement.",
            known + 1,
            list(&model.layout.inputs)
        )
    })
}

fn symbol_chances(
    model: &Hmm,
    emission: usize,
    probabilities: &[Vec<f64>],
    forecast: &[f64],
) -> Table {
    let (group, width) = (&model.layout.groups[emission], probabilities[0].len());
    let mut chances = vec![0.0; forecast.len() / probabilities.len() * width];
    for (chances, weights) in chances
        .chunks_mut(width)
        .zip(forecast.chunks(probabilities.len()))
    {
        for (weight, row) in weights.iter().zip(probabilities) {
            chances
                .iter_mut()
                .zip(row)
                .for_each(|(chance, probability)| *chance += weight * probability);
        }
    }
    let (block, column) = (
        Block::new(chances, width),
        &model.layout.columns[group.columns[0]],
    );
    let symbols = group.symbols.iter().flatten().enumerate();
    symbols.fold(Table::new(), |table, (offset, symbol)| {
        table.strided(format!("{column}_{symbol}"), &block, offset)
    })
}

/// The mean and the bounds of each of an emission's columns.
fn intervals(
    model: &Hmm,
    emission: usize,
    forecast: &[f64],
    ends: &Ends,
    options: &PredictOptions,
) -> Result<Table> {
    let tails = |level: &f64| [0.5 - level / 200.0, 0.5 + level / 200.0];
    let quantiles: Vec<_> = options.level.iter().flat_map(tails).collect();
    let (cells, width) = (
        model.parameters().cell_ranges().swap_remove(emission),
        model.layout.width(),
    );
    // Only a regression's rows depend on the sequence that they belong to.
    let rows = match model.parameters().emissions[emission] {
        Emission::Regression(_) => options.steps,
        _ => ROWS_IN_A_TASK,
    };
    let mut table = Table::new();
    for (cell, column) in model.layout.groups[emission].columns.iter().enumerate() {
        let sequences = forecast.chunks(rows * model.states().len()).enumerate();
        let outlooks = parallel::map(sequences, |(sequence, forecast)| {
            let last = |cell: usize| *ends.cells.get(sequence * width + cell)?;
            let recent: Vec<_> = cells
                .clone()
                .map(|cell| last(cell).unwrap_or(f64::NAN))
                .collect();
            let inputs = &model.layout.groups[emission].inputs;
            let planned =
                plans(model, ends, sequence).flat_map(|row| inputs.iter().map(|input| row[*input]));
            let planned: Vec<_> = planned.collect();
            model
                .model
                .outlook(emission, cell, forecast, (&recent, &planned), &quantiles)
        })?;
        let unknown = vec![f64::NAN; options.steps];
        let gather = |quantile: Option<usize>| -> Vec<f64> {
            let parts = outlooks.iter().map(|outlook| match (outlook, quantile) {
                (Some(outlook), Some(quantile)) => &outlook.quantiles[quantile],
                (Some(outlook), None) => &outlook.means,
                (None, _) => &unknown,
            });
            parts.flatten().copied().collect()
        };
        let name = &model.layout.columns[*column];
        table = table.numbers(name, gather(None));
        for (index, level) in options.level.iter().enumerate() {
            table = (table.numbers(format!("{name}_low_{level}"), gather(Some(2 * index))))
                .numbers(format!("{name}_high_{level}"), gather(Some(2 * index + 1)));
        }
        let warning = || {
            format!(
                "{} is left empty where its regression lacks the inputs or the latest values to go on.",
                quoted(name)
            )
        };
        table = table.warn(outlooks.iter().any(Option::is_none).then(warning));
    }
    Ok(table)
}
