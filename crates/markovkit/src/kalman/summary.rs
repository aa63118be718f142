//! The model in words.

use markovkit_core::kalman::{Check, Motion};
use markovkit_io::names::list;

use super::Kalman;
use super::law::Law;
use crate::Summary;
use crate::table::plural;

impl Kalman {
    /// The columns whose one-step errors fail a check.
    fn failing(&self, fails: impl Fn(&Check) -> bool) -> Option<(String, Vec<Check>)> {
        // Learnt noise has the right size, unless the data has none.
        let is_all_learnt = self.findings.learnt.len() == 2 * self.reading.columns.len();
        let is_exact =
            |check: &Check| self.law.moving().is_some() && is_all_learnt && check.size < 0.5;
        let failed = self
            .checks()
            .filter(|(_, check)| fails(check) && !is_exact(check));
        let (names, checks): (Vec<&String>, Vec<Check>) = failed.unzip();
        (!names.is_empty()).then(|| (list(&names), checks))
    }

    /// Why the model may not be trusted.
    pub(super) fn misfits(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.quality.converged == Some(false) {
            warnings.push(
                "The fit ran out of iterations; raise --max-iterations, or learn fewer entries."
                    .into(),
            );
        }
        if let Some((names, checks)) = self.failing(Check::is_misscaled) {
            warnings.push(format!(
                "The model does not fit {names}: its innovations (one-step errors) are {:.2} times the \
                 size that it expects, so its standard deviations are off. Let the noise be learnt.",
                checks[0].size
            ));
        }
        if let Some((names, checks)) = self.failing(Check::is_correlated) {
            warnings.push(format!(
                "The model does not fit {names} well: its innovations (one-step errors) are correlated \
                 ({:.2}), so its standard deviations may be too small. The data may need another motion, \
                 have a cycle, or have been smoothed before.",
                checks[0].correlation
            ));
        }
        if 10 * self.findings.outliers as u64 > self.intake.used() {
            warnings.push("More than a tenth of the rows were set aside as outliers; check the times and the ids.".into());
        }
        warnings
    }

    fn title(&self) -> String {
        let columns = self.reading.columns.join(", ");
        match &self.law {
            Law::Moving(moving) => format!(
                "Kalman filter of {columns}: {} motion",
                moving.motion.name()
            ),
            Law::Linear(_) => format!(
                "Kalman filter of {columns}: {}",
                plural(self.system.states() as u64, "state")
            ),
        }
    }

    fn meaning(&self) -> String {
        let Some(moving) = self.law.moving() else {
            return String::new();
        };
        let what = match moving.motion {
            Motion::Level => "Each column's level",
            Motion::Velocity => "Each column's velocity",
            Motion::Acceleration => "Each column's acceleration",
        };
        let error = match &moving.accuracy {
            Some(column) => format!("its row's {column}, or else about observation_sd"),
            None => "about observation_sd".into(),
        };
        let metres = if moving.globe.is_some() {
            " Latitude and longitude are followed in metres."
        } else {
            ""
        };
        format!(
            "{what} wanders by process_sd in one unit of time, and a measurement is off by {error}.{metres}"
        )
    }

    fn verdicts_in_words(&self) -> String {
        let (outliers, jumps) = (self.findings.outliers as u64, self.findings.jumps as u64);
        let mut sentences = vec![match (self.outliers, outliers) {
            (false, _) => "Outliers were not looked for.".into(),
            (true, 0) => "No row is an outlier.".into(),
            (true, _) => format!("Set aside {}.", plural(outliers, "outlier")),
        }];
        sentences
            .extend((jumps > 0).then(|| format!("Started afresh at {}.", plural(jumps, "jump"))));
        if let Some((names, _)) =
            self.failing(|check| check.is_misscaled() || check.is_correlated())
        {
            sentences.push(format!(
                "The model does not fit {names} well; see the table innovations."
            ));
        } else if self.checks().any(|(_, check)| check.count >= 20) {
            sentences.push("The one-step errors look as the model expects.".into());
        }
        sentences.join(" ")
    }

    pub(super) fn describe(&self) -> Summary {
        let mut summary = Summary::new(self.title())
            .paragraph(crate::Section::Detail, self.meaning())
            .table("Parameters", self.parameters(), 24);
        if !self.findings.selection.is_empty() {
            summary = summary.table(
                "Motions, by how well they predict the next row",
                self.selection(),
                3,
            );
        }
        match self.intake.rows {
            0 => summary,
            _ => summary
                .text(self.verdicts_in_words())
                .quality(self.quality)
                .intake(&self.intake),
        }
    }
}
