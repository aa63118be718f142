//! Finds a series' seasons from its values alone.
//!
//! Each period is tested by how much a mean for every phase adds to a line and a first-order
//! autoregression, which between them absorb trends and wandering levels.

use super::series::{line, observed};

/// Only this many of the latest steps are looked at, which bounds the cost.
const WINDOW: usize = 4096;

const LONGEST: usize = 1024;

/// The chance of finding a season in a series that has none, roughly.
const FALSE_ALARM: f64 = 0.01;

/// A second season is this many times as long as the first, or more.
const LEAST_RATIO: usize = 5;

/// The periods of up to two seasons, shortest first.
pub(super) fn detect_periods(values: &[f64]) -> Vec<usize> {
    let latest = &values[values.len().saturating_sub(WINDOW)..];
    let mut views = vec![Pairs::new(latest)];
    // A season that grows with the level is only steady in logarithms.
    let known = || observed(latest).map(|(_, value)| value);
    let (lowest, highest) = (
        known().fold(f64::INFINITY, f64::min),
        known().fold(0.0, f64::max),
    );
    if lowest > 0.0 && highest > 2.0 * lowest {
        views.push(Pairs::new(
            &latest.iter().map(|value| value.ln()).collect::<Vec<_>>(),
        ));
    }
    let margin = |tests: &[Test]| strongest(tests).map_or(0.0, |test| test.margin);
    let tested = views.into_iter().map(|pairs| (pairs.tests(), pairs));
    let clearest = tested.max_by(|a, b| margin(&a.0).total_cmp(&margin(&b.0)));
    clearest.map_or_else(Vec::new, |(tests, pairs)| choose(&tests, pairs))
}

fn choose(tests: &[Test], pairs: Pairs) -> Vec<usize> {
    let Some(best) = strongest(tests) else {
        return Vec::new();
    };
    let parts = || {
        tests
            .iter()
            .filter(|part| best.period.is_multiple_of(part.period))
    };
    let says_it_all = |part: &&Test| {
        let gained = (best.period - part.period) as f64;
        let statistic = best.sample * (part.residual / best.residual).ln();
        let needed = if is_usual(best.period) {
            1.0
        } else {
            threshold(best.period)
        };
        gained > 0.0 && normal_score(statistic, gained) < needed
    };
    let best = strongest(parts().filter(says_it_all)).unwrap_or(best);
    // A week of hours also holds the daily pattern, which is learnt faster as a season of its own.
    let parts = parts().filter(|part| {
        let explains_much = part.explained > 0.5 * best.explained;
        let divides = best.period.is_multiple_of(part.period) && part.period >= LEAST_RATIO;
        divides && explains_much && part.period * LEAST_RATIO <= best.period
    });
    if let Some(part) = strongest(parts) {
        return vec![part.period, best.period];
    }
    let steps = pairs.now.len();
    let others = pairs.without(best.period).tests();
    let is_apart = |other: &&Test| {
        let (shorter, longer) = (best.period.min(other.period), best.period.max(other.period));
        // A season that drifts leaves a remainder that two cycles of a long one would seem to fit.
        longer >= LEAST_RATIO * shorter && 3 * other.period <= steps
    };
    let second = strongest(&others).filter(is_apart);
    let mut periods = vec![best.period];
    periods.extend(second.map(|test| test.period));
    periods.sort_unstable();
    periods
}

/// The evidence for one period.
struct Test {
    period: usize,
    /// The share of the variation that its phase means explain.
    explained: f64,
    /// The sum of squares that they and the autoregression leave.
    residual: f64,
    /// The number of values, less Bartlett's correction for a likelihood-ratio test.
    sample: f64,
    /// How far beyond the threshold of significance it is, in normal standard deviations.
    margin: f64,
}

fn strongest<'a>(tests: impl IntoIterator<Item = &'a Test>) -> Option<&'a Test> {
    let significant = tests.into_iter().filter(|test| test.margin > 0.0);
    significant.reduce(|best, test| {
        if test.margin > best.margin {
            test
        } else {
            best
        }
    })
}

/// Each detrended value beside the one before it. All three lists are zero where either is a gap.
struct Pairs {
    now: Vec<f64>,
    before: Vec<f64>,
    present: Vec<f64>,
}

