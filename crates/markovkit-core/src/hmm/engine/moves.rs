//! The transitions, laid out for [wide](super::wide) arithmetic.

use fearless_simd::{f64x4, prelude::*};

use crate::hmm::Transitions;
use crate::hmm::lanes::{Quad, load};

/// One move of each of four neighbouring states. Where a state has no more, the exponent is minus
/// infinity.
#[derive(Debug, Clone)]
pub(super) struct Moves {
    pub factors: Quad,
    pub exponents: Quad,
    /// Their places among the listed transitions.
    pub entries: [Option<u32>; 4],
    /// The states at their other ends.
    others: [u32; 4],
    /// The first of those, if they are neighbours too.
    run: Option<u32>,
}

impl Moves {
    const NONE: Self = Self {
        factors: [1.0; 4],
        exponents: [f64::NEG_INFINITY; 4],
        entries: [None; 4],
        others: [0; 4],
        run: None,
    };

    /// For each vector of states, the moves into them, or those out of them if `outgoing`.
    pub fn of(transitions: &Transitions, outgoing: bool) -> Vec<Vec<Self>> {
        let (states, quads) = (transitions.states(), transitions.states().div_ceil(4));
        let mut listed: Vec<_> = transitions.entries().enumerate().collect();
        // Moves of one length come to lie side by side, which in a band makes runs of them.
        listed.sort_by_key(|(_, (from, to, _))| (to + states - from) % states);
        let (mut all, mut counts) = (vec![Vec::new(); quads], vec![0; states]);
        for (entry, (from, to, probability)) in listed {
            let (own, other) = if outgoing { (from, to) } else { (to, from) };
            let (quad, lane) = (&mut all[own / 4], own % 4);
            quad.resize(quad.len().max(counts[own] + 1), Self::NONE);
            let (moves, exponent) = (&mut quad[counts[own]], probability.log2().floor());
            moves.factors[lane] = probability / exponent.exp2();
            moves.exponents[lane] = exponent;
            (moves.entries[lane], moves.others[lane]) = (Some(entry as u32), other as u32);
            counts[own] += 1;
        }
        all.iter_mut()
            .flatten()
            .for_each(|moves| moves.run = moves.find_run(4 * quads));
        all
    }

    fn find_run(&self, width: usize) -> Option<u32> {
        let lanes = (0..4).filter(|lane| self.entries[*lane].is_some());
        let mut firsts = lanes.map(|lane| self.others[lane].checked_sub(lane as u32));
        let first = firsts.next()??;
        (first as usize + 4 <= width && firsts.all(|other| other == Some(first))).then_some(first)
    }

    /// The numbers that two rows hold for the states at the other ends.
    #[inline(always)]
    pub fn gather<S: Simd>(
        &self,
        simd: S,
        first: &[Quad],
        second: &[Quad],
    ) -> (f64x4<S>, f64x4<S>) {
        let (first, second) = (first.as_flattened(), second[..first.len()].as_flattened());
        if let Some(run) = self.run {
            let run = run as usize..run as usize + 4;
            return (
                f64x4::from_slice(simd, &first[run.clone()]),
                f64x4::from_slice(simd, &second[run]),
            );
        }
        let (mut these, mut those) = ([0.0; 4], [0.0; 4]);
        for (lane, other) in self.others.into_iter().enumerate() {
            (these[lane], those[lane]) = (first[other as usize], second[other as usize]);
        }
        (load(simd, &these), load(simd, &those))
    }
}
