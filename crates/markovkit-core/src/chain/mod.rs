//! Markov chains: the state is a label, and it is seen.
