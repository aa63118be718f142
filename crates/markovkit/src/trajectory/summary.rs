//! The model in words.

use markovkit_core::trajectory::Estimate;

use super::{Owned, Trajectory};
use crate::table::{number, plural};
use crate::{Result, Summary};

/// The curves that a summary tells of.
const SHOWN: usize = 6;

/// A value to the precision that its standard error deserves.
fn rounded(Estimate { value, std_error }: Estimate) -> String {
    let decimals = 1.0 - std_error.log10().floor();
    match std_error > 1e-9 * value.abs() && (0.0..=9.0).contains(&decimals) {
        true => format!("{value:.0$} ± {std_error:.0$}", decimals as usize),
        false if std_error > 1e-9 * value.abs() => {
            format!("{} ± {}", number(value), number(std_error))
        }
        false => number(value),
    }
}

impl Trajectory {
    /// Such as "y starts at 1.0 with velocity 0.2, and has a constant acceleration of -9.8".
    fn in_words(&self, owned: Owned<'_>) -> String {
        let [first, last] = [owned.object.first, owned.object.last]
            .map(|time| move |order| rounded(self.quantity(owned, time, order)));
        let is_constant = |order: u8| {
            self.powers
                .values()
                .iter()
                .all(|&power| (0..=order).any(|whole| power == f64::from(whole)))
        };
        let motion = if is_constant(0) {
            format!("stays at {}", first(0))
        } else if is_constant(1) {
            format!(
                "goes from position {} to {} at a constant velocity of {}",
                first(0),
                last(0),
                first(1)
            )
        } else {
            let acceleration = match is_constant(2) {
                true => format!("a constant acceleration of {}", first(2)),
                false => format!("an acceleration that goes from {} to {}", first(2), last(2)),
            };
            format!(
                "starts at position {} with velocity {}, and ends at {} with velocity {}, under {acceleration}",
                first(0),
                first(1),
                last(0),
                last(1)
            )
        };
        let owner = if self.ids.is_empty() {
            String::new()
        } else {
            format!(" of {}", self.ids.describe(owned.sequence))
        };
        let scatter = match owned.curve.residual_sd() {
            sd if sd.is_nan() => String::new(),
            sd => format!(" Measurements scatter by {}.", number(sd)),
        };
        format!(
            "{}{owner} {motion}.{scatter}",
            self.reading.columns[owned.column]
        )
    }

    pub(super) fn describe(&self) -> Result<Summary> {
        let powers: Vec<String> = self
            .powers
            .values()
            .iter()
            .map(|power| format!("t^{power}"))
            .collect();
        let mut title = format!(
            "Trajectory of {} in {}",
            self.reading.columns.join(", "),
            powers.join(", ")
        );
        if self.objects.len() > 1 {
            title += &format!(", for {}", plural(self.objects.len() as u64, "object"));
        }
        let tell = |summary: Summary, owned| summary.text(self.in_words(owned));
        let summary = self.curves().take(SHOWN).fold(Summary::new(title), tell);
        let heading = match self.curves().count() {
            count if count > SHOWN => format!(
                "Parameters of the first {SHOWN} of {}",
                plural(count as u64, "curve")
            ),
            _ => "Parameters".into(),
        };
        let seconds = if self.timeline().unit() == "s" {
            "Time is in seconds. "
        } else {
            ""
        };
        let summary = summary
            .table(&heading, self.parameters(SHOWN)?, usize::MAX)
            .text(format!("{seconds}{}", self.warnings.join(" ")).trim())
            .quality(self.quality);
        Ok(match self.intake.rows {
            0 => summary,
            _ => summary.intake(&self.intake),
        })
    }
}
