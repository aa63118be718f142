//! A chain in a page of text.

use markovkit_core::chain::Class;
use markovkit_io::names::list;

use super::Chain;
use super::tables::{self, goals, largest, moves, states};
use crate::table::{grouped, number, plural};
use crate::{Result, Section, Summary, Table, Verbs};

/// The most states whose matrices fit across a page.
const MATRIX_STATES: usize = 9;
/// The rows shown of a longer table.
const ROWS: usize = 20;
/// With more moves, a summary leaves the long run and attribution to the tables.
const SOLVED_MOVES: usize = 100_000;
/// Above order 1 it does so with more histories, as each state may take a solve of its own.
const ATTRIBUTED_HISTORIES: usize = 300;
/// The states among which it looks for two spellings of one page.
const COMPARED_NAMES: usize = 20_000;

const STRAYS: &str = "The stationary distribution is left to the table states, as a few pages that \
                      only ever led to each other would take it.";

/// Such as "1,200 moves", also for a count that weights have made fractional.
fn amount(count: f64, noun: &str) -> String {
    match count as u64 as f64 == count {
        true => plural(count as u64, noun),
        false => format!("{} {noun}s", number(count)),
    }
}

/// A share as a percentage of three digits, or more where those would round it up to 100%.
fn percent(share: f64) -> String {
    let is_inside = share > 0.0 && share < 1.0;
    let decimals = |part: f64, digits: f64| digits - 3.0 - part.log10().floor();
    let decimals = decimals(share, 3.0)
        .max(decimals(1.0 - share, 1.0))
        .clamp(1.0, 12.0);
    format!(
        "{:.*}%",
        if is_inside { decimals as usize } else { 0 },
        share * 100.0
    )
}

pub(super) fn of(chain: &Chain) -> Result<Summary> {
    let counts = chain.counts();
    let title = format!(
        "Markov chain of order {} with {}",
        chain.order(),
        plural(chain.states.len() as u64, "state")
    );
    let mut summary = Summary::new(title).text(scope(chain));
    if counts.states().max(counts.histories()) <= MATRIX_STATES {
        if !chain.core.rules.rates_only {
            summary = summary.table("Transition counts", moves::square(chain, false)?, ROWS);
        }
        summary = summary.table(
            "Transition probabilities",
            moves::square(chain, true)?,
            ROWS,
        );
    } else {
        summary = summary.table(
            "Most common transitions",
            moves::transitions(chain, Some(ROWS / 2)),
            ROWS,
        );
    }
    if counts.histories() <= ROWS && counts.moves().stored() > 0 {
        summary = summary.table("Most likely next state", moves::next(chain), ROWS);
    }
    let is_small = chain.core.counts.moves().stored().max(counts.histories()) <= SOLVED_MOVES;
    let (has_long_run, remark) = match is_small.then(|| chain.core.classes()).transpose()? {
        None => (
            false,
            "The table states adds the stationary distribution.".into(),
        ),
        Some(classes) if are_strays(chain, &classes) => (false, STRAYS.into()),
        Some(classes) => (true, long_run(chain, &classes)),
    };
    let heading = if chain.states.len() <= ROWS {
        "States"
    } else {
        "Most visited states"
    };
    summary = summary
        .table(heading, leading_states(chain, has_long_run)?, ROWS)
        .paragraph(Section::Detail, remark);
    let is_quick = counts.histories() <= ATTRIBUTED_HISTORIES || (is_small && chain.order() == 1);
    if chain.core.has_goal() && is_quick {
        let credit = goals::attribution(chain, None, false)?;
        let notes = credit.notes().join(" ");
        summary = summary
            .table("Attribution", credit, ROWS)
            .paragraph(Section::Detail, notes);
    } else if chain.core.has_goal() {
        summary = summary.text("The table attribution says which states earn the conversions.");
    }
    if !chain.selection.is_empty() {
        summary = summary.table("Orders tried", moves::selection(chain)?, ROWS);
    }
    summary = summary
        .paragraph(
            Section::Detail,
            format!("Tables: {}.", tables::names(chain).join(", ")),
        )
        .quality(chain.quality());
    Ok(match chain.intake.rows {
        0 => summary,
        _ => summary
            .paragraph(Section::Reading, reading(chain))
            .intake(&chain.intake),
    })
}

/// The table `states`, or its most visited rows, with the columns that are quick to find.
fn leading_states(chain: &Chain, has_long_run: bool) -> Result<Table> {
    let ends = chain.sequences() > 0.0 && !chain.core.rules.cut;
    let table = if has_long_run {
        states::states(chain)?
    } else if chain.core.has_goal() && chain.order() == 1 && ends {
        // Where sequences end, this takes few sweeps at any size.
        states::traffic(chain).beside(states::prospects(chain.core.conversion()?))
    } else {
        states::traffic(chain)
    };
    Ok(match chain.states.len() <= ROWS {
        true => table,
        false => table.take(&largest(&states::visits(chain), ROWS / 2)),
    })
}

