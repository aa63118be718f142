//! Runs a state per sequence over data of any length, holding only a window of its rows.

use markovkit_io::Source;

use super::collect::Part;
use super::keys::{KeyWriter, Keys};
use super::select::Input;
use super::{Ids, Selection, Series, no_rows, time_key};
use crate::data::{Intake, scan};
use crate::labels::Interner;
use crate::{Error, Result, Table};

/// Cells in a window: enough to keep all cores busy, and few enough not to matter in memory.
const WINDOW: usize = 1 << 20;

/// The final state of each sequence, in the order of `ids`.
pub(crate) struct Folded<S> {
    pub states: Vec<S>,
    pub ids: Ids,
    pub intake: Intake,
}

impl<S> Folded<S> {
    /// Puts the id columns before a table with a row for each sequence.
    pub fn per_sequence(&self, table: Table) -> Table {
        self.ids.each().beside(table).account(&self.intake)
    }
}

/// A window's first input row, and the code of each of its sequences among all the ids so far.
type Whereabouts<'a> = (usize, &'a [usize]);

/// What is known of each id between windows.
#[derive(Default)]
struct Progress<S> {
    ids: Interner,
    /// Each id's state and its latest time.
    states: Vec<(S, Option<i64>)>,
    intake: Intake,
    id_columns: Vec<(String, bool)>,
    disordered: bool,
}

impl Selection<'_, '_> {
    /// Calls `advance` with successive windows of the data and the state of each sequence in them.
    ///
    /// A state starts as its default and sees its sequence's rows once, in order. If rows turn out
    /// to come late, all states start afresh on the data as a whole. Symbols must be known ones.
    pub fn fold<S: Default + Send>(
        &self,
        mut advance: impl FnMut(&Series<'_>, &mut [S]) -> Result<()> + Send,
    ) -> Result<Folded<S>> {
        if let Input::Table(source) = &self.input
            && let Some(progress) =
                self.in_windows(source, |series, states, _| advance(series, states))?
        {
            return Ok(progress.finish());
        }
        let series = self.read()?;
        let mut states: Vec<S> = std::iter::repeat_with(S::default)
            .take(series.sequences().len())
            .collect();
        advance(&series, &mut states)?;
        Ok(Folded {
            states,
            ids: series.ids,
            intake: series.intake,
        })
    }

    /// How many rows there are, if the data is a table of more than one window.
    pub fn rows_if_long(&self) -> Result<Option<usize>> {
        let Input::Table(source) = &self.input else {
            return Ok(None);
        };
        let first = [&self.columns[0].0];
        let rows = scan(
            source.chunks(&first),
            || (),
            |(), _| Ok(()),
            |(), ()| Ok(()),
        )?
        .rows as usize;
        Ok((rows * self.columns.len() > WINDOW).then_some(rows))
    }

    /// Like [`Self::fold`], for a result with a row for each of the table's `rows`: `advance` also
    /// gets the input row of each of its own. `None` if rows turn out to come late.
    pub fn fold_rows<S: Default + Send>(
        &self,
        rows: usize,
        mut advance: impl FnMut(&Series<'_>, &mut [S], &[usize]) -> Result<()> + Send,
    ) -> Result<Option<Keys>> {
        let Input::Table(source) = &self.input else {
            return Ok(None);
        };
        let mut keys = KeyWriter::new(&self.reading, rows);
        let progress = self.in_windows(source, |series, states, (first, codes)| {
            let origin = |row: usize| series.origins.as_ref().map_or(row, |origins| origins[row]);
            let places = Vec::from_iter((0..series.rows().len()).map(|row| first + origin(row)));
            if first + series.intake.rows as usize > rows {
                return Err(Error::data("it grew while it was read").about(source.name()));
            }
            keys.write(series, codes, &places);
            advance(series, states, &places)
        })?;
        Ok(progress.map(|progress| {
            let labels = (0..progress.ids.len() as u32).map(|code| progress.ids.label(code));
            keys.finish(
                &self.reading,
                &Ids::from_labels(&progress.id_columns, labels),
                progress.intake,
            )
        }))
    }

    /// Calls `advance` with each window. `None` if rows turn out to come late.
    fn in_windows<S: Default + Send>(
        &self,
        source: &Source,
        mut advance: impl FnMut(&Series<'_>, &mut [S], Whereabouts<'_>) -> Result<()> + Send,
    ) -> Result<Option<Progress<S>>> {
        let (mut progress, mut window) = (Progress::default(), Part::default());
        let mut is_shuffled = false;
        let scanned = self.scan_parts(source, |part| {
            window.append(part);
            let is_full = window.rows * self.columns.len() >= WINDOW;
            // A first window in disorder grows to hold all rows, rather than be done in vain.
            is_shuffled =
                is_shuffled || (is_full && progress.intake.rows == 0 && !window.is_in_order());
            match is_shuffled || !is_full {
                true => Ok(()),
                false => progress.advance(self, std::mem::take(&mut window), &mut advance),
            }
        });
        match scanned.and_then(|intake| {
            progress
                .advance(self, window, &mut advance)
                .map(|()| intake)
        }) {
            Ok(scanned) => {
                progress.intake = self.account(scanned, &progress.intake);
                if progress.intake.used() == 0 {
                    return Err(no_rows(&progress.intake).about(source.name()));
                }
                Ok(Some(progress))
            }
            Err(_) if progress.disordered => Ok(None),
            Err(error) => Err(error),
        }
    }
}

impl<S: Default> Progress<S> {
    fn advance(
        &mut self,
        selection: &Selection<'_, '_>,
        window: Part,
        advance: &mut impl FnMut(&Series<'_>, &mut [S], Whereabouts<'_>) -> Result<()>,
    ) -> Result<()> {
        if window.rows == 0 {
            return Ok(());
        }
        let first = self.intake.rows as usize;
        self.intake.rows += window.rows as u64;
        self.id_columns.clone_from(&window.id_columns);
        let series = selection.arrange(window)?;
        series
            .intake
            .left_out
            .iter()
            .for_each(|(reason, &rows)| self.intake.leave_out(reason, rows));
        if series.intake.used() == 0 {
            return Ok(());
        }
        let sequences = series.sequences();
        let codes: Vec<usize> = (0..sequences.len())
            .map(|sequence| self.ids.intern(&series.ids.label(sequence)) as usize)
            .collect();
        self.states.resize_with(self.ids.len(), Default::default);
        for (sequence, &code) in codes.iter().enumerate() {
            let (rows, latest) = (sequences.range(sequence), &mut self.states[code].1);
            let time = |row| time_key(series.times.as_ref()?, row);
            if time(rows.start) < std::mem::replace(latest, time(rows.end - 1)) {
                self.disordered = true;
                return Err(Error::data("the rows are not in order of time"));
            }
        }
        let mut states: Vec<S> = codes
            .iter()
            .map(|&code| std::mem::take(&mut self.states[code].0))
            .collect();
        advance(&series, &mut states, (first, &codes))?;
        codes
            .into_iter()
            .zip(states)
            .for_each(|(code, state)| self.states[code].0 = state);
        Ok(())
    }

    fn finish(mut self) -> Folded<S> {
        let order = self.ids.sorted();
        Folded {
            states: order
                .iter()
                .map(|&code| std::mem::take(&mut self.states[code as usize].0))
                .collect(),
            ids: Ids::from_labels(
                &self.id_columns,
                order.iter().map(|&code| self.ids.label(code)),
            ),
            intake: self.intake,
        }
    }
}
