//! The native half of the `markovkit` Python package: conversions, and nothing else.

mod chain;
mod data;
mod hmm;
mod job;
mod live;
mod model;
mod parts;
mod report;
mod table;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        chain::{
            add_chain_shards, add_chains, build_chain, check_chain_states, count_chain_shard,
            describe_chain, first_chain_round, merge_chain_shards,
        },
        hmm::{first_hmm_round, learn_hmm_shard, merge_hmm_shards},
        live::{Belief, Stream, stream},
        model::Model,
        parts::{gathering, keys, merge_outlines, outline},
        report::{plot_html, summary_html, table_html, write_comparison, write_report},
        table::Table,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Says that `name` is none of the `known` ones, and suggests the nearest.
    #[pyfunction]
    fn unknown(name: &str, known: Vec<String>) -> String {
        markovkit::options::unknown(name, &known)
    }

    /// Runs the command line and returns its exit status.
    #[pyfunction]
    fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| markovkit_cli::run(arguments))
    }
}
