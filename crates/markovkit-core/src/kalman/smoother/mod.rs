//! The backward pass, and the replay of the filter that it goes back through.

pub(super) mod backward;
pub(super) mod later;
pub(super) mod replay;
pub(super) mod smooth;
