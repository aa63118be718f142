//! Fitting to data that lies in parts, each of which holds whole sequences.
//!
//! [`Round::first`] settles how all parts are read. Each is then counted into a [`Shard`], and the
//! shards' sum gives the chain, or the next round if the options need another reading.

use serde::{Deserialize, Serialize};

use super::count::{Shard, Sum, count};
use super::file::ChainFile;
use super::read::Input;
use super::{Chain, ChainOptions, Layout, Round};
use crate::data::{Intake, Origin};
use crate::model::Saved;
use crate::{Data, Error, Result};

/// A [`Shard`] on its way to another machine.
#[derive(Serialize, Deserialize)]
struct Packed(Option<ChainFile>, Intake, Vec<String>);

impl Round {
    /// Takes the layout, the columns and the format of times from `sample`, some rows of the data.
    pub fn first(sample: &Data<'_>, options: &ChainOptions) -> Result<Self> {
        Ok(Self::open(sample, options)?.1)
    }

    /// The columns by which events belong to one sequence, and so to one part; with no column, all
    /// events do. `None` if each row stands alone.
    pub fn id(&self) -> Option<&[String]> {
        let is_events = matches!(
            self.settled.recipe.layout,
            Layout::Events | Layout::AccessLog
        );
        is_events.then_some(&self.settled.reading.id)
    }

    /// The round as JSON, which [`from_json`](crate::options::from_json) reads.
    pub fn to_json(&self) -> String {
        serde_json::json!(self).to_string()
    }
}

impl Shard {
    /// Counts one part of the data, which may be empty. Its own reading options are not needed.
    pub fn count(part: &Data<'_>, options: &ChainOptions, round: &Round) -> Result<Self> {
        match &part.origin {
            Origin::Frame(batches) if batches.iter().all(|batch| batch.num_rows() == 0) => {
                Ok(Self::default())
            }
            _ => count(&Input::of(part, &round.settled.reading)?, options, round),
        }
    }

    /// Adds up shards of one round, in any grouping and order.
    pub fn sum(shards: impl IntoIterator<Item = Result<Self>>) -> Result<Self> {
        let (mut whole, mut sum, mut visitors) = (Self::default(), None, Some(0));
        for shard in shards {
            let shard = shard?;
            whole.intake.add(&shard.intake);
            let Some(chain) = shard.chain else { continue };
            let sum = sum.get_or_insert_with(|| Sum::new(chain.order()));
            if sum.order() != chain.order() {
                return Err(Error::usage(
                    "these shards were counted in different rounds",
                ));
            }
            sum.add(&chain)?;
            visitors = visitors.zip(chain.visitors).map(|(all, more)| all + more);
            whole.listed = shard.listed;
        }
        if let Some(sum) = sum {
            whole.chain = Some(Chain {
                visitors,
                ..sum.finish(&whole.listed)?
            });
        }
        Ok(whole)
    }

    /// The shard as bytes, which this release of markovkit can read back.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let file = self.chain.as_ref().map(Saved::to_file);
        serde_json::to_vec(&Packed(file, self.intake.clone(), self.listed.clone()))
            .map_err(Error::model)
    }

    /// The inverse of [`Self::to_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let Packed(file, intake, listed) = serde_json::from_slice(bytes).map_err(Error::model)?;
        let chain = file.map(Chain::from_file).transpose()?;
        Ok(Self {
            chain,
            intake,
            listed,
        })
    }
}
