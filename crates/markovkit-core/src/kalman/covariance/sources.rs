//! The prediction step: twice as many sources as states, reduced to a triangle again by weighted
//! Gram-Schmidt (Thornton's update).

use super::factor::{Factor, flushed};
use super::gains::Link;
use crate::kalman::algebra::arithmetic::{Arithmetic, Blend};
use crate::kalman::algebra::shape::Shape;

/// The sources of a predicted state: first those carried over from the previous row, then the
/// step's noise, which is a lower triangle.
#[derive(Clone)]
pub(crate) struct Sources<S: Shape> {
    pub columns: S::Wide,
    weights: S::Pair,
    link: S::Wide,
    entries: S::Pair,
    shares: S::Pair,
    /// Room for the measurement step.
    pub blends: S::Each<Blend>,
}

impl<S: Shape> Sources<S> {
    #[inline(always)]
    pub fn new(shape: S) -> Self {
        Self {
            columns: shape.wide(),
            weights: shape.pair(),
            link: shape.wide(),
            entries: shape.pair(),
            shares: shape.pair(),
            blends: shape.each(Blend::default()),
        }
    }

    /// Runs `work` on `spare`, or on new sources if those can live in registers.
    #[inline(always)]
    pub fn at_hand(shape: S, spare: &mut Self, work: impl FnOnce(&mut Self)) {
        if S::FITS_REGISTERS {
            work(&mut Self::new(shape))
        } else {
            work(spare)
        }
    }

    /// The columns and weights of the step's noise.
    #[inline(always)]
    pub fn noise(&mut self, shape: impl Arithmetic) -> (&mut [f64], &mut [f64]) {
        let columns = &mut self.columns[shape.states() * shape.stride()..];
        (columns, &mut self.weights[shape.states()..])
    }

    /// Writes the factor of the sources, the first of which have the weights of `before`.
    #[inline(always)]
    pub fn predict<const DIFFUSE: bool>(
        &mut self,
        shape: impl Arithmetic,
        before: &Factor<S>,
        factor: &mut Factor<S>,
    ) {
        self.weights[..shape.states()].copy_from_slice(&before.weights[..shape.states()]);
        self.triangularise::<DIFFUSE>(shape, true, factor, None);
    }

    /// Like [`Self::predict`], and writes how the sources of `before` depend on the new ones.
    #[inline(always)]
    pub fn predict_linked<const DIFFUSE: bool>(
        &mut self,
        shape: impl Arithmetic,
        before: &Factor<S>,
        factor: &mut Factor<S>,
        link: &mut Link<S>,
    ) {
        self.weights[..shape.states()].copy_from_slice(&before.weights[..shape.states()]);
        shape.set_identity(&mut self.link);
        self.triangularise::<DIFFUSE>(shape, true, factor, Some(&mut link.columns));
        self.columns.copy_from_slice(&self.link);
        self.triangularise::<DIFFUSE>(shape, false, &mut link.remainder, None);
    }

    #[inline(always)]
    fn triangularise<const DIFFUSE: bool>(
        &mut self,
        shape: impl Arithmetic,
        ends_lower: bool,
        factor: &mut Factor<S>,
        mut link: Option<&mut [f64]>,
    ) {
        shape.for_states(
            #[inline(always)]
            |pivot| {
                let live = shape.states()
                    + if ends_lower {
                        pivot + 1
                    } else {
                        shape.states()
                    };
                let unknown = if DIFFUSE {
                    self.merge_unknown(shape, pivot)
                } else {
                    None
                };
                let (entries, shares) = (&mut self.entries[..live], &mut self.shares[..live]);
                shape.gather(entries, &self.columns, pivot);
                let weights = &self.weights[..live];
                for source in 0..live {
                    let counts = unknown.is_none_or(|unknown| unknown == source);
                    shares[source] = if counts {
                        weights[source] * entries[source]
                    } else {
                        0.0
                    };
                }
                let column = shape.column_mut(&mut factor.columns, pivot);
                shape.combine(column, &self.columns, shares, pivot);
                let weight = column[pivot];
                let inverse = if weight.abs() < f64::MIN_POSITIVE {
                    0.0
                } else {
                    1.0 / weight
                };
                shape.normalise(column, inverse, pivot);
                factor.weights[pivot] = weight;
                shape.subtract(&mut self.columns, entries, column, pivot);
                if let Some(link) = &mut link {
                    let column = shape.column_mut(link, pivot);
                    shape.combine(column, &self.link, shares, 0);
                    column.iter_mut().for_each(|entry| *entry *= inverse);
                    shape.subtract(&mut self.link, entries, column, 0);
                }
                if let Some(source) = unknown {
                    self.weights[source] = 0.0;
                }
            },
        );
    }

    /// Rotates the unknown sources so that only one reaches state `pivot`, and returns that one.
    fn merge_unknown(&mut self, shape: impl Arithmetic, pivot: usize) -> Option<usize> {
        let stride = shape.stride();
        let mut keeper = None;
        for source in 0..2 * shape.states() {
            let entry = self.columns[source * stride + pivot];
            if self.weights[source] >= 0.0 || entry == 0.0 {
                continue;
            }
            let kept = *keeper.get_or_insert(source);
            if kept == source {
                continue;
            }
            let kept_entry = self.columns[kept * stride + pivot];
            let (kept_weight, weight) = (self.weights[kept], self.weights[source]);
            let total = kept_weight * kept_entry * kept_entry + weight * entry * entry;
            let shares = (kept_weight * kept_entry / total, weight * entry / total);
            for matrix in [&mut self.columns, &mut self.link] {
                for row in 0..stride {
                    let (first, second) =
                        (matrix[kept * stride + row], matrix[source * stride + row]);
                    matrix[kept * stride + row] = flushed([shares.0 * first, shares.1 * second]);
                    matrix[source * stride + row] = flushed([kept_entry * second, -entry * first]);
                }
            }
            (self.weights[kept], self.weights[source]) = (total, kept_weight / total * weight);
        }
        keeper
    }
}
