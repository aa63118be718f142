//! A fit in one small block of memory, so that a model can hold millions.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

use super::form::Form;
use super::model::{Candidate, Fit, Member, Note, Quantity, Role, Sign};
use super::state::{Parameters, Seasons, State};
use crate::Error;

const SIGNS: [Sign; 3] = [Sign::Any, Sign::NeverNegative, Sign::NeverPositive];

/// A valid [`Fit`] at about half its size: zeros take one bit, and equal seasons are kept once.
///
/// In JSON it is the fit that it holds. Parquet model files hold its bytes, so their layout and the
/// order of the lists that they index must never change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Fit", into = "Fit")]
pub struct PackedFit(Box<[u8]>);

impl JsonSchema for PackedFit {
    fn schema_name() -> Cow<'static, str> {
        Fit::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Fit::json_schema(generator)
    }
}

impl TryFrom<Fit> for PackedFit {
    type Error = Error;

    fn try_from(mut fit: Fit) -> Result<Self, Error> {
        fit.validate()?;
        let mut writer = Writer::default();
        writer.list(&fit.notes, |writer, &note| writer.bytes.push(note as u8));
        writer.bytes.push(fit.sign as u8);
        writer.count(fit.observations);
        writer.list(&fit.candidates, |writer, candidate| {
            writer.name(candidate.role, candidate.form);
            writer.numbers([candidate.score]);
        });
        writer.list(&fit.members, Writer::member);
        Ok(Self(writer.bytes.as_slice().into()))
    }
}

impl From<PackedFit> for Fit {
    fn from(packed: PackedFit) -> Self {
        packed.unpack()
    }
}

impl PackedFit {
    /// The fit's notes alone, which is quicker than unpacking it.
    pub fn notes(&self) -> impl Iterator<Item = Note> {
        let notes = &self.0[1..][..usize::from(self.0[0])];
        notes.iter().map(|&note| Note::ALL[usize::from(note)])
    }

    /// The fit as it was.
    pub fn unpack(&self) -> Fit {
        read(&self.0)
    }

    /// What a file holds of it.
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// The inverse of [`Self::bytes`], for bytes that anyone may have written.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let packed = Self::try_from(read(bytes))?;
        let is_intact = packed.bytes() == bytes;
        is_intact
            .then_some(packed)
            .ok_or_else(|| Error::Model("a series' fit is damaged".into()))
    }
}

/// Damaged bytes give some fit that does not pack into them again.
fn read(bytes: &[u8]) -> Fit {
    let mut reader = Reader {
        bytes,
        seasons: vec![Seasons::default()],
    };
    Fit {
        notes: reader.list(|reader| reader.one_of(Note::ALL)),
        sign: reader.one_of(SIGNS),
        observations: reader.count(),
        candidates: reader.list(|reader| {
            let ((role, form), [score]) = (reader.name(), reader.numbers());
            Candidate { role, form, score }
        }),
        members: reader.list(Reader::member),
    }
}

#[derive(Default)]
struct Writer<'a> {
    bytes: Vec<u8>,
    seasons: Vec<&'a Seasons>,
}

impl<'a> Writer<'a> {
    fn count(&mut self, count: u32) {
        self.bytes.extend(count.to_le_bytes());
    }

