//! Forecasts with their intervals and dates.

use markovkit_core::ets::{Filter, Levels};
use markovkit_core::parallel;
use markovkit_io::{TimeFormat, TimeStyle, Times};

use super::fit::in_latest_zone;
use super::history::{Histories, unanswered};
use super::time::{Calendar, Clock};
use super::{Ets, keys, runs};
use crate::table::Block;
use crate::{Data, Error, PredictOptions, Reading, Result, Table, limits};

/// The steps that one task filters or forecasts.
pub(super) const STEPS_PER_TASK: usize = 8192;

/// Some consecutive steps of a series.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Stretch {
    pub calendar: Option<Calendar>,
    pub first: i64,
    pub steps: usize,
}

pub(super) fn predict(
    model: &Ets,
    data: Option<&Data<'_>>,
    options: &PredictOptions,
) -> Result<Table> {
    let series = data.map(|data| model.read(data)).transpose()?;
    let histories = series
        .as_ref()
        .zip(data)
        .map(|(series, data)| Histories::new(model, series, data))
        .transpose()?;
    let count = histories
        .as_ref()
        .map_or(model.entries.len(), Histories::count);
    let (levels, steps) = (Levels::new(&options.level), options.steps);
    limits::cells(&[count, steps, levels.width() + 3], "ask for fewer steps")?;

    let forecast = |index: usize, rows: &mut [f64]| -> Result<Result<Stretch, String>> {
        let Some(histories) = &histories else {
            let entry = &model.entries[index];
            let Some(fit) = entry.fit.as_ref().map(|fit| fit.unpack()) else {
                return Ok(Err(model.failure(index)));
            };
            Filter::at_end(&fit).forecast(&levels, rows)?;
            let first = fit.members[0].latest().step.into();
            return Ok(Ok(Stretch {
                calendar: entry.calendar,
                first,
                steps,
            }));
        };
        let history = match histories.get(index)? {
            Ok(history) => history,
            Err(reason) => return Ok(Err(reason)),
        };
        let mut filter = history.filter();
        filter.run(&history.values[history.first..], |_, _| {})?;
        filter.forecast(&levels, rows)?;
        let (calendar, first) = (history.layout.calendar, history.values.len() as i64);
        Ok(Ok(Stretch {
            calendar,
            first,
            steps,
        }))
    };
    let size = steps * levels.width();
    let mut numbers = vec![0.0; count * size];
    let per_task = histories
        .as_ref()
        .map_or(usize::MAX, |histories| histories.series_per(STEPS_PER_TASK));
    let per_task = per_task.min(STEPS_PER_TASK / (steps + 8)).max(1);
    let outcomes = parallel::map(
        runs(count, per_task).zip(numbers.chunks_mut(per_task * size)),
        |(run, rows)| {
            let outcomes = run
                .zip(rows.chunks_mut(size))
                .map(|(index, rows)| forecast(index, rows));
            outcomes.collect::<Result<Vec<_>>>()
        },
    )?;

    let (mut answered, mut stretches, mut reasons) = (Vec::new(), Vec::new(), Vec::new());
    for (index, outcome) in outcomes.into_iter().flatten().enumerate() {
        match outcome {
            Ok(stretch) => {
                numbers.copy_within(index * size..(index + 1) * size, answered.len() * size);
                answered.push(index);
                stretches.push(stretch);
            }
            Err(reason) => reasons.push(reason),
        }
    }
    numbers.truncate(answered.len() * size);
    let warning = unanswered(
        &reasons,
        histories.as_ref().map_or(count, Histories::fatal_count),
    )?;

    let rows = answered
        .iter()
        .flat_map(|&index| std::iter::repeat_n(index, steps));
    let keys = match &histories {
        None => keys(
            &model.ids,
            times(&model.reading, &stretches)?,
            &model.column_names(),
            rows,
        ),
        Some(histories) => {
            let (series, times) = (
                histories.grid.series,
                times(&in_latest_zone(&histories.grid), &stretches)?,
            );
            keys(&series.ids, times, &histories.column_names(), rows)
                .account(&histories.grid.intake())
        }
    };
    Ok(keys.beside(tabulate(numbers, options)).warn(warning))
}

/// The step, forecast and interval columns, from the rows that filters forecast.
pub(super) fn tabulate(numbers: Vec<f64>, options: &PredictOptions) -> Table {
    let width = 1 + 2 * options.level.len();
    let leads = (1..=options.steps as i64)
        .cycle()
        .take(numbers.len() / width);
    let (leads, block) = (leads.collect(), Block::new(numbers, width));
    let mut table = Table::new()
        .integers("step", leads)
        .strided("forecast", &block, 0);
    for (index, level) in options.level.iter().enumerate() {
        table = table.strided(format!("low_{level}"), &block, 1 + 2 * index);
        table = table.strided(format!("high_{level}"), &block, 2 + 2 * index);
    }
    table
}

/// The time column of a table that lists `stretches`, or no column if they have no calendar.
pub(super) fn times(reading: &Reading, stretches: &[Stretch]) -> Result<Table> {
    let Some(calendar) = stretches.iter().find_map(|stretch| stretch.calendar) else {
        return Ok(Table::new());
    };
    let (format, empty) = match calendar.has_dates() {
        true => (TimeFormat::Date, Times::clock(Vec::new())),
        false => (TimeFormat::Number, Times::Plain(Vec::new())),
    };
    let plain = TimeStyle {
        format,
        zone: None,
        whole: true,
    };
    let style = reading.time_style.as_ref().unwrap_or(&plain);
    let (clock, mut times) = (Clock::new(Some(style))?, empty);
    let mut previous: Option<&Stretch> = None;
    for stretch in stretches {
        let Some(calendar) = stretch.calendar else {
            return Err(Error::model(
                "some series have a calendar and some have none",
            ));
        };
        // The series of one table mostly end together, and copying is quicker than date arithmetic.
        match &mut times {
            Times::Clock { micros, .. } if previous == Some(stretch) => {
                micros.extend_from_within(micros.len() - stretch.steps..)
            }
            _ => calendar.extend(&mut times, (stretch.first..).take(stretch.steps), &clock),
        }
        previous = Some(stretch);
    }
    Ok(Table::new().arrow(
        reading.time.as_deref().unwrap_or("time"),
        style.column(&times),
    ))
}
