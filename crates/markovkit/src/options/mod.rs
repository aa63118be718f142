//! Options, as both the command line and Python pass them.
//!
//! An option is a field of a struct here or beside its kind. Its doc comment is its help, its
//! `Default` is its default, and the verb that takes it checks it.

mod counts;
mod duration;
mod time;
mod verbs;

use markovkit_io::names::{quoted, suggest};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

pub use self::counts::Counts;
pub use self::duration::Duration;
pub use self::time::Time;
pub use self::verbs::{PredictOptions, SimulateOptions, StateOptions, TableOptions};
use crate::{Error, Kind, Result};

/// Options from a JSON object of their names and values.
pub fn from_json<T: DeserializeOwned>(json: &str) -> Result<T> {
    let mut parser = serde_json::Deserializer::from_str(json);
    serde_path_to_error::deserialize(&mut parser).map_err(|error| {
        let cause = explain(error.inner());
        match error.inner().to_string().starts_with("unknown field") {
            true => Error::usage(cause),
            false => Error::usage(cause).about(error.path()),
        }
    })
}

/// The inverse of [`from_json`].
pub fn to_json(options: &impl Serialize) -> String {
    serde_json::json!(options).to_string()
}

/// One word of a fixed set, such as `day-first`, spelt as it is in JSON.
pub fn word<T: DeserializeOwned>(word: &str) -> Result<T> {
    serde_json::from_value(word.into()).map_err(|error| Error::usage(explain(&error)))
}

/// A message of serde's without its position, and with the near match of a mistyped name.
pub(crate) fn explain(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let message = message
        .rsplit_once(" at line ")
        .map_or(&*message, |(cause, _)| cause);
    let mut names = message.split('`').skip(1).step_by(2);
    match names.next().filter(|_| message.starts_with("unknown ")) {
        Some(name) => unknown(name, &names.collect::<Vec<_>>()),
        None => message.into(),
    }
}

/// Says that `name` is none of the `known` ones, and suggests the nearest.
pub fn unknown(name: &str, known: &[impl AsRef<str>]) -> String {
    format!("{} is not known; {}", quoted(name), suggest(name, known))
}

/// Lets a list of one be written as its item.
pub(crate) fn one_or_many<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    let items = match Value::deserialize(deserializer)? {
        Value::Array(items) => items,
        item => vec![item],
    };
    items
        .into_iter()
        .map(T::deserialize)
        .collect::<Result<_, _>>()
        .map_err(serde::de::Error::custom)
}

/// Refuses any option but the `honoured` ones that is not at its default.
pub(crate) fn only<T>(options: &T, honoured: &[&str], kind: Kind, verb: &str) -> Result<()>
where
    T: Serialize + Default + PartialEq,
{
    if *options == T::default() {
        return Ok(());
    }
    let (given, default) = (serde_json::json!(options), serde_json::json!(T::default()));
    let mut fields = given.as_object().into_iter().flatten();
    match fields
        .find(|(name, value)| default[name] != **value && !honoured.contains(&name.as_str()))
    {
        Some((name, _)) => Err(Error::usage(format!(
            "--{} means nothing to {verb} of {}; leave it out",
            name.replace('_', "-"),
            kind.with_article()
        ))),
        None => Ok(()),
    }
}
