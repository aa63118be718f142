//! Least squares on powers of time.
