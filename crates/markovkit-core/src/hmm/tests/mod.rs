//! Holds the tuned kernels to plain references.

mod inference;
mod learning;
mod models;
mod reference;
