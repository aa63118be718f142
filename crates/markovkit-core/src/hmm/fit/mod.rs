//! Learning a model from data.

mod climb;
mod contest;
mod errors;
mod grouping;
mod leap;
mod learner;
mod sample;
mod search;
mod spread;
mod starts;
mod stationary;

use serde::{Deserialize, Serialize};

pub use contest::{Contest, Standing};
pub use errors::{Curvature, standard_errors};
pub use learner::{Hold, Learner};
pub use spread::Spread;

use self::climb::{Climb, Probe, Slope};
use self::sample::Sample;
use super::{Hmm, Observations, Parameters, Shape, Transitions};
use crate::Result;

/// On much more data than this many rows per state, the starts race on a sample.
const RACE_ROWS_PER_STATE: usize = 4000;
/// The share of each row of probabilities that is spread evenly before a model of some rows meets
/// all: those may have a symbol or a move that the others lack.
const UNSEEN: f64 = 1e-4;
/// The plain steps that are taken from a given model, as any other program would take them.
const PLAIN_STEPS: usize = 100;

/// The form of a model that is learnt from scratch.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Design {
    /// Number of states.
    pub states: usize,
    /// The emissions, in the order of their cells.
    pub shapes: Vec<Shape>,
    /// Whether sequences start from the stationary distribution.
    pub stationary: bool,
    /// Whether sequences start in the first state, and only ever move on to the next.
    pub left_to_right: bool,
}

impl Design {
    /// Whether only their parameters tell the states apart, given whether rows are `labelled`.
    pub fn is_anonymous(&self, labelled: bool) -> bool {
        !self.left_to_right && !labelled
    }
}

/// How long and how widely to search.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Settings {
    /// The most steps from any one start.
    pub max_iterations: usize,
    /// A step that gains less log-likelihood than this per row is the last. Zero never stops early.
    pub tolerance: f64,
    /// Number of starts, if not the usual.
    pub restarts: Option<usize>,
    /// Seeds the starts.
    pub seed: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            max_iterations: 2000,
            tolerance: 1e-10,
            restarts: None,
            seed: 0,
        }
    }
}

impl Settings {
    /// The most steps before the last one.
    fn limit(&self) -> usize {
        self.max_iterations.saturating_sub(1)
    }
}

/// A learnt model, and what learning found out.
#[derive(Debug, Clone)]
pub struct Fit {
    /// The model.
    pub model: Hmm,
    /// Its log-likelihood on the data.
    pub log_likelihood: f64,
    /// Number of parameters that were learnt.
    pub free_parameters: usize,
    /// Steps that were taken from the winning start.
    pub iterations: usize,
    /// False if the iterations ran out.
    pub converged: bool,
    /// The expected number of each listed transition.
    pub moves: Vec<f64>,
    /// The expected number of rows in each state.
    pub occupancy: Vec<f64>,
    /// The states whose variance is at the floor.
    pub floored: Vec<usize>,
    /// The state probabilities at the end of each sequence, row-major.
    pub last_beliefs: Vec<f64>,
    /// The rules that it was learnt by.
    pub learner: Learner,
}

/// Learns a model of `design`, whose cells have `spreads`. Unless labels or the design tell the
/// states apart, they are put in order of their first column's level.
///
/// `worthwhile` gives the log-likelihood below which a model of so many free parameters is of no
/// use. On large data, one that cannot reach it is returned unconverged.
pub fn fit(
    design: &Design,
    spreads: &[Spread],
    data: Observations,
    settings: &Settings,
    worthwhile: &dyn Fn(usize) -> f64,
) -> Result<Fit> {
    let learner = Learner {
        spreads: spreads.to_vec(),
        held: Vec::new(),
    };
    let slope = Slope {
        learner: &learner,
        data,
        tolerance: settings.tolerance,
    };
    let free_parameters = starts::count_free(design, &learner);
    let (mut climb, sampled) = scout(design, slope, settings)?;
    if sampled {
        starts::soften(&mut climb.parameters, UNSEEN);
        climb = Climb::new(slope, climb.parameters)?;
        climb.chase(slope, settings.limit(), worthwhile(free_parameters))?;
    }
    if design.is_anonymous(data.labels.is_some()) {
        let probe = Probe::bearing(learner.ready(in_order(climb.parameters))?);
        (climb.statistics, climb.parameters) = (probe.answer(data)?, probe.parameters);
    }
    conclude(climb, slope, settings, free_parameters)
}

