//! Exponential smoothing: the state is a level, a trend and a season.
