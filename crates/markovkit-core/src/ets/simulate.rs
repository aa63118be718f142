//! Possible futures of a series.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::filter::{Filter, pause};
use crate::Result;
use crate::random::{self, Rng};

impl Filter<'_> {
    /// Numbers in a simulated row: the value, the level, the trend and the season.
    pub const SIMULATED_WIDTH: usize = 4;

    /// Fills `rows` with one path from here on. A combination draws one member for the whole path.
    pub fn simulate<'r>(
        &self,
        rng: &mut Rng,
        rows: impl Iterator<Item = &'r mut [f64; Filter::SIMULATED_WIDTH]>,
    ) -> Result<()> {
        let weights: Vec<f64> = self
            .fit
            .members
            .iter()
            .map(|member| member.weight)
            .collect();
        let drawn = random::pick(&random::cumulative(&weights), rng);
        let (member, mut smoother) = (&self.fit.members[drawn], self.smoothers[drawn].clone());
        for (index, row) in rows.enumerate() {
            pause(index)?;
            let mean = smoother.look_ahead(0, member.parameters.phi, member.parameters.rho);
            let spread = member.sd_at(mean) * smoother.widening().sqrt();
            let value = self
                .sign
                .clamp(mean + spread * rng.sample::<f64, _>(StandardNormal));
            smoother.step(value);
            let season = self.fit.shown_season(&smoother);
            *row = [value, smoother.level, smoother.trend, season];
        }
        Ok(())
    }
}
