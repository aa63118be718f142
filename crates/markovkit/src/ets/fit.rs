//! Fits every series of a table, side by side.

use std::sync::atomic::{AtomicU64, Ordering};

use markovkit_core::ets::{self, PackedFit, Settings};
use markovkit_core::{job, parallel};
use markovkit_io::Times;

use super::time::{Grid, Layout};
use super::{Entry, Ets, EtsOptions, absent, excuse, runs};
use crate::series::Selection;
use crate::{Data, Error, Reading, Result};

/// The values that one task fits: a few milliseconds of work.
const VALUES_PER_TASK: usize = 1000;

impl Ets {
    /// Fits a model to each series of `data`: to each column, for each id.
    ///
    /// A series that cannot be fitted is listed in the `series` table with the reason. The fit as a
    /// whole fails only if all do, or if the table cannot be read as series.
    pub fn fit(data: &Data<'_>, options: &EtsOptions) -> Result<Self> {
        let (settings, gathering) = (options.settings()?, options.gathering());
        let series = gathering.read(|candidates| Selection::infer(data, candidates, &[]))?;
        if series.times.is_none() && gathering != Default::default() {
            return Err(Error::usage(
                "--every, --aggregate and --absent need the rows' times; name their column with --time",
            ));
        }
        let grid = Grid::new(&series, &gathering, true, data.whole.as_ref())?;
        absent::check(&grid, &gathering)?;

        let (sequences, width) = (series.sequences(), series.rows().width());
        let count = sequences.len() * width;
        let mut entries = vec![Entry::default(); count];
        let tasks = runs(
            count,
            VALUES_PER_TASK * sequences.len() / series.rows().len(),
        );
        let parts = parallel::split_mut(&mut entries, tasks.clone().map(|run| run.len()));
        let done = AtomicU64::new(0);
        parallel::map(tasks.zip(parts), |(run, entries)| {
            for (index, entry) in run.clone().zip(entries) {
                let (sequence, column) = (index / width, index % width);
                let fitted = grid
                    .layout(sequence, None)
                    .and_then(|(layout, _)| fit_one(&grid, &layout, column, &settings, options));
                match fitted {
                    Ok(fitted) => *entry = fitted,
                    Err(error) if count == 1 && data.whole.is_none() => return Err(error),
                    Err(error) => entry.failure = Some(excuse(error)?.into()),
                }
            }
            let before = done.fetch_add(run.len() as u64, Ordering::Relaxed);
            job::progress(
                "fitting series",
                before + run.len() as u64,
                Some(count as u64),
            );
            Ok(())
        })?;

        let model = Self {
            model: Some(options.model),
            reading: in_latest_zone(&grid),
            gathering: gathering.clone(),
            intake: grid.intake(),
            ids: series.ids.clone(),
            entries: entries.into(),
        };
        if data.whole.is_none() && model.entries.iter().all(|entry| entry.fit.is_none()) {
            return Err(Error::data(format!(
                "no series could be fitted; {}",
                model.failure(0)
            )));
        }
        Ok(model)
    }
}

fn fit_one(
    grid: &Grid,
    layout: &Layout,
    column: usize,
    settings: &Settings,
    options: &EtsOptions,
) -> Result<Entry> {
    let values = grid.values(layout, column);
    let first = values.iter().take_while(|value| value.is_nan()).count();
    let values = &values[first..];
    let locate = |error| locate(error, grid, layout, first);
    let by_calendar = || layout.calendar?.step.seasons(values.len());
    let settings = Settings {
        periods: match &settings.periods {
            None if settings.fixed.season.is_none() => by_calendar(),
            given => given.clone(),
        },
        ..settings.clone()
    };
    let fit = ets::fit(values, &settings).map_err(locate)?;
    let backtest = options.backtest.map(|origins| {
        let periods = settings.periods.clone().unwrap_or_else(|| fit.periods());
        let period = periods
            .first()
            .copied()
            .filter(|period| 2 * period <= values.len())
            .unwrap_or(1);
        let steps = options.backtest_steps.unwrap_or(period);
        ets::backtest(values, &settings, (origins, steps), period)
    });
    Ok(Entry {
        calendar: layout
            .calendar
            .map(|calendar| calendar.starting_at(first as i64)),
        fit: Some(PackedFit::try_from(fit)?),
        failure: None,
        backtest: backtest.transpose()?.flatten().map(Box::new),
    })
}

/// An error at a step of values that start `first` steps into `layout`, with its file and line.
pub(super) fn locate(
    error: markovkit_core::Error,
    grid: &Grid,
    layout: &Layout,
    first: usize,
) -> Error {
    grid.series.locate(match error {
        markovkit_core::Error::Row { row, message } => markovkit_core::Error::Row {
            row: layout.row_at(first + row),
            message,
        },
        other => other,
    })
}

/// How the data was read. Where each time is written with its offset, the future takes the last.
pub(super) fn in_latest_zone(grid: &Grid) -> Reading {
    let mut reading = grid.series.reading.clone();
    if let (Some(Times::Clock { offsets, .. }), Some(row)) = (&grid.series.times, grid.latest)
        && let (Some(&seconds), Some(style)) = (offsets.get(row), &mut reading.time_style)
    {
        let (sign, minutes) = (if seconds < 0 { '-' } else { '+' }, seconds.abs() / 60);
        style.zone = Some(format!("{sign}{:02}:{:02}", minutes / 60, minutes % 60));
    }
    reading
}
