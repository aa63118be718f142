//! Tells outliers from real jumps, with the rows that follow them in view.
//!
//! The verdicts minimise the squared innovations plus a price for each outlier and jump. So a row
//! is set aside when the rows on both sides agree that it is grossly wrong, also at the very start.
//! A plain filter runs until a row surprises it; only around such rows are alternatives searched.

use super::algebra::shape::{Shape, with_shape};
use super::convoy::Convoy;
use super::evidence::gross;
use super::forward::gate::Filter;
use super::model::system::System;
use super::tracks::{Reading, Track, Tracks, Verdict};
use crate::{Result, job, parallel};

/// The price of a jump, in outliers. A burst of more than twice as many counts as two jumps.
const JUMP_PRICE: f64 = 3.5;
/// Measured rows before a surprise that may be to blame for it, at least.
const LOOK_BACK: usize = 6;
/// Unsurprising rows in a row that end a search.
const CALM_ROWS: usize = 6;
/// Alternatives that agree on this many latest verdicts are merged into the best of them.
const MEMORY: u32 = 3;
/// Kept rows after which any motion has tested each of them against the others.
const FOOTING: usize = 5;
/// A prediction is vague if its log-variance is this much above the sharpest, as after a gap.
const VAGUE: f64 = 1.5;

impl System {
    /// A verdict on each row, given the whole of its sequence.
    pub fn judge(&self, tracks: &Tracks<'_>) -> Result<Vec<Verdict>> {
        let tracks = Tracks {
            verdicts: None,
            resume: None,
            ..*tracks
        };
        let mut verdicts = vec![Verdict::Kept; tracks.sequences.rows().len()];
        with_shape!(self, judge(self, &tracks, &mut verdicts))?;
        Ok(verdicts)
    }
}

fn judge<S: Shape>(system: &System, tracks: &Tracks<'_>, verdicts: &mut [Verdict]) -> Result<()> {
    let batches = tracks.batches();
    let verdicts = parallel::split_mut(verdicts, batches.iter().map(|&(_, rows)| rows));
    let convoy = Convoy::<S>::of(system, tracks, Some(surprising))?;
    let surprises = convoy.map(|convoy| convoy.surprises()).transpose()?;
    let new_judge = || Judge::<S> {
        system,
        filter: system.new_filter(tracks),
        marks: [(); 2].map(|()| (0, Filter::new(&system.parts, 0))),
        spare: Vec::new(),
    };
    parallel::map_with(
        batches.into_iter().zip(verdicts),
        new_judge,
        |judge, ((batch, _), verdicts)| {
            let lengths = batch
                .clone()
                .map(|sequence| tracks.sequences.range(sequence).len());
            for (sequence, verdicts) in batch.zip(parallel::split_mut(verdicts, lengths)) {
                if surprises
                    .as_ref()
                    .is_none_or(|surprises| surprises[sequence])
                {
                    judge.run(&tracks.track(system, sequence)?, verdicts)?;
                }
            }
            Ok(())
        },
    )
    .map(drop)
}

fn measured_cells(reading: &Reading<'_>) -> usize {
    reading
        .values
        .iter()
        .filter(|value| !value.is_nan())
        .count()
}

/// The sum of `count` squared innovations above which a row is worth a search.
fn surprising(count: usize) -> f64 {
    0.5 * (gross(count) + count as f64)
}

#[inline(always)]
fn is_surprise(squares: f64, count: usize) -> bool {
    squares > surprising(0) && squares > surprising(count)
}

/// One way of judging the rows so far.
struct Alternative<S: Shape> {
    filter: Filter<S>,
    cost: f64,
    /// The latest verdicts, two bits each.
    recent: u32,
    calm_rows: usize,
    /// Rows kept since the start or a jump, up to a few. Until there are enough, none can be wrong.
    footing: usize,
    /// The last verdict other than "kept", as a place in the search's trail.
    last_event: Option<usize>,
}

/// A verdict other than "kept": its row, and the place of the one before it.
type Event = (usize, Verdict, Option<usize>);

/// What the alternatives around one surprise share.
struct Search {
    trail: Vec<Event>,
    /// A column that the surprise measured. Only rows that measure it can settle the matter.
    watched: usize,
    /// The least log-variance of any prediction so far.
    sharpest: f64,
}

struct Judge<'a, S: Shape> {
    system: &'a System,
    filter: Filter<S>,
    /// Two recent rows, the earlier first, each with the filter as it was before that row.
    marks: [(usize, Filter<S>); 2],
    spare: Vec<Filter<S>>,
}

impl<'a, S: Shape> Judge<'a, S> {
    fn run(&mut self, track: &Track<'_>, verdicts: &mut [Verdict]) -> Result<()> {
        (self.marks[0].0, self.marks[1].0) = (0, 0);
        let (mut resume_at, mut since_mark, mut outcome) = (0, 0, Ok(()));
        self.system.each_row(0..track.rows.len(), |row| {
            if row < resume_at {
                return;
            }
            if since_mark == LOOK_BACK {
                self.mark(row);
                since_mark = 0;
            }
            let (evidence, _) = self.filter.judge(&track.reading(row), false);
            since_mark += usize::from(evidence.count > 0);
            if is_surprise(evidence.squares, evidence.count) {
                let searched = self.search(track, row, verdicts);
                resume_at = *searched.as_ref().unwrap_or(&usize::MAX);
                (outcome, since_mark) = (searched.map(drop), 0);
                self.mark(resume_at);
                self.mark(resume_at);
            }
        })?;
        outcome.and(self.filter.check())
    }

