//! Lays a table's rows out on each series' steps.

use std::ops::Range;

use markovkit_core::ets::MAX_STEPS;
use markovkit_core::parallel;
use markovkit_io::Times;

use super::Outline;
use super::periods::Periods;
use crate::calendar::{Calendar, Clock, DAY, Moment, Seconds, Spacing, Step, positions};
use crate::data::Intake;
use crate::ets::gathering::{Absent, Aggregate, Gathering};
use crate::series::Series;
use crate::table::grouped;
use crate::{Error, Result};

/// Rows that one task looks at.
const BATCH: usize = 1 << 16;

/// A table, and what its sequences' steps have in common.
pub(in crate::ets) struct Grid<'a> {
    pub series: &'a Series<'a>,
    pub clock: Clock,
    gathering: &'a Gathering,
    /// With `every`, its periods are the steps.
    periods: Option<Periods>,
    /// Each sequence's own spacing and the table's commonest, where they are needed.
    spacings: Vec<Option<Spacing>>,
    commonest: Option<Spacing>,
    /// The table's latest row.
    pub latest: Option<usize>,
    /// The latest time of the larger table, if this is a part of one.
    end: Option<Moment>,
}

/// Where the rows of one sequence fall.
pub(in crate::ets) struct Layout {
    /// Starts at step 0.
    pub calendar: Option<Calendar>,
    pub rows: Range<usize>,
    /// Each row's step. They never fall.
    pub positions: Vec<usize>,
    pub steps: usize,
}

impl<'a> Grid<'a> {
    /// With `infer`, prepares for sequences that come without a calendar.
    pub fn new(
        series: &'a Series<'a>,
        gathering: &'a Gathering,
        infer: bool,
        whole: Option<&Outline>,
    ) -> Result<Self> {
        let outline = whole.map_or(&[][..], |whole| &whole.0);
        let mut grid = Self {
            end: outline.last().copied(),
            series,
            clock: Clock::new(series.reading.time_style.as_ref())?,
            gathering,
            periods: None,
            spacings: Vec::new(),
            commonest: None,
            latest: None,
        };
        let Some(times) = &series.times else {
            return Ok(grid);
        };
        let sequences = series.sequences();
        let lasts = sequences.bounds()[1..].iter().map(|end| end - 1);
        grid.latest = match times {
            Times::Plain(numbers) => lasts.max_by(|&a, &b| numbers[a].total_cmp(&numbers[b])),
            Times::Clock { micros, .. } => lasts.max_by_key(|&row| micros[row]),
        };
        if let Some(every) = &gathering.every {
            let calendar = every.calendar(grid.clock.moment(times, 0))?;
            let batches = crate::ets::runs(series.rows().len(), BATCH);
            grid.periods = Some(match gathering.has_totals() {
                true => Periods::whole(calendar, outline, batches, |row| {
                    grid.clock.moment(times, row)
                })?,
                false => Periods::all(calendar),
            });
            return Ok(grid);
        }
        let spacings = parallel::map(sequences.batches(BATCH), |batch| {
            let spacing = |sequence| {
                let moments = grid.distinct_moments(sequence)?;
                Ok(infer.then(|| Spacing::of(&moments)).flatten())
            };
            batch.map(spacing).collect::<Result<Vec<_>>>()
        })?;
        grid.spacings = spacings.concat();
        grid.commonest = Spacing::commonest(grid.spacings.iter().flatten().copied());
        Ok(grid)
    }

    fn moments(&self, rows: Range<usize>) -> impl Iterator<Item = Moment> {
        let times = self.series.times.as_ref();
        rows.map_while(move |row| Some(self.clock.moment(times?, row)))
    }

    fn distinct_moments(&self, sequence: usize) -> Result<Vec<Moment>> {
        let rows = self.series.sequences().range(sequence);
        let mut moments: Vec<Moment> = self.moments(rows.clone()).collect();
        if self.gathering.aggregate.is_some() {
            moments.dedup();
        } else if let Some(before) = moments.array_windows().position(|[one, next]| one == next) {
            let row = rows.start + before + 1;
            let (whose, advice) = match self.series.ids.is_empty() {
                true => (
                    "the series".into(),
                    ", or tell several series apart with --id",
                ),
                false => (format!("series {}", self.series.ids.describe(sequence)), ""),
            };
            let message = format!(
                "{whose} has two rows for {}; join them with --aggregate sum or --aggregate mean{advice}",
                self.describe(row)
            );
            return Err(Error::data(message).about(self.series.place(row)));
        }
        Ok(moments)
    }

    fn describe(&self, row: usize) -> String {
        let times = self.series.times.as_ref();
        times.map_or_else(String::new, |times| self.clock.describe(times, row))
    }

    /// What became of the table's rows.
    pub fn intake(&self) -> Intake {
        let mut intake = self.series.intake.clone();
        let rows = self
            .periods
            .as_ref()
            .map_or(0, |periods| periods.rows_left_out);
        intake.leave_out("a date in a period that the data covers only in part", rows);
        intake
    }

