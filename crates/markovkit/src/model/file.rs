//! Model files: JSON, or Parquet with that JSON's small part in its metadata.

use std::path::Path;
use std::sync::Arc;

use arrow_array::RecordBatch;
use markovkit_io::Input;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::pretty::Pretty;
use crate::options::explain;
use crate::{Chain, Error, Ets, Hmm, Kalman, Kind, Model, Result, Table, Trajectory};

/// The newest format that this program knows, and the one that it writes.
const FORMAT: u32 = 1;
/// The key of the JSON in a Parquet file's metadata.
const METADATA_KEY: &str = "markovkit";

/// The format version, with which every model file starts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct Version(#[schemars(range(min = 1, max = FORMAT))] u32);

impl Default for Version {
    fn default() -> Self {
        Self(FORMAT)
    }
}

/// How a kind of model is saved.
pub(crate) trait Saved: Sized {
    /// The file's JSON. Its first fields are `markovkit`, a [`Version`], and `kind`.
    type File: Serialize + DeserializeOwned + JsonSchema;

    fn to_file(&self) -> Self::File;

    /// Validates everything, since anyone may have written the file.
    fn from_file(file: Self::File) -> Result<Self>;

    /// The file without its bulk, and the bulk as a table.
    fn to_parts(&self) -> (Self::File, Table) {
        (self.to_file(), Table::new())
    }

    /// The inverse of [`Self::to_parts`].
    fn from_parts(file: Self::File, _bulk: &[RecordBatch]) -> Result<Self> {
        Self::from_file(file)
    }

    fn json(&self) -> Result<String> {
        pretty(&self.to_file())
    }

    fn write(&self, path: &Path) -> Result<()> {
        if path
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("parquet"))
        {
            let (file, bulk) = self.to_parts();
            // Parquet wants at least one column.
            let bulk = if bulk.names().is_empty() {
                bulk.flags("unused", Vec::new())
            } else {
                bulk
            };
            let metadata =
                std::collections::HashMap::from([(METADATA_KEY.to_owned(), pretty(&file)?)]);
            return bulk.write_as(
                path,
                &Arc::new(bulk.schema().as_ref().clone().with_metadata(metadata)),
            );
        }
        crate::write_text(path, &self.json()?)
    }
}

fn pretty(file: &impl Serialize) -> Result<String> {
    let mut text = Vec::new();
    file.serialize(&mut serde_json::Serializer::with_formatter(
        &mut text,
        Pretty::default(),
    ))
    .map_err(Error::model)?;
    text.push(b'\n');
    String::from_utf8(text).map_err(Error::model)
}

fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| {
        // Tracking the path slows parsing, so only a file that fails is read that way.
        let tracked =
            serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(json));
        let path = tracked
            .err()
            .map(|error| error.path().to_string())
            .filter(|path| path.len() > 1);
        let line = json
            .contains('\n')
            .then(|| format!("line {}", error.line()));
        [path, line]
            .into_iter()
            .flatten()
            .fold(Error::model(explain(&error)), Error::about)
    })
}

impl Model {
    /// Reads a model file of any kind. Nothing in it is run, and everything is checked.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::read(&Input::new(path.as_ref()))
    }

    pub(crate) fn read(input: &Input) -> Result<Self> {
        let about = |error: Error| error.about(input.name());
        #[cfg(feature = "formats")]
        if let Some((schema, bulk)) = markovkit_io::read_parquet(input)? {
            let json = schema
                .metadata()
                .get(METADATA_KEY)
                .map_or("", |json| json.as_ref());
            return Self::from_parts(json, Some(&bulk)).map_err(about);
        }
        // A data file in a model's place can be huge, so its start decides.
        let json = if input.peek()?.trim_ascii_start().starts_with(b"{") {
            input.read_to_string()?
        } else {
            String::new()
        };
        Self::from_json(&json).map_err(about)
    }

    /// A model from the text of its file.
    pub fn from_json(json: &str) -> Result<Self> {
        Self::from_parts(json, None)
    }

    fn from_parts(json: &str, bulk: Option<&[RecordBatch]>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Heading {
            markovkit: Option<u64>,
            #[serde(default)]
            kind: Value,
        }
        fn build<M: Saved>(json: &str, bulk: Option<&[RecordBatch]>) -> Result<Box<M>> {
            let model = match bulk {
                Some(bulk) => M::from_parts(parse(json)?, bulk),
                None => M::from_file(parse(json)?),
            };
            model.map(Box::new)
        }
        let heading: Heading = parse(if json.is_empty() { "{}" } else { json })?;
        match heading.markovkit {
            None | Some(0) => Err(Error::model(
                r#"this is not a model file, which starts with {"markovkit": 1, "kind": ...; make one with markovkit fit"#,
            )),
            Some(newer) if newer > FORMAT.into() => Err(Error::model(format!(
                "this model is in format {newer}, and markovkit {} reads up to format {FORMAT}; upgrade markovkit",
                env!("CARGO_PKG_VERSION")
            ))),
            Some(_) => match crate::options::word(heading.kind.as_str().unwrap_or(""))
                .map_err(|error| Error::model(error).about("kind"))?
            {
                Kind::Chain => build(json, bulk).map(Self::Chain),
                Kind::Hmm => build(json, bulk).map(Self::Hmm),
                Kind::Kalman => build(json, bulk).map(Self::Kalman),
                Kind::Trajectory => build(json, bulk).map(Self::Trajectory),
                Kind::Ets => build(json, bulk).map(Self::Ets),
            },
        }
    }

    /// The JSON Schema of model files.
    pub fn schema() -> Result<String> {
        fn of_kind<M: Saved>(generator: &mut schemars::SchemaGenerator, kind: Kind) -> Value {
            json!({"allOf": [generator.subschema_for::<M::File>()], "properties": {"kind": {"const": kind}}})
        }
        let generator = &mut schemars::SchemaGenerator::default();
        let kinds = [
            of_kind::<Chain>(generator, Kind::Chain),
            of_kind::<Hmm>(generator, Kind::Hmm),
            of_kind::<Kalman>(generator, Kind::Kalman),
            of_kind::<Trajectory>(generator, Kind::Trajectory),
            of_kind::<Ets>(generator, Kind::Ets),
        ];
        pretty(&json!({
            "$schema": generator.settings().meta_schema,
            "title": "A markovkit model",
            "oneOf": kinds,
            "$defs": generator.definitions(),
        }))
    }
}
