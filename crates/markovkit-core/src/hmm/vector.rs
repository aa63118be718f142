//! Vectors of four states or of eight, for the loops that are bound by arithmetic alone.
//!
//! Every lane gets the same operations at either width, so the results have the same bits.

use fearless_simd::prelude::*;

use super::lanes::Quad;

/// The states in a vector for a model of so many `states`: eight with AVX-512, if four are too few.
#[inline]
pub(super) fn width(states: usize) -> usize {
    #[cfg(target_arch = "x86_64")]
    if states > 4 && crate::simd::level().as_avx512().is_some() {
        return 8;
    }
    4
}

/// Calls a `#[simd]` function with the best instruction set and a [`Vector`] of zeros of the
/// [`width`] for `states`, as in `widest!(states, kernel(a, b))`.
macro_rules! widest {
    ($states:expr, $name:ident$(::<$($constant:tt),*>)?($($argument:expr),* $(,)?)) => {
        crate::hmm::vector::widest!(@ $states, ($name$(::<_, _, $($constant),*>)?), $($argument),*)
    };
    (@ $states:expr, $kernel:expr, $($argument:expr),*) => {{
        use fearless_simd::prelude::*;
        match crate::hmm::vector::width($states) {
            #[cfg(target_arch = "x86_64")]
            8 => {
                let simd = crate::simd::level().as_avx512().expect("the width is that of AVX-512");
                $kernel(simd, fearless_simd::f64x8::splat(simd, 0.0), $($argument),*)
            }
            _ => crate::simd::vectorised!(simd => $kernel(simd, fearless_simd::f64x4::splat(simd, 0.0), $($argument),*)),
        }
    }};
}
pub(super) use widest;

/// Room for one vector of either width.
#[derive(Debug, Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct Slot(pub [f64; 8]);

impl Slot {
    /// Each `value` of the vector that begins at state `first`. Padding repeats the last of the
    /// `states`, so that its arithmetic stays finite.
    pub fn of(first: usize, states: usize, value: impl Fn(usize) -> f64) -> Self {
        let mut lanes = [0.0; 8];
        let (own, padding) = lanes.split_at_mut(width(states).min(states - first));
        (own.iter_mut().zip(first..)).for_each(|(lane, state)| *lane = value(state));
        padding.fill(own[own.len() - 1]);
        Self(lanes)
    }

    /// Zero for each state of the vector that begins at state `first`, and minus infinity beyond.
    pub fn padding(first: usize, states: usize) -> Self {
        Self(std::array::from_fn(|lane| {
            if first + lane < states {
                0.0
            } else {
                f64::NEG_INFINITY
            }
        }))
    }
}

/// The numbers of four neighbouring states, or of eight.
pub(super) trait Vector<S: Simd>: SimdFloat<S, Element = f64> {
    const QUADS: usize = Self::LEN / 4;

    #[inline(always)]
    fn get(simd: S, slot: &Slot) -> Self {
        Self::from_slice(simd, &slot.0[..Self::LEN])
    }

    #[inline(always)]
    fn put(self, slot: &mut Slot) {
        self.store_slice(&mut slot.0[..Self::LEN]);
    }

    /// Loads the first of `quads`, twice over if it has room for two and there is but one.
    #[inline(always)]
    fn read(simd: S, quads: &[Quad]) -> Self {
        match quads.get(..Self::QUADS) {
            Some(quads) => Self::from_slice(simd, quads.as_flattened()),
            None => Self::from_slice(simd, &[quads[0]; 2].as_flattened()[..Self::LEN]),
        }
    }

    /// Stores as much of it as `quads` has room for.
    #[inline(always)]
    fn write(self, quads: &mut [Quad]) {
        match quads.get_mut(..Self::QUADS) {
            Some(quads) => self.store_slice(quads.as_flattened_mut()),
            None => quads[0].copy_from_slice(&self.as_slice()[..4]),
        }
    }
}

impl<S: Simd, V: SimdFloat<S, Element = f64>> Vector<S> for V {}
