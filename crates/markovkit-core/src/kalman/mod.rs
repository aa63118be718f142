//! Linear Gaussian models: the state is a vector, seen through noise.
