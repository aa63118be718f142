//! Filters: their step, their saved state, and their passes over sequences.

pub(super) mod filter;
pub(super) mod gate;
pub(super) mod relay;
pub(super) mod score;
pub(super) mod state;
pub(super) mod step;
pub(super) mod stepper;
