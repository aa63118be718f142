//! Vectors and matrices of the size of a state, in registers or in padded columns.

pub(super) mod aligned;
pub(super) mod arithmetic;
pub(super) mod decompose;
pub(super) mod large;
pub(super) mod product;
pub(super) mod shape;
pub(super) mod small;
pub(super) mod vectors;
