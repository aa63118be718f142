//! Hidden Markov models: the state is a label, seen through noise.