    fn mark(&mut self, row: usize) {
        self.marks.swap(0, 1);
        self.marks[1].0 = row;
        self.marks[1].1.follow(&self.filter, false);
    }

    fn spare_filter(&mut self) -> Filter<S> {
        self.spare
            .pop()
            .unwrap_or_else(|| Filter::new(&self.system.parts, 0))
    }

    /// Judges the rows from the earlier mark until all is calm after `surprise`. Leaves the filter
    /// there, and returns the next row.
    #[inline(never)]
    fn search(
        &mut self,
        track: &Track<'_>,
        surprise: usize,
        verdicts: &mut [Verdict],
    ) -> Result<usize> {
        let is_measured = |value: &f64| !value.is_nan();
        let mut search = Search {
            trail: Vec::new(),
            watched: track
                .rows
                .row(surprise)
                .iter()
                .position(is_measured)
                .unwrap_or(0),
            sharpest: f64::INFINITY,
        };
        let mut filter = self.spare_filter();
        filter.follow(&self.marks[0].1, false);
        let mut row = self.marks[0].0;
        let mut alternatives = vec![Alternative {
            filter,
            cost: 0.0,
            recent: 0,
            calm_rows: 0,
            footing: if row == 0 { 0 } else { FOOTING },
            last_event: None,
        }];
        while row < track.rows.len()
            && (row <= surprise + 1 || alternatives[0].calm_rows < CALM_ROWS)
        {
            job::checkpoint()?;
            self.branch(&mut alternatives, &track.reading(row), row, &mut search);
            row += 1;
        }
        let mut event = alternatives[0].last_event;
        while let Some((row, verdict, earlier)) = event.map(|at| search.trail[at]) {
            (verdicts[row], event) = (verdict, earlier);
        }
        self.filter.follow(&alternatives[0].filter, false);
        self.spare.extend(
            alternatives
                .into_iter()
                .map(|alternative| alternative.filter),
        );
        Ok(row)
    }

    /// Extends the alternatives by each verdict on a row, and keeps the likely ones, best first.
    fn branch(
        &mut self,
        alternatives: &mut Vec<Alternative<S>>,
        reading: &Reading<'_>,
        row: usize,
        Search {
            trail,
            watched,
            sharpest,
        }: &mut Search,
    ) {
        let (cells, jump_price) = (
            measured_cells(reading),
            JUMP_PRICE * gross(reading.values.len()),
        );
        for parent in 0..alternatives.len() {
            let evidence = alternatives[parent].filter.step(reading);
            if cells == 0 {
                continue;
            }
            let is_calm = !is_surprise(evidence.squares, evidence.count);
            let vagueness = if evidence.count == cells {
                evidence.log_variances / cells as f64
            } else {
                f64::INFINITY
            };
            *sharpest = sharpest.min(vagueness);
            // A row that a sharp prediction agrees with is no outlier, as at the tip of a turn.
            let is_confirmed =
                is_calm && alternatives[parent].footing == FOOTING && vagueness < *sharpest + VAGUE;
            // A jump forgets the past, so only the best past is worth jumping from.
            let events = [
                (!is_confirmed).then(|| (Verdict::Outlier, gross(cells))),
                (parent == 0).then_some((Verdict::Jump, jump_price)),
            ];
            for (verdict, price) in events.into_iter().flatten() {
                let (mut filter, parent) = (self.spare_filter(), &alternatives[parent]);
                filter.follow(&parent.filter, true);
                trail.push((row, verdict, parent.last_event));
                alternatives.push(Alternative {
                    filter,
                    cost: parent.cost + price,
                    recent: parent.recent << 2 | verdict as u32,
                    calm_rows: 0,
                    footing: if verdict == Verdict::Jump {
                        1
                    } else {
                        parent.footing
                    },
                    last_event: Some(trail.len() - 1),
                });
            }
            let kept = &mut alternatives[parent];
            kept.cost += evidence.squares;
            if !reading.values[*watched].is_nan() {
                kept.recent <<= 2;
                kept.footing = FOOTING.min(kept.footing + 1);
                kept.calm_rows += 1;
            }
            kept.calm_rows *= usize::from(is_calm);
        }
        alternatives.sort_by(|first, second| first.cost.total_cmp(&second.cost));
        // Anything dearer than the best alternative followed by a jump can never win.
        let dearest = alternatives[0].cost + jump_price * (1.0 + 1e-9);
        let mut patterns = [0_u64; FOOTING + 1];
        let is_beaten = |alternative: &mut Alternative<S>| {
            let pattern = 1 << (alternative.recent % 4_u32.pow(MEMORY));
            let taken = &mut patterns[alternative.footing];
            let is_beaten = *taken & pattern != 0 || alternative.cost > dearest;
            *taken |= pattern;
            is_beaten
        };
        self.spare.extend(
            alternatives
                .extract_if(.., is_beaten)
                .map(|beaten| beaten.filter),
        );
        // Their costs were known without a step, so only the survivors take it.
        for alternative in alternatives {
            if let Some((at, verdict, _)) = alternative.last_event.map(|at| trail[at])
                && at == row
            {
                alternative.filter.step(&reading.judged(verdict));
            }
        }
    }
}
