//! Minimises a function of one variable that may level off at either end of its range.

use crate::Result;

/// Points this close, or costs this close, are as good as equal.
const POINT_TOLERANCE: f64 = 1e-4;
const COST_TOLERANCE: f64 = 1e-8;

/// A point and its cost.
type Probe = (f64, f64);

/// The function to minimise, and the range to search.
pub(super) struct Line<'a> {
    pub cost: &'a dyn Fn(f64) -> Result<f64>,
    pub lowest: f64,
    pub highest: f64,
}

impl Line<'_> {
    fn probe(&self, point: f64) -> Result<Probe> {
        let point = point.clamp(self.lowest, self.highest);
        let cost = (self.cost)(point)?;
        Ok((point, if cost.is_nan() { f64::INFINITY } else { cost }))
    }

    /// The lowest minimum that a grid of this `spacing` reveals.
    pub fn scan(&self, spacing: f64) -> Result<Probe> {
        let steps = ((self.highest - self.lowest) / spacing).ceil() as usize;
        let grid = (0..=steps).map(|step| self.probe(self.lowest + step as f64 * spacing));
        let grid = grid.collect::<Result<Vec<_>>>()?;
        let best = (0..=steps).fold(
            0,
            |best, at| if grid[at].1 < grid[best].1 { at } else { best },
        );
        self.narrow([
            grid[best.saturating_sub(1)],
            grid[best],
            grid[steps.min(best + 1)],
        ])
    }

    /// The minimum downhill from `start`.
    pub fn descend(&self, start: f64) -> Result<Probe> {
        let mut middle = self.probe(start)?;
        let mut step = 0.1;
        let (mut low, mut high) = (self.probe(middle.0 - step)?, self.probe(middle.0 + step)?);
        while low.1.min(high.1) < middle.1 {
            step *= 2.0;
            (low, middle, high) = match low.1 < high.1 {
                true => (self.probe(low.0 - step)?, low, middle),
                false => (middle, high, self.probe(high.0 + step)?),
            };
        }
        self.narrow([low, middle, high])
    }

    /// Closes in by parabolas through the three best points, halving where they are no guide.
    fn narrow(&self, [mut low, mut best, mut high]: [Probe; 3]) -> Result<Probe> {
        let mut others = [low, high];
        for _ in 0..40 {
            if low.1.max(high.1) - best.1 < COST_TOLERANCE || high.0 - low.0 < POINT_TOLERANCE {
                break;
            }
            let slopes = others.map(|(point, cost)| (cost - best.1) / (point - best.0));
            let curvature = (slopes[1] - slopes[0]) / (others[1].0 - others[0].0);
            let vertex = 0.5 * (best.0 + others[0].0 - slopes[0] / curvature);
            let is_guide = curvature > 0.0 && low.0 < vertex && vertex < high.0;
            let is_near = (others[0].0 - best.0)
                .abs()
                .max((others[1].0 - best.0).abs())
                < 0.02;
            if is_guide && is_near && (vertex - best.0).abs() < POINT_TOLERANCE {
                return self
                    .probe(vertex)
                    .map(|last| if last.1 < best.1 { last } else { best });
            }
            let farther = if best.0 - low.0 > high.0 - best.0 {
                low.0
            } else {
                high.0
            };
            let mut next = self.probe(match is_guide {
                true if (vertex - best.0).abs() >= POINT_TOLERANCE => vertex,
                true => best.0 + (farther - best.0).clamp(-0.02, 0.02) / 4.0,
                false => 0.5 * (best.0 + farther),
            })?;
            if next.1 < best.1 {
                std::mem::swap(&mut next, &mut best);
            }
            *(if next.0 < best.0 { &mut low } else { &mut high }) = next;
            others = [
                next,
                if others[0].1 < others[1].1 {
                    others[0]
                } else {
                    others[1]
                },
            ];
        }
        Ok(best)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_deeper_valley_and_an_end_of_the_range() {
        let valleys = |x: f64| Ok(-(-(x + 6.0).powi(2)).exp() - 2.0 / (x - 4.3).cosh());
        let line = Line {
            cost: &valleys,
            lowest: -10.0,
            highest: 10.0,
        };
        assert!((line.scan(2.0).unwrap().0 - 4.3).abs() < 1e-4);
        assert!((line.descend(0.0).unwrap().0 - 4.3).abs() < 1e-4);
        assert!((line.descend(-7.0).unwrap().0 + 6.0).abs() < 1e-3);
        let slope = Line {
            cost: &|x| Ok(-x),
            ..line
        };
        assert_eq!(slope.scan(3.0).unwrap().0, 10.0);
        assert_eq!(slope.descend(0.0).unwrap().0, 10.0);
    }
}