/// Whether the long run belongs to a few pages of a sparse log that only ever led to each other.
fn are_strays(chain: &Chain, classes: &[Class]) -> bool {
    let (visits, rules) = (states::visits(chain), &chain.core.rules);
    let traps = classes
        .iter()
        .filter(|class| class.closed && class.period > 0);
    let trapped: f64 = traps
        .flat_map(|class| &class.states)
        .map(|&state| visits[state as usize])
        .sum();
    let is_log = chain.states.len() > ROWS && chain.sequences() > 0.0 && !rules.cut;
    is_log
        && rules.absorbing.is_empty()
        && trapped > 0.0
        && trapped < 0.2 * visits.iter().sum::<f64>()
}

/// How much was counted, and how much of it converted.
fn scope(chain: &Chain) -> String {
    if chain.core.rules.rates_only {
        return String::new();
    }
    let (sequences, has_sessions) = (
        chain.sequences(),
        chain.recipe.session_gap.is_some() || chain.visitors.is_some(),
    );
    let mut text = format!("Counted {}", amount(chain.moves(), "move"));
    if sequences > 0.0 {
        text += &format!(
            " in {}",
            amount(sequences, if has_sessions { "session" } else { "sequence" })
        );
    }
    if let Some(ids) = chain.visitors {
        let names_sessions = chain
            .reading
            .id
            .iter()
            .any(|id| id.to_lowercase().contains("session"));
        text += &format!(
            " of {}",
            plural(ids, if names_sessions { "id" } else { "visitor" })
        );
    }
    text += ".";
    if chain.core.has_goal() && sequences > 0.0 {
        let total = chain.core.conversions();
        let (low, high) = markovkit_core::stats::wilson_interval(total.conversions, sequences);
        let [rate, low, high] = [total.conversions / sequences, low, high].map(percent);
        text += &format!(
            " {}: a conversion rate of {rate} (95% interval {low} to {high})",
            amount(total.conversions, "conversion")
        );
        if chain.recipe.value.is_some() {
            text += &format!(", worth {}", number(total.value));
        }
        text += ".";
    }
    text
}

/// What the classes mean for the long run, if anything.
fn long_run(chain: &Chain, classes: &[Class]) -> String {
    const LISTED: usize = 4;
    let closed = Vec::from_iter(
        classes
            .iter()
            .filter(|class| class.closed && class.period > 0),
    );
    let describe = |class: &&Class| match class.period {
        1 => format!("{{{}}}", states::class_name(chain, class)),
        period => format!(
            "{{{}}} with period {period}",
            states::class_name(chain, class)
        ),
    };
    let mut sentences = Vec::new();
    if closed
        .iter()
        .any(|class| class.period > 1 || class.states.len() < chain.states.len())
    {
        let listed = Vec::from_iter(closed.iter().take(LISTED).map(describe)).join("; ");
        let more = if closed.len() > LISTED {
            format!("; {} in all", grouped(closed.len() as u64))
        } else {
            String::new()
        };
        sentences.push(format!("Closed classes: {listed}{more}. The stationary distribution is the long-run average from the entry distribution, if no sequence ever ended."));
    }
    let dead_ends = classes
        .iter()
        .filter(|class| class.closed && class.period == 0)
        .map(|class| class.states[0]);
    let dead_ends =
        Vec::from_iter(dead_ends.filter(|state| !chain.core.rules.goals.contains(state)));
    if !dead_ends.is_empty() {
        let which = match dead_ends.len() {
            ..=LISTED => list(&Vec::from_iter(chain.names(&dead_ends))),
            many => plural(many as u64, "state"),
        };
        sentences.push(format!("No move left {which}; in the long run a sequence starts again there, unless --absorbing names the state."));
    }
    sentences.join(" ")
}

/// How rows became sequences.
fn reading(chain: &Chain) -> String {
    let recipe = &chain.recipe;
    let gap = recipe
        .session_gap
        .as_ref()
        .filter(|gap| gap.amount().is_finite());
    let sentences = [
        Some(format!("Layout: {}.", recipe.layout)),
        gap.map(|gap| format!("A pause longer than {gap} ends a session.")),
        (!chain.core.rules.goals.is_empty())
            .then(|| format!("A sequence ends at {}.", list(&recipe.goal))),
        (!recipe.segment.is_empty()).then(|| format!("Kept only {}.", recipe.segment.join(", "))),
        recipe.drop_queries.then(|| "Dropped queries.".into()),
        (!recipe.group.is_empty()).then(|| format!("Grouped {}.", list(&recipe.group))),
        recipe
            .other
            .as_ref()
            .map(|other| format!("Folded rare states into {other}.")),
        chain.smoothing.as_ref().map(|smoothing| {
            format!(
                "Added {} to every count for the probabilities.",
                smoothing.count
            )
        }),
        look_alikes(chain),
    ];
    Vec::from_iter(sentences.into_iter().flatten()).join(" ")
}

/// Points out states that may well be one page, which are kept apart as they were typed.
fn look_alikes(chain: &Chain) -> Option<String> {
    let mut plain = foldhash::HashMap::default();
    chain.states().take(COMPARED_NAMES).find_map(|name| {
        let (page, _) = name.split_once('?').unwrap_or((name, ""));
        let earlier = plain.insert(page.trim_end_matches(['/', '.', ' ']).to_lowercase(), name)?;
        let remedy = match earlier.contains('?') || name.contains('?') {
            true => "--drop-queries",
            false => "--group",
        };
        let pair = list(&[earlier, name]);
        Some(format!(
            "States such as {pair} are kept apart; {remedy} can join them."
        ))
    })
}
