//! A motion or any matrices, made ready to run as a system of independent parts.

pub(super) mod matrices;
pub(super) mod matrix;
pub(super) mod motion;
pub(super) mod system;
