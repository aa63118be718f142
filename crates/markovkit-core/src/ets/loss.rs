//! One pass over a series: the errors' sum of squares, with its gradient and curvature.

use super::filter::pause;
use super::form::Effect;
use super::least_squares::Quadratic;
use super::number::{Dual, Number};
use super::series::Series;
use super::smoother::Smoother;
use crate::Result;

/// Forecasts made from each origin when errors further ahead are counted.
const DRAWS: usize = 3;

/// Which errors a fit makes small.
#[derive(Debug, Clone, Copy)]
pub(super) enum Loss {
    /// Those one step ahead, by their likelihood.
    Likelihood,
    /// Those up to `horizon` steps ahead, from step `warm_up` on.
    Ahead { horizon: usize, warm_up: usize },
}

impl Loss {
    /// Runs `smoother` over the series. Derivatives are by the first `variables` lanes.
    #[inline(always)]
    pub fn measure<const WIDTH: usize>(
        self,
        smoother: Smoother<Dual<WIDTH>>,
        series: &Series,
        variables: usize,
        result: &mut Quadratic,
    ) -> Result<()> {
        let mut sums = Sums::new();
        match self {
            Self::Likelihood => sums.add_one_step_errors(smoother, series)?,
            Self::Ahead { horizon, warm_up } => {
                sums.add_errors_ahead(smoother, series, horizon, warm_up)?;
            }
        }
        sums.finish(series, variables, result);
        Ok(())
    }
}

/// Sums over errors, each divided by its own scale.
struct Sums<const WIDTH: usize> {
    count: f64,
    squares: f64,
    gradient: [f64; WIDTH],
    curvature: [[f64; WIDTH]; WIDTH],
    /// The sum of the scales' logarithms.
    log_scales: Dual<WIDTH>,
}

impl<const WIDTH: usize> Sums<WIDTH> {
    #[inline(always)]
    fn new() -> Self {
        Self {
            count: 0.0,
            squares: 0.0,
            gradient: [0.0; WIDTH],
            curvature: [[0.0; WIDTH]; WIDTH],
            log_scales: 0.0.into(),
        }
    }

    #[inline(always)]
    fn add(&mut self, error: Dual<WIDTH>) {
        self.count += 1.0;
        self.squares += error.value * error.value;
        for row in 0..WIDTH {
            self.gradient[row] += error.value * error.slopes[row];
        }
        for row in 0..WIDTH {
            for column in 0..WIDTH {
                self.curvature[row][column] += error.slopes[row] * error.slopes[column];
            }
        }
    }

    #[inline(always)]
    fn add_one_step_errors(
        &mut self,
        mut smoother: Smoother<Dual<WIDTH>>,
        series: &Series,
    ) -> Result<()> {
        let relative = smoother.form.error == Effect::Multiplicative;
        let must_be_positive = smoother.form.is_multiplicative();
        let per_unit = 1.0 / series.unit;
        // Scales are multiplied up, because a logarithm costs as much as the rest of a step.
        let mut product = 1.0;
        for (index, &value) in series.values.iter().enumerate() {
            pause(index)?;
            let expected = smoother.step(value);
            if value.is_nan() {
                continue;
            }
            let mean = expected.mean;
            if must_be_positive && mean.value <= 0.0 {
                self.squares = f64::INFINITY;
                return Ok(());
            }
            let mut error = if relative {
                let inverse = 1.0 / mean.value;
                product *= mean.value * per_unit;
                self.log_scales = self.log_scales + mean.chain(0.0, inverse);
                let ratio = value * inverse;
                mean.chain((value - mean.value) * inverse, -ratio * inverse)
            } else {
                mean.chain((value - mean.value) * per_unit, -per_unit)
            };
            if let Some(widening) = expected.widening {
                let root = widening.value.sqrt();
                product *= root;
                self.log_scales = self.log_scales + widening.chain(0.0, 0.5 / widening.value);
                error = error * widening.chain(root, 0.5 / root).recip();
            }
            if !(1e-100..1e100).contains(&product) {
                self.log_scales.value += std::mem::replace(&mut product, 1.0).ln();
            }
            self.add(error);
        }
        self.log_scales.value += product.ln();
        Ok(())
    }

    /// Each origin forecasts a few of the leads in turn, so the cost does not grow with the
    /// horizon.
    #[inline(always)]
    fn add_errors_ahead(
        &mut self,
        mut smoother: Smoother<Dual<WIDTH>>,
        series: &Series,
        horizon: usize,
        warm_up: usize,
    ) -> Result<()> {
        let (phi, rho) = (smoother.parameters.phi, smoother.parameters.rho);
        let mut leads = Vec::with_capacity(horizon);
        let (mut trend_steps, mut carry_left) = (phi, rho);
        for _ in 0..horizon {
            leads.push((trend_steps, carry_left));
            (trend_steps, carry_left) = (phi + phi * trend_steps, rho * carry_left);
        }
        let per_unit = 1.0 / series.unit;
        let mut turn = 0_u32;
        for (origin, &value) in series.values.iter().enumerate() {
            pause(origin)?;
            for _ in 0..if origin < warm_up { 0 } else { DRAWS } {
                // Turning by the golden ratio spreads the leads evenly over every phase.
                turn = turn.wrapping_add(0x9E37_79B9);
                let skipped = ((u64::from(turn) * horizon as u64) >> 32) as usize;
                let Some(&actual) = series.values.get(origin + skipped) else {
                    continue;
                };
                if !actual.is_nan() {
                    let (trend_steps, carry_left) = leads[skipped];
                    let mean = smoother.look_ahead(skipped, trend_steps, carry_left);
                    self.add(mean.chain((actual - mean.value) * per_unit, -per_unit));
                }
            }
            smoother.step(value);
        }
        // The draws from one origin are hardly more evidence than one.
        self.count /= DRAWS as f64;
        Ok(())
    }

    /// The likelihood is that of errors multiplied by the geometric mean of their scales, which
    /// makes it a plain sum of squares.
    #[inline(always)]
    fn finish(&self, series: &Series, variables: usize, result: &mut Quadratic) {
        // Errors of the size of rounding all count as the same perfect fit.
        let mean_square = self.squares / self.count + (16.0 * f64::EPSILON).powi(2);
        let deviance =
            self.count * (mean_square.ln() + 2.0 * series.unit.ln()) + 2.0 * self.log_scales.value;
        result.deviance = if deviance.is_finite() {
            deviance
        } else {
            f64::INFINITY
        };
        result.mean_square = mean_square;
        let scale = self.log_scales.slopes.map(|slope| slope / self.count);
        result.gradient.clear();
        result.curvature.clear();
        for row in 0..variables {
            let gradient = self.gradient[row] + self.squares * scale[row];
            result.gradient.push(gradient);
            result.curvature.extend((0..variables).map(|column| {
                self.curvature[row][column]
                    + gradient * scale[column]
                    + scale[row] * self.gradient[column]
            }));
        }
    }
}
