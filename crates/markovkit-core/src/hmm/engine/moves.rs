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
    reach: Reach,
}

/// Where the states at the other ends lie.
#[derive(Debug, Clone, Copy)]
enum Reach {
    Scattered,
    /// Side by side, from this one on.
    Run(u32),
    /// The last of one vector and three of another. A load across two that were just stored would
    /// wait for both to reach the cache.
    Before(u32, u32),
    /// Three of one vector and the first of another.
    After(u32, u32),
}

impl Moves {
    const NONE: Self = Self {
        factors: [1.0; 4],
        exponents: [f64::NEG_INFINITY; 4],
        entries: [None; 4],
        others: [0; 4],
        reach: Reach::Scattered,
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
            .for_each(|moves| moves.reach = moves.find_reach(quads as u32));
        all
    }

    fn find_reach(&self, quads: u32) -> Reach {
        let lanes = (0..4).filter(|lane| self.entries[*lane].is_some());
        let mut firsts = lanes.map(|lane| i64::from(self.others[lane]) - lane as i64);
        let Some(first) = firsts
            .next()
            .filter(|first| firsts.all(|other| other == *first))
        else {
            return Reach::Scattered;
        };
        // Lanes beyond either end of the row have no move, and may hold any state's numbers.
        let quad =
            |offset: i64| (first.div_euclid(4) + offset).clamp(0, i64::from(quads) - 1) as u32;
        match first.rem_euclid(4) {
            3 => Reach::Before(quad(0), quad(1)),
            1 => Reach::After(quad(0), quad(1)),
            _ if (0..=4 * i64::from(quads) - 4).contains(&first) => Reach::Run(first as u32),
            _ => Reach::Scattered,
        }
    }

    /// The numbers that two rows hold for the states at the other ends.
    #[inline(always)]
    pub fn gather<S: Simd>(
        &self,
        simd: S,
        first: &[Quad],
        second: &[Quad],
    ) -> (f64x4<S>, f64x4<S>) {
        let second = &second[..first.len()];
        (self.pick(simd, first), self.pick(simd, second))
    }

    #[inline(always)]
    fn pick<S: Simd>(&self, simd: S, row: &[Quad]) -> f64x4<S> {
        match self.reach {
            Reach::Run(first) => {
                f64x4::from_slice(simd, &row.as_flattened()[first as usize..][..4])
            }
            Reach::Before(low, high) => {
                load(simd, &row[low as usize]).slide::<3>(load(simd, &row[high as usize]))
            }
            Reach::After(low, high) => {
                load(simd, &row[low as usize]).slide::<1>(load(simd, &row[high as usize]))
            }
            Reach::Scattered => {
                let mut lanes = [0.0; 4];
                for (lane, other) in lanes.iter_mut().zip(self.others) {
                    *lane = row.as_flattened()[other as usize];
                }
                load(simd, &lanes)
            }
        }
    }
}
