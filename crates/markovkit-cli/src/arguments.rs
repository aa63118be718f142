//! The verbs and their arguments. Options that Python shares are defined in `markovkit`.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use markovkit::{
    ChainOptions, Data, EtsOptions, HmmOptions, KalmanOptions, PredictOptions, Reading,
    SimulateOptions, StateOptions, TableOptions, TrajectoryOptions,
};

/// Markov models for real data: what the state is, what comes next, and how sure that is.
#[derive(Parser)]
#[command(
    name = "markovkit",
    bin_name = "markovkit",
    version,
    max_term_width = 100
)]
pub(crate) enum Command {
    /// Learn a model from data, and print its summary.
    #[command(
        subcommand,
        subcommand_value_name = "KIND",
        subcommand_help_heading = "Kinds"
    )]
    Fit(Kind),
    /// Print a model's summary, or one of its tables.
    Show {
        #[command(flatten)]
        question: Question<TableOptions>,
        /// The table to give instead of the summary.
        #[arg(long, value_name = "NAME")]
        table: Option<String>,
    },
    /// Give each row's state, from that row and earlier ones only.
    Filter {
        #[command(flatten)]
        arguments: OnData<StateOptions>,
        #[command(flatten)]
        live: Live,
    },
    /// Give each row's state, in hindsight.
    Smooth(OnData<StateOptions>),
    /// Give the single most likely path of states.
    Decode(OnData<StateOptions>),
    /// Say what follows the data given, or the data that the model was fitted to.
    #[command(mut_arg("data", |data| data.required(false)))]
    Predict(OnData<PredictOptions>),
    /// Give the log-likelihood of each sequence.
    Score(OnData<NoOptions>),
    /// Draw new sequences from a model.
    Simulate(Question<SimulateOptions>),
    /// Say which transitions differ between two chains.
    Compare {
        #[command(flatten)]
        question: Question<NoOptions>,
        /// The chain to compare it with.
        other: PathBuf,
        /// Also write a page of what changed.
        #[arg(long, value_name = "FILE.html")]
        report: Option<PathBuf>,
    },
    /// Write a page of findings, pictures and tables that opens offline.
    #[command(mut_arg("data", |data| data.required(false)))]
    Report {
        /// The model's file.
        model: PathBuf,
        /// The page to write.
        #[arg(short, long, value_name = "FILE.html")]
        output: PathBuf,
        #[command(flatten)]
        input: Input,
    },
    /// Print the JSON Schema of model files.
    Schema,
    /// Print a script that makes a shell complete this command.
    Completions {
        /// The shell.
        shell: clap_complete::Shell,
    },
}

#[derive(Subcommand)]
pub(crate) enum Kind {
    /// A Markov chain: where do visitors go next, and which pages lead to a sale?
    Chain(Box<Fit<ChainOptions>>),
    /// A hidden Markov model: which regime are we in?
    Hmm(Box<Fit<HmmOptions>>),
    /// A Kalman filter: where is the object, and how fast is it going?
    Kalman(Box<Fit<KalmanOptions>>),
    /// Least squares on powers of time: which start and acceleration fit best?
    Trajectory(Box<Fit<TrajectoryOptions>>),
    /// Exponential smoothing, Holt-Winters included: what will next year's sales be?
    Ets(Box<Fit<EtsOptions>>),
}

#[derive(Args)]
pub(crate) struct Fit<O: Args> {
    /// Save the model here, as JSON or .parquet.
    #[arg(short, long, value_name = "MODEL")]
    pub output: Option<PathBuf>,
    /// Also write a page of findings, pictures and tables.
    #[arg(long, value_name = "FILE.html")]
    pub report: Option<PathBuf>,
    #[command(flatten)]
    pub options: O,
    #[command(flatten)]
    pub input: Input,
}

/// A question to a saved model, answered by a table.
#[derive(Args)]
pub(crate) struct Question<O: Args> {
    /// The model's file.
    #[arg(id = "model_file", value_name = "MODEL")]
    pub model: PathBuf,
    /// Write the result here, as .csv, .tsv, .jsonl, .parquet or .gpx.
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub options: O,
}

#[derive(Args)]
pub(crate) struct OnData<O: Args> {
    #[command(flatten)]
    pub question: Question<O>,
    #[command(flatten)]
    pub input: Input,
}

#[derive(Args)]
#[command(next_help_heading = "Live streams")]
pub(crate) struct Live {
    /// Answer each line of CSV or JSON Lines as it arrives (hmm, kalman, ets).
    #[arg(long, conflicts_with_all = ["samples", "at", "every"])]
    pub live: bool,
    /// Keep the filters' state in this file, and resume from it.
    #[arg(long, value_name = "FILE", requires = "live")]
    pub checkpoint: Option<PathBuf>,
    /// Answer each row in hindsight, once this many more of its id have come (hmm).
    #[arg(long, value_name = "N", requires = "live")]
    pub lag: Option<usize>,
}

#[derive(Args)]
pub(crate) struct NoOptions {}

#[derive(Args)]
pub(crate) struct Input {
    /// The data files; - is standard input.
    #[arg(required = true)]
    pub data: Vec<PathBuf>,
    #[command(flatten)]
    pub reading: Reading,
}

impl Input {
    pub fn open(&self) -> Data<'static> {
        Data::files(&self.data).reading(self.reading.clone())
    }

    /// The data of a verb that can do without.
    pub fn open_if_given(&self) -> Option<Data<'static>> {
        (!self.data.is_empty()).then(|| self.open())
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn no_two_options_clash() {
        super::Command::command().debug_assert();
    }
}
