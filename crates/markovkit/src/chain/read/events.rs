//! Events into sessions: as they come while each visitor's are in order, else sorted first.

use markovkit_core::parallel::pipeline;
use markovkit_io::{Batch, Labels, NO_LABEL, NO_TIME, Times, is_missing};

use super::event::{Events, Key};
use super::follow::{Crediting, Follower, Keeping};
use super::router::{MOST_OPEN, Router};
use super::sink::Sink;
use super::spill::{RUN, Spill};
use super::time::from_plain;
use super::{Layout, Losses, Pass, Read, amounts};
use crate::data::Intake;
use crate::{Error, Result};

/// Whether an id is empty or says that it is unknown: such rows must not become one giant visitor.
#[inline]
fn is_absent(id: &str) -> bool {
    id.len() <= "(not set)".len()
        && !id.ends_with(|last: char| last.is_ascii_digit())
        && (is_missing(id) || id == "(not set)" || id == "undefined")
}

/// The key of each row's id in one column.
fn keys(batch: &Batch, column: usize) -> Result<Vec<Key>> {
    let key = |id: &str| {
        if is_absent(id) {
            Key::ABSENT
        } else {
            Key::of(id)
        }
    };
    Ok(match batch.labels(column)? {
        Labels::Coded { codes, dictionary } if dictionary.len() <= codes.len() => {
            let known = Vec::from_iter(dictionary.iter().map(key));
            let look_up = |&code: &u32| known.get(code as usize).copied().unwrap_or(Key::ABSENT);
            codes.iter().map(look_up).collect()
        }
        labels => (0..batch.len()).map(|row| key(labels.get(row))).collect(),
    })
}