impl Pairs {
    fn new(values: &[f64]) -> Self {
        let (intercept, slope) = line(observed(values));
        let scale =
            observed(values).fold(f64::MIN_POSITIVE, |most, (_, value)| most.max(value.abs()));
        let detrended = |step: usize| (values[step] - intercept - slope * step as f64) / scale;
        let (mut now, mut before, mut present) = (Vec::new(), Vec::new(), Vec::new());
        for step in 1..values.len() {
            let is_whole = !(values[step] + values[step - 1]).is_nan();
            now.push(if is_whole { detrended(step) } else { 0.0 });
            before.push(if is_whole { detrended(step - 1) } else { 0.0 });
            present.push(f64::from(is_whole));
        }
        Self {
            now,
            before,
            present,
        }
    }

    fn without(mut self, period: usize) -> Self {
        let counts = phase_sums(&self.present, period);
        for values in [&mut self.now, &mut self.before] {
            let sums = phase_sums(values, period);
            for (step, value) in values.iter_mut().enumerate() {
                *value -= self.present[step] * sums[step % period] / counts[step % period].max(1.0);
            }
        }
        self
    }

    fn tests(&self) -> Vec<Test> {
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let (now, before) = (&self.now, &self.before);
        let totals = [dot(now, now), dot(now, before), dot(before, before)];
        let count: f64 = self.present.iter().sum();
        // What is left of a line or an exact pattern is rounding, which has periods of its own.
        if totals[0] <= count * 1e-26 {
            return Vec::new();
        }
        let (_, plain) = self.unexplained(1, totals);
        let test = |period: usize| {
            let (variation, residual) = self.unexplained(period, totals);
            let (gained, left) = (period as f64 - 1.0, count - period as f64 - 2.0);
            let residual = residual.max(1e-10 * totals[0]);
            let sample = left + gained / 2.0 - 1.0;
            let statistic = sample * (plain / residual).max(1.0).ln();
            Test {
                period,
                residual,
                sample,
                explained: 1.0 - variation / totals[0],
                margin: normal_score(statistic, gained) - threshold(period),
            }
        };
        let longest = LONGEST
            .min((count as usize).div_ceil(2))
            .min((count as usize).saturating_sub(5));
        (2..=longest).map(test).collect()
    }

    /// The sum of squares around the phase means, and what the autoregression leaves of it.
    fn unexplained(&self, period: usize, totals: [f64; 3]) -> (f64, f64) {
        let [mut now_now, mut now_before, mut before_before] = totals;
        let [now, before, counts] =
            [&self.now, &self.before, &self.present].map(|values| phase_sums(values, period));
        for ((now, before), count) in now.into_iter().zip(before).zip(counts) {
            let share = 1.0 / count.max(1.0);
            now_now -= now * now * share;
            now_before -= now * before * share;
            before_before -= before * before * share;
        }
        // A negative coefficient would explain away a season of two steps.
        let carried = (now_before / before_before.max(f64::MIN_POSITIVE)).clamp(0.0, 1.0);
        (
            now_now,
            now_now - carried * (2.0 * now_before - carried * before_before),
        )
    }
}

fn phase_sums(values: &[f64], period: usize) -> Vec<f64> {
    let mut sums = vec![0.0; period];
    for cycle in values.chunks(period) {
        sums.iter_mut()
            .zip(cycle)
            .for_each(|(sum, value)| *sum += value);
    }
    sums
}

/// A chi-squared statistic as a standard normal one with about the same tail. The signed root
/// stays right far out, where periods and their multiples are compared.
fn normal_score(statistic: f64, freedom: f64) -> f64 {
    let ratio = (statistic / freedom).max(1.0);
    (freedom * (ratio - 1.0 - ratio.ln())).sqrt()
}

fn is_usual(period: usize) -> bool {
    matches!(period, 4 | 7 | 12 | 24 | 52 | 168)
}

/// Shares the chance of a false alarm among the periods, with more of it for the short ones and
/// most for those of the calendar.
fn threshold(period: usize) -> f64 {
    let chance = FALSE_ALARM
        * if is_usual(period) {
            0.3
        } else {
            0.1 / period as f64
        };
    // The normal quantile of a small upper tail.
    let square = -2.0 * chance.ln();
    (square - (std::f64::consts::TAU * square).ln()).sqrt()
}
