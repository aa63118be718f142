//! Learning a model from data.

mod climb;
mod errors;
mod grouping;
mod learner;
mod sample;
mod search;
mod spread;
mod starts;
mod stationary;

pub use errors::standard_errors;
pub use learner::{Hold, Learner};
pub use spread::Spread;

use self::climb::{Climb, Slope};
use self::sample::Sample;
use super::{Hmm, Observations, Parameters, Shape, Transitions};
use crate::Result;

/// On much more data than this many rows per state, the starts race on a sample.
const RACE_ROWS_PER_STATE: usize = 4000;
/// The plain steps that are taken from a given model, as any other program would take them.
const PLAIN_STEPS: usize = 100;

/// The form of a model that is learnt from scratch.
#[derive(Debug, Clone)]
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

/// How long and how widely to search.
#[derive(Debug, Clone)]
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
    let sample = Sample::of(
        data,
        RACE_ROWS_PER_STATE * design.states.max(4),
        !design.left_to_right,
    );
    let track = Slope {
        data: sample.as_ref().map_or(data, Sample::observations),
        ..slope
    };
    let free_parameters = starts::count_free(design, &learner);
    let mut climb = search::search(design, track, settings)?;
    if sample.is_some() {
        // The sample may lack a symbol or a move that the whole has.
        let mut parameters = climb.model.parameters().clone();
        starts::soften(&mut parameters, 1e-4);
        climb = Climb::new(slope, parameters)?;
        climb.chase(
            slope,
            settings.max_iterations.saturating_sub(1),
            worthwhile(free_parameters),
        )?;
    }
    if !design.left_to_right && data.labels.is_none() {
        climb.model = learner.adopt(in_order(climb.model.parameters().clone()))?;
        climb.statistics = climb.model.accumulate(data)?;
    }
    conclude(climb, slope, settings, free_parameters)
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
    let limit = settings.max_iterations.saturating_sub(1);
    let climb = if let Some(restarts @ 2..) = settings.restarts {
        search::race(
            slope,
            settings,
            0..restarts,
            f64::NEG_INFINITY,
            &|number, rng| {
                let mut parameters = model.clone();
                if number > 0 {
                    starts::shake(&mut parameters, learner, |_| 1.0, false, rng);
                }
                Ok(parameters)
            },
        )?
    } else {
        let mut climb = Climb::new(slope, model.clone())?;
        climb.walk(slope, limit.min(PLAIN_STEPS))?;
        climb.run(slope, limit)?;
        climb
    };
    conclude(climb, slope, settings, learner.count_free(model))
}

/// Takes the last step, after which a forward pass is enough.
fn conclude(
    climb: Climb,
    slope: Slope,
    settings: &Settings,
    free_parameters: usize,
) -> Result<Fit> {
    let occupancy = climb.statistics.occupancy(&climb.model);
    let (model, floored) = match settings.max_iterations {
        0 => (climb.model, climb.floored),
        _ => slope.learner.solve(&climb.model, &climb.statistics)?,
    };
    let (last_beliefs, log_likelihood) = model.last_beliefs(slope.data)?;
    let level = settings.max_iterations > 0
        && climb
            .statistics
            .is_level_with(log_likelihood, slope.tolerance);
    Ok(Fit {
        model,
        log_likelihood,
        free_parameters,
        iterations: settings.max_iterations.min(climb.steps + 1),
        converged: climb.converged || level,
        moves: climb.statistics.moves,
        occupancy,
        floored,
        last_beliefs,
        learner: slope.learner.clone(),
    })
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