impl Pass<'_> {
    /// Reads all events into a sink from `fresh`, which is asked again if the reading starts over.
    pub(super) fn events(&self, fresh: &dyn Fn() -> Sink) -> Result<Read> {
        let mut must_sort = false;
        loop {
            let (mut sink, was_sorted) = (fresh(), must_sort);
            let goals = &self.cuts.goals;
            let routed = match &mut sink {
                Sink::Count(tally) if goals.is_empty() => self.route(tally, false, &mut must_sort),
                Sink::Count(tally) => {
                    self.route(Crediting::new(tally, goals), false, &mut must_sort)
                }
                Sink::Keep(kept) => self.route(Keeping::new(kept, goals), true, &mut must_sort),
            };
            if must_sort == was_sorted {
                let has_ids =
                    !self.reading.id.is_empty() || self.recipe.layout == Layout::AccessLog;
                let (intake, visitors) = routed?;
                return Ok(Read {
                    sink,
                    intake,
                    visitors: has_ids.then_some(visitors),
                });
            }
        }
    }

    /// Sorts the events first if `must_sort`, and otherwise sets it on finding that it should have.
    fn route(
        &self,
        follower: impl Follower,
        keeps: bool,
        must_sort: &mut bool,
    ) -> Result<(Intake, u64)> {
        let mut router = Router::new(follower, self.gap, self.cuts.collapse_repeats);
        let go_on_if = |in_order: bool| {
            in_order
                .then_some(())
                .ok_or_else(|| Error::data("the events are out of order"))
        };
        let mut intake = if *must_sort {
            let mut spill = Spill::new(RUN);
            let intake = self.stream(keeps, &mut |events| spill.add(events))?;
            let follow = |(): &mut (), piece: Events| {
                if piece.is_empty() {
                    router.close();
                }
                go_on_if(router.route(&piece))
            };
            pipeline(spill.pieces(), || (), |(), piece| Ok(piece), follow)?;
            intake
        } else {
            self.stream(keeps, &mut |events| {
                *must_sort = !router.route(events) || router.memory() > MOST_OPEN;
                go_on_if(!*must_sort)
            })?
        };
        router.close();
        intake.leave_out("a repeat of the state before", router.repeats);
        Ok((intake, router.visitors))
    }

    /// Parses on all cores, and hands the events to `consume` in the order of their rows.
    fn stream(
        &self,
        keeps: bool,
        consume: &mut (dyn FnMut(&Events) -> Result<()> + Send),
    ) -> Result<Intake> {
        let parse = |batch: &Batch| {
            let (mut events, losses) = match self.recipe.layout {
                Layout::AccessLog => self.page_views(batch)?,
                _ => self.table_events(batch, keeps || !self.cuts.goals.is_empty())?,
            };
            if !keeps && !self.cuts.goals.is_empty() {
                self.attach_values(batch, &mut events)?;
            }
            Ok((events, losses))
        };
        self.scan(parse, |mut events: Events, first_row| {
            if keeps {
                events.details.iter_mut().for_each(|row| *row += first_row);
            }
            consume(&events)
        })
    }

    /// Replaces the row of each event at a goal by its value.
    fn attach_values(&self, batch: &Batch, events: &mut Events) -> Result<()> {
        let value = self
            .column(&self.recipe.value)
            .map(|column| amounts(batch, column));
        let value = value.transpose()?;
        let all = events.details.iter_mut().zip(&events.states);
        for (detail, _) in all.filter(|event| self.cuts.goals.contains(event.1)) {
            let worth = value
                .as_ref()
                .map_or(Ok(1.0), |value| value(*detail as usize));
            *detail = worth?.to_bits();
        }
        Ok(())
    }

    fn visitors(&self, batch: &Batch) -> Result<Vec<Key>> {
        let mut columns = self
            .reading
            .id
            .iter()
            .map(|name| keys(batch, self.place(name)));
        let mut visitors = columns
            .next()
            .unwrap_or_else(|| Ok(vec![Key::of(""); batch.len()]))?;
        for parts in columns {
            for (key, part) in visitors.iter_mut().zip(parts?) {
                *key = if [*key, part].contains(&Key::ABSENT) {
                    Key::ABSENT
                } else {
                    key.and(part)
                };
            }
        }
        Ok(visitors)
    }

    /// Each row's time, and how far its clock was ahead of UTC, if any was.
    fn times(&self, batch: &Batch) -> Result<(Vec<i64>, Vec<i32>)> {
        let Some((column, style)) = self
            .column(&self.reading.time)
            .zip(self.reading.time_style.as_ref())
        else {
            return Ok((vec![0; batch.len()], Vec::new()));
        };
        Ok(match batch.times(column, style.format)? {
            Times::Clock { micros, offsets } => (micros, offsets),
            Times::Plain(times) => {
                let ordered = |time: f64| {
                    if time.is_nan() {
                        NO_TIME
                    } else {
                        from_plain(time)
                    }
                };
                (times.into_iter().map(ordered).collect(), Vec::new())
            }
        })
    }

    /// The events of a batch, each with its row as its detail if `with_rows`.
    fn table_events(&self, batch: &Batch, with_rows: bool) -> Result<(Events, Losses)> {
        let (mut visitors, mut states) = (self.visitors(batch)?, self.states(batch)?);
        let (mut times, offsets) = self.times(batch)?;
        let (in_segment, has_segment) = (
            self.segment.filter(batch)?,
            !self.segment.columns.is_empty(),
        );
        let (mut losses, mut details, mut kept) = (Losses::default(), Vec::new(), 0);
        for row in 0..batch.len() {
            let (visitor, time, state) = (visitors[row], times[row], states[row]);
            let reason = if has_segment && !in_segment(row) {
                "a value outside the segment"
            } else if visitor == Key::ABSENT {
                "no id"
            } else if time == NO_TIME {
                "no time"
            } else if !self
                .period
                .keeps(time, offsets.get(row).copied().unwrap_or(0))
            {
                "a time outside the period"
            } else if state == NO_LABEL {
                "no state"
            } else {
                if kept < row {
                    (visitors[kept], times[kept], states[kept]) = (visitor, time, state);
                }
                if with_rows {
                    details.push(row as u64);
                }
                kept += 1;
                continue;
            };
            losses.add(reason, 1);
        }
        visitors.truncate(kept);
        times.truncate(kept);
        states.truncate(kept);
        Ok((
            Events {
                visitors,
                times,
                details,
                states,
            },
            losses,
        ))
    }
}
