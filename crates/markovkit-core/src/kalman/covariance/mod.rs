//! The half of a step that does not depend on the measured values: covariances and gains.

pub(super) mod factor;
pub(super) mod gains;
pub(super) mod plain;
pub(super) mod sources;
