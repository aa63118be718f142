//! `simulate`: tracks that start where the first fitted one ended, or else at zero.

use markovkit_core::kalman::globe::Atlas;

use super::Kalman;
use super::given::Given;
use crate::table::Block;
use crate::timeline::{Timeline, simulated_keys};
use crate::{Result, SimulateOptions, Table};

impl Kalman {
    pub(super) fn draw(&self, options: &SimulateOptions) -> Result<Table> {
        let (columns, states) = (&self.reading.columns, self.system.states());
        options.check(columns.len() + states)?;
        let (timeline, end) = (Timeline::of(&self.reading), self.ends.states.first());
        let pace = end
            .filter(|_| timeline.has_column())
            .map_or(timeline.pace(0.0, 1.0, None), |end| end.pace(timeline));
        let schedule = timeline.grids(vec![(pace, 0..options.steps); options.sequences], states)?;
        let mut start = vec![0.0; states];
        for (start, mean) in start.iter_mut().zip(end.iter().flat_map(|end| &end.mean)) {
            *start = mean.unwrap_or(0.0);
        }
        let mut given = Given::blank(&schedule, columns.len(), timeline.tick());
        if let Some(globe) = self.law.globe() {
            let place = globe.map(|column| std::mem::take(&mut start[column * self.system.band()]));
            given.flatten(
                Some(globe),
                vec![Atlas::around(place); options.sequences],
                false,
            )?;
        }
        let mut drawn = self
            .system
            .simulate(&given.tracks(), &start, options.seed)?;
        if let Some(map) = &given.map {
            map.restore_means(&mut drawn.states, self.system.band(), false)?;
            map.restore_means(&mut drawn.measurements, 1, false)?;
        }
        let measurements = Block::new(drawn.measurements, columns.len());
        let truth = Block::new(drawn.states, states);
        let mut table = Table::new();
        for (column, name) in columns.iter().enumerate() {
            table = table.strided(name, &measurements, column);
        }
        for name in self.law.inputs() {
            table = table.numbers(name, vec![0.0; schedule.ticks.len()]);
        }
        for (state, name) in self.law.state_names(columns).iter().enumerate() {
            table = table.strided(format!("true_{name}"), &truth, state);
        }
        Ok(
            simulated_keys(&self.reading, &schedule).beside(table.with_view(
                "means",
                &truth,
                &[states],
            )),
        )
    }
}
