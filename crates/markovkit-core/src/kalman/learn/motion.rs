//! Chooses a motion and learns its noise, with gross errors set aside.

use super::MOST_ROUNDS;
use super::kept::Kept;
use super::noise::{Group, Noise, Profile};
use super::screen::{cut_after, held_rows, screen};
use crate::kalman::{Evidence, Motion, System, Tracks, Verdict};
use crate::stats::positive_quantile;
use crate::{Error, Result, parallel};

/// The gain in log-likelihood for which a motion is preferred to a simpler one.
const WORTH_A_STATE: f64 = 1.0;

/// A motion that was tried.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Candidate {
    /// The motion.
    pub motion: Motion,
    /// Its one-step predictions of the measurements that every candidate can predict.
    pub evidence: Evidence,
}

/// A learnt motion.
#[derive(Debug, Clone, PartialEq)]
pub struct MotionFit {
    /// The one that predicts best.
    pub motion: Motion,
    /// Each group's noise.
    pub noises: Vec<Noise>,
    /// What became of each row.
    pub verdicts: Vec<Verdict>,
    /// The motions that it was chosen from, if there was a choice.
    pub candidates: Vec<Candidate>,
}

/// Learns the best of `motions`, which go from simple to rich, and the noise of `groups`, which
/// hold every measurement once. If `outliers`, gross errors and jumps are found and left out.
pub fn fit_motion(
    tracks: &Tracks<'_>,
    motions: &[Motion],
    groups: &[Group],
    outliers: bool,
) -> Result<MotionFit> {
    let gaps = tracks
        .times
        .unwrap_or_default()
        .array_windows()
        .map(|&[earlier, later]| tracks.tick * (later - earlier));
    let learner = Learner {
        tracks,
        motions,
        groups,
        held: if outliers {
            held_rows(tracks)
        } else {
            Vec::new()
        },
        usual_gap: positive_quantile(gaps, 0.5).unwrap_or(1.0),
    };
    let span = |ends: &[usize]| {
        tracks
            .times
            .map_or(&[][..], |times| &times[ends[0]..ends[1]])
    };
    let mut steps = tracks
        .sequences
        .bounds()
        .windows(2)
        .flat_map(|ends| span(ends).windows(2));
    let is_timeless = steps.clone().next().is_some() && steps.all(|pair| pair[0] == pair[1]);
    if is_timeless && groups.iter().any(|group| group.process_sd.is_none()) {
        let message = "too few distinct times: the rows of a sequence all have the same one, so no \
                       motion can be learnt. If they are simply in order, use --time none";
        return Err(Error::Data(message.into()));
    }
    let all_kept = || vec![Verdict::Kept; tracks.sequences.rows().len()];
    let plain = || learner.round(all_kept(), None, false);
    if !outliers {
        return learner.finish(plain()?);
    }
    let screened = screen(tracks)?;
    let is_rough = screened.contains(&Verdict::Outlier);
    let mut round = match learner.round(screened, None, is_rough) {
        Err(Error::Data(_)) => plain(),
        screened => screened,
    }?;
    for _ in 0..MOST_ROUNDS {
        let verdicts = learner.system(round.motion, &round.noises).judge(tracks)?;
        if verdicts == round.verdicts && !round.is_rough {
            break;
        }
        round = match learner.round(verdicts, Some(&round), false) {
            // So little is left that the verdicts cannot be trusted.
            Err(Error::Data(_)) => return learner.finish(plain()?),
            next => next?,
        };
    }
    learner.finish(round)
}

struct Learner<'a> {
    tracks: &'a Tracks<'a>,
    motions: &'a [Motion],
    groups: &'a [Group],
    /// Rows that are followed, but not learnt from.
    held: Vec<usize>,
    usual_gap: f64,
}

/// What is learnt under one set of verdicts.
struct Round {
    verdicts: Vec<Verdict>,
    kept: Kept,
    /// Whether `kept` is only a sample, which is enough to judge rows by.
    is_rough: bool,
    motion: Motion,
    ratios: Vec<f64>,
    noises: Vec<Noise>,
    candidates: Vec<Candidate>,
}