    /// Lays a sequence out, on the `known` calendar if there is one. Also returns the step of
    /// that calendar at which the layout starts.
    pub fn layout(&self, sequence: usize, known: Option<&Calendar>) -> Result<(Layout, i64)> {
        let mut rows = self.series.sequences().range(sequence);
        let (Some(times), Some(latest)) = (&self.series.times, self.latest) else {
            let (positions, steps) = ((0..rows.len()).collect(), rows.len());
            let layout = Layout {
                calendar: None,
                rows,
                positions,
                steps,
            };
            return Ok((layout, 0));
        };
        let latest = self.end.unwrap_or_else(|| self.clock.moment(times, latest));
        let (calendar, positions, end) = match &self.periods {
            Some(periods) => {
                let calendar = *known.unwrap_or(&periods.calendar);
                let shift = periods.shift_to(&calendar, latest);
                let (used, mut positions) = periods.place(self.moments(rows.clone()));
                rows = rows.start + used.start..rows.start + used.end;
                positions.iter_mut().for_each(|position| *position += shift);
                (calendar, positions, Some(periods.up_to(latest) + shift))
            }
            None => {
                let (calendar, positions) = self.on_steps(sequence, known)?;
                (calendar, positions, calendar.position(latest))
            }
        };
        let (Some(&first), Some(&last)) = (positions.first(), positions.last()) else {
            return Err(Error::data(
                "all its rows fall in periods that the data covers only in part",
            ));
        };
        // What is not sold has no row, so zeros go on to the end of the table.
        let end = end.filter(|_| self.gathering.absent == Some(Absent::Zero));
        let steps = (end.map_or(last, |end| end.max(last)) - first + 1) as usize;
        if steps > MAX_STEPS.min(20_000 + 100 * rows.len()) {
            return Err(Error::data(format!(
                "{} rows from {} to {} would make {} steps, one every {}; correct any stray time, \
                 or gather the rows into longer periods with --every",
                grouped(rows.len() as u64),
                self.describe(rows.start),
                self.describe(rows.end - 1),
                grouped(steps as u64),
                calendar.step
            )));
        }
        let layout = Layout {
            calendar: Some(calendar.starting_at(first)),
            rows,
            positions: positions
                .iter()
                .map(|position| (position - first) as usize)
                .collect(),
            steps,
        };
        Ok((layout, first))
    }

    /// The calendar of a sequence whose times are its steps, and each row's position on it.
    fn on_steps(&self, sequence: usize, known: Option<&Calendar>) -> Result<(Calendar, Vec<i64>)> {
        let rows = self.series.sequences().range(sequence);
        let moments = self.distinct_moments(sequence)?;
        let (calendar, mut found) = match known {
            None => self.infer(sequence, &moments)?,
            Some(calendar) => (*calendar, positions(calendar, &moments).map_err(|index| {
                let row = rows.start + self.moments(rows.clone()).take_while(|&moment| moment != moments[index]).count();
                let message = format!(
                    "{} is not a step of the model, which has one value every {}; fit with --every \
                     to gather rows into periods", self.describe(row), calendar.step
                );
                Error::data(message).about(self.series.place(row))
            })?),
        };
        if found.len() < rows.len() {
            found = self
                .moments(rows)
                .filter_map(|moment| calendar.position(moment))
                .collect();
        }
        Ok((calendar, found))
    }

    fn infer(&self, sequence: usize, moments: &[Moment]) -> Result<(Calendar, Vec<i64>)> {
        let own = self.spacings[sequence];
        let order = if own.is_some_and(|own| own.is_firm()) {
            [own, None]
        } else {
            [self.commonest, own]
        };
        let is_plausible =
            |spacing: &Spacing| !spacing.is_sparse() || self.gathering.absent.is_some();
        let steps = order
            .into_iter()
            .flatten()
            .filter(is_plausible)
            .map(|spacing| spacing.step);
        let lone = [Step::Number(1.0), Step::Wall(Seconds(DAY))]
            .into_iter()
            .filter(|_| moments.len() == 1);
        let fitted = steps.chain(lone).find_map(|step| {
            let calendar = Calendar::new(step, moments[0])?;
            let found = positions(&calendar, moments).ok()?;
            // The future follows the last row's time of day, where that has moved, and round times
            // where the rows only scatter around them.
            let latest =
                Calendar::new(step, moments[moments.len() - 1]).filter(Calendar::has_dates);
            let moved = latest.map(|latest| latest.starting_at(-found[found.len() - 1]));
            let is_exact = moved == Some(calendar);
            let moved = moved.map(|moved| if is_exact { moved } else { moved.rounded() });
            let fits = |moved: &Calendar| is_exact || positions(moved, moments).is_ok();
            Some((moved.filter(fits).unwrap_or(calendar), found))
        });
        fitted.ok_or_else(|| {
            Error::data(
                "the times are not evenly spaced; gather the rows into periods with --every and \
                 --aggregate, or if most periods have no row, say with --absent whether those are \
                 a gap or a zero",
            )
        })
    }

    /// One column's value at each step of a layout.
    pub fn values(&self, layout: &Layout, column: usize) -> Vec<f64> {
        let mut values = vec![self.gathering.absent_value(); layout.steps];
        let mut cells = self.series.rows().slice(layout.rows.clone()).column(column);
        let aggregate = self.gathering.aggregate.unwrap_or(Aggregate::Sum);
        for run in layout.positions.chunk_by(|a, b| a == b) {
            values[run[0]] = aggregate.of(cells.by_ref().take(run.len()));
        }
        values
    }
}

impl Layout {
    /// How many steps have no row.
    pub fn absent_steps(&self) -> usize {
        self.steps - self.positions.chunk_by(|a, b| a == b).count()
    }

    /// The first row at or after `step`.
    pub fn row_at(&self, step: usize) -> usize {
        let before = self.positions.partition_point(|&position| position < step);
        self.rows.start + before.min(self.rows.len() - 1)
    }
}
