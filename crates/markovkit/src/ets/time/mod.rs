//! From rows with times to values at even steps, and back to future dates.

mod every;
mod grid;
mod outline;
mod periods;
mod seasons;

pub use self::every::Every;
pub(super) use self::grid::{Grid, Layout};
pub use self::outline::Outline;
pub(super) use self::periods::{CLEARLY, period};
pub(super) use crate::calendar::{Calendar, Clock};