/// The best climb that a search finds, and whether that saw only a sample of the data.
fn scout(design: &Design, slope: Slope, settings: &Settings) -> Result<(Climb, bool)> {
    let rows = RACE_ROWS_PER_STATE * design.states.max(4);
    let sample = Sample::of(slope.data, rows, !design.left_to_right);
    let data = sample.as_ref().map_or(slope.data, Sample::observations);
    Ok((
        search::search(design, Slope { data, ..slope }, settings)?,
        sample.is_some(),
    ))
}

/// Learns on from `model`, keeping its order of states and its zeros. Further restarts are random
/// variations of it.
pub fn refine(
    model: &Parameters,
    learner: &Learner,
    data: Observations,
    settings: &Settings,
) -> Result<Fit> {
    let slope = Slope {
        learner,
        data,
        tolerance: settings.tolerance,
    };
    let climb = if let Some(restarts @ 2..) = settings.restarts {
        search::race(
            slope,
            settings,
            0..restarts,
            f64::NEG_INFINITY,
            &|number, rng| Ok(starts::varied(model, learner, number, rng)),
        )?
    } else {
        let mut climb = Climb::new(slope, model.clone())?;
        climb.run(slope, PLAIN_STEPS, settings.limit())?;
        climb
    };
    conclude(climb, slope, settings, learner.count_free(model))
}

fn conclude(
    climb: Climb,
    slope: Slope,
    settings: &Settings,
    free_parameters: usize,
) -> Result<Fit> {
    let mut fit = Fit::after(climb, slope.learner, settings, free_parameters)?;
    let (last_beliefs, log_likelihood) = fit.model.last_beliefs(slope.data)?;
    fit.settle(log_likelihood, slope.data.sequences.rows().len(), settings);
    Ok(Fit {
        last_beliefs,
        ..fit
    })
}

impl Fit {
    /// Takes the last step of `climb`, after which a forward pass is enough to [settle](Self::settle) it.
    fn after(
        climb: Climb,
        learner: &Learner,
        settings: &Settings,
        free_parameters: usize,
    ) -> Result<Self> {
        let (occupancy, log_likelihood) = (climb.occupancy(), climb.height());
        let (parameters, floored) = match settings.max_iterations {
            0 => (climb.parameters, climb.floored),
            _ => learner.improve(&climb.parameters, &climb.statistics)?,
        };
        Ok(Self {
            model: Hmm::prepare(parameters)?,
            log_likelihood,
            free_parameters,
            iterations: settings.max_iterations.min(climb.steps + 1),
            converged: climb.converged,
            moves: climb.statistics.moves,
            occupancy,
            floored,
            last_beliefs: Vec::new(),
            learner: learner.clone(),
        })
    }

    /// How it has done.
    pub fn standing(&self) -> Standing {
        Standing {
            states: self.model.states(),
            free_parameters: self.free_parameters,
            log_likelihood: self.log_likelihood,
            converged: self.converged,
        }
    }

    /// Replaces the log-likelihood from before the last step by the model's own, on all `rows`.
    pub fn settle(&mut self, log_likelihood: f64, rows: usize, settings: &Settings) {
        let gain = log_likelihood - std::mem::replace(&mut self.log_likelihood, log_likelihood);
        self.converged |= self.iterations > 0 && is_level(gain, rows, settings.tolerance);
    }
}

/// Whether a step that gains so much log-likelihood is the last. A tolerance of zero is never met.
fn is_level(gain: f64, rows: usize, tolerance: f64) -> bool {
    gain.abs() < tolerance * rows as f64
}

fn in_order(mut parameters: Parameters) -> Parameters {
    let states = parameters.start.len();
    let level = |state| {
        parameters
            .emissions
            .iter()
            .flat_map(|emission| emission.family().level(state))
            .collect()
    };
    let levels: Vec<Vec<f64>> = (0..states).map(level).collect();
    let mut order: Vec<_> = (0..states).collect();
    order.sort_by(|a, b| {
        levels[*a]
            .partial_cmp(&levels[*b])
            .unwrap_or(std::cmp::Ordering::Equal)
    });
    let moves = parameters.transitions.dense();
    let row = |from: &usize| order.iter().map(|to| moves[from * states + to]).collect();
    parameters.transitions = Transitions::from_dense(&order.iter().map(row).collect::<Vec<_>>());
    parameters.start = order.iter().map(|state| parameters.start[*state]).collect();
    parameters.copy_emissions(&order);
    parameters
}