impl Learner<'_> {
    fn system(&self, motion: Motion, noises: &[Noise]) -> System {
        let groups = self.groups.iter().zip(noises);
        let axes = groups.flat_map(|(group, noise)| {
            group.axes(noise.process_sd.estimate, noise.observation_sd.estimate)
        });
        System::from_some_axes(motion, axes)
    }

    /// Applies `task` to each group's profile, on all cores if there are rows enough to pay.
    fn each_group<R: Send>(
        &self,
        motion: Motion,
        kept: &Kept,
        task: impl Fn(usize, Profile<'_>) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let task = |(index, group)| task(index, Profile::new(motion, group, kept, self.usual_gap));
        match kept.tracks().sequences.rows().len() < 200 {
            true => self.groups.iter().enumerate().map(task).collect(),
            false => parallel::map(self.groups.iter().enumerate(), task),
        }
    }

    /// Each group's best ratio and noise.
    fn learn(
        &self,
        motion: Motion,
        kept: &Kept,
        guesses: Option<&[f64]>,
    ) -> Result<(Vec<f64>, Vec<Noise>)> {
        let learnt = self.each_group(motion, kept, |index, profile| {
            let ratio = profile.best_ratio(guesses.map(|guesses| guesses[index]))?;
            Ok((ratio, profile.noise(ratio, false)?))
        })?;
        Ok(learnt.into_iter().unzip())
    }

    /// The motions that there are enough measurements for.
    fn supported(&self, kept: &Kept) -> Result<Vec<Motion>> {
        let mut supported = Vec::new();
        for &motion in self.motions {
            let spare = self.each_group(motion, kept, |_, profile| profile.spare_measurements())?;
            if spare.iter().all(|&spare| spare >= 0) {
                supported.push(motion);
            }
        }
        if supported.is_empty() {
            let (name, needed) = (self.motions[0].name(), self.motions[0].states() + 2);
            return Err(Error::Data(format!(
                "too few rows to learn the noise of the {name} motion: each column needs \
                 measurements at {needed} distinct times. Give process_sd and observation_sd instead"
            )));
        }
        Ok(supported)
    }

    fn round(&self, verdicts: Vec<Verdict>, last: Option<&Round>, is_rough: bool) -> Result<Round> {
        let mut used = verdicts.clone();
        self.held
            .iter()
            .for_each(|&row| used[row] = Verdict::Outlier);
        cut_after(&mut used, self.held.iter().copied());
        let tracks = Tracks {
            verdicts: Some(&used),
            ..*self.tracks
        };
        let mut sample = Kept::sample(&tracks)?;
        let is_rough = is_rough && sample.is_some();
        let kept = sample
            .take_if(|_| is_rough)
            .map_or_else(|| Kept::all(&tracks), Ok)?;
        let trial = sample.as_ref().unwrap_or(&kept);
        let motions = self.supported(trial)?;
        let learn = |&motion: &Motion| self.learn(motion, trial, None);
        let mut learnt = motions.iter().map(learn).collect::<Result<Vec<_>>>()?;
        let candidates = self.compare(trial, &motions, &learnt)?;
        let merit = |at: usize| candidates[at].evidence.predictive() - WORTH_A_STATE * at as f64;
        let best = (1..candidates.len()).fold(
            0,
            |best, at| if merit(at) > merit(best) { at } else { best },
        );
        let (motion, (mut ratios, mut noises)) = (motions[best], learnt.swap_remove(best));
        if sample.is_some() {
            let guesses = last
                .filter(|last| last.motion == motion)
                .map_or(&ratios, |last| &last.ratios);
            (ratios, noises) = self.learn(motion, &kept, Some(guesses))?;
        }
        Ok(Round {
            verdicts,
            kept,
            is_rough,
            motion,
            ratios,
            noises,
            candidates,
        })
    }

    /// Scores each motion on the same measurements, as their diffuse likelihoods cannot be compared.
    fn compare(
        &self,
        kept: &Kept,
        motions: &[Motion],
        learnt: &[(Vec<f64>, Vec<Noise>)],
    ) -> Result<Vec<Candidate>> {
        if motions.len() < 2 {
            return Ok(Vec::new());
        }
        let tracks = kept.tracks();
        let rows = tracks.sequences.rows();
        let mut is_compared = vec![false; rows.values().len()];
        let mut candidates = Vec::new();
        // The richest motion predicts the fewest measurements.
        for (&motion, (_, noises)) in motions.iter().zip(learnt).rev() {
            let mut evidence = Evidence::default();
            self.system(motion, noises)
                .each_innovation(&tracks, &mut |innovation| {
                    let cell = &mut is_compared[innovation.row * rows.width() + innovation.channel];
                    *cell |= candidates.is_empty();
                    if *cell {
                        evidence.count += 1;
                        evidence.squares += innovation.error.powi(2);
                        evidence.log_variances += innovation.log_variance;
                    }
                })?;
            candidates.insert(0, Candidate { motion, evidence });
        }
        Ok(candidates)
    }

    fn finish(&self, round: Round) -> Result<MotionFit> {
        let with_errors =
            |index: usize, profile: Profile<'_>| profile.noise(round.ratios[index], true);
        Ok(MotionFit {
            noises: self.each_group(round.motion, &round.kept, with_errors)?,
            motion: round.motion,
            verdicts: round.verdicts,
            candidates: round.candidates,
        })
    }
}