    fn list<T>(&mut self, items: &'a [T], mut write: impl FnMut(&mut Self, &'a T)) {
        self.bytes.push(items.len() as u8);
        items.iter().for_each(|item| write(self, item));
    }

    /// Up to eight numbers, after a byte that says which are not zero.
    fn numbers<const COUNT: usize>(&mut self, numbers: [f64; COUNT]) {
        let mask = self.bytes.len();
        self.bytes.push(0);
        for (bit, number) in numbers.into_iter().enumerate() {
            if number.to_bits() != 0 {
                self.bytes[mask] |= 1 << bit;
                self.bytes.extend(number.to_le_bytes());
            }
        }
    }

    fn name(&mut self, role: Option<Role>, form: Form) {
        self.bytes.push(role.map_or(u8::MAX, |role| role as u8));
        self.bytes.push(
            Form::ALL
                .into_iter()
                .take_while(|&other| other != form)
                .count() as u8,
        );
    }

    fn member(&mut self, member: &'a Member) {
        self.name(member.role, member.form);
        let log_likelihood = member.log_likelihood.unwrap_or(f64::NAN);
        self.numbers([member.weight, member.sd, member.estimated, log_likelihood]);
        self.numbers(member.parameters.listed());
        self.numbers(
            Quantity::ALL.map(|name| member.std_errors.get(&name).copied().unwrap_or(0.0)),
        );
        self.state(&member.start);
        self.list(member.end.as_slice(), Self::state);
    }

    fn state(&mut self, state: &'a State) {
        self.numbers([
            state.level,
            state.trend,
            state.carry,
            state.doubt,
            state.missed.into(),
        ]);
        self.count(state.step);
        if state.seasons.is_empty() {
            return self.bytes.push(0);
        }
        let known = self
            .seasons
            .iter()
            .position(|&known| *known == state.seasons);
        self.bytes
            .push(1 + known.unwrap_or(self.seasons.len()) as u8);
        if known.is_none() {
            self.seasons.push(&state.seasons);
            self.list(&state.seasons, |writer, indices| {
                writer.count(indices.len() as u32);
                writer
                    .bytes
                    .extend_from_slice(bytemuck::cast_slice(indices));
            });
        }
    }
}

struct Reader<'a> {
    bytes: &'a [u8],
    seasons: Vec<Seasons>,
}

impl Reader<'_> {
    /// Zeros once the bytes have run out.
    fn take<const COUNT: usize>(&mut self) -> [u8; COUNT] {
        let (taken, rest) = self.bytes.split_first_chunk().unwrap_or((&[0; COUNT], &[]));
        self.bytes = rest;
        *taken
    }

    fn byte(&mut self) -> usize {
        self.take::<1>()[0].into()
    }

    fn one_of<T: Copy, const COUNT: usize>(&mut self, choices: [T; COUNT]) -> T {
        choices[self.byte() % COUNT]
    }

    fn count(&mut self) -> u32 {
        u32::from_le_bytes(self.take())
    }

    fn number(&mut self) -> f64 {
        f64::from_le_bytes(self.take())
    }

    fn list<T>(&mut self, mut read: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.byte()).map(|_| read(self)).collect()
    }

    fn numbers<const COUNT: usize>(&mut self) -> [f64; COUNT] {
        let mask = self.byte();
        std::array::from_fn(|bit| {
            if mask >> bit & 1 == 1 {
                self.number()
            } else {
                0.0
            }
        })
    }

    fn name(&mut self) -> (Option<Role>, Form) {
        let role = Role::ALL.get(self.byte()).copied();
        (role, self.one_of(Form::ALL))
    }

    fn member(&mut self) -> Member {
        let (role, form) = self.name();
        let [weight, sd, estimated, log_likelihood] = self.numbers();
        let parameters = Parameters::from_list(self.numbers());
        let std_errors = Quantity::ALL
            .into_iter()
            .zip(self.numbers::<{ Quantity::ALL.len() }>());
        Member {
            role,
            form,
            weight,
            parameters,
            sd,
            start: self.state(),
            end: self.list(Self::state).pop(),
            estimated,
            log_likelihood: Some(log_likelihood).filter(|value| !value.is_nan()),
            std_errors: std_errors.filter(|(_, error)| *error != 0.0).collect(),
        }
    }

    fn state(&mut self) -> State {
        let [level, trend, carry, doubt, missed] = self.numbers();
        let (step, seasons) = (self.count(), self.byte());
        if seasons == self.seasons.len() {
            let new = self.list(|reader| {
                let period = (reader.count() as usize).min(reader.bytes.len());
                (0..period).map(|_| reader.number()).collect()
            });
            self.seasons.push(Seasons::from(new));
        }
        State {
            step,
            level,
            trend,
            seasons: self.seasons.get(seasons).cloned().unwrap_or_default(),
            carry,
            missed: missed as u32,
            doubt,
        }
    }
}
