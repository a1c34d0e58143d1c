//! How long each of many things took. Every source of `latency` gives this, and `times.bin` holds it.
//!
//! It is saved as MessagePack arrays, so fields are only appended, with `#[serde(default)]`.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use super::items::{Items, TextId};
use super::zones::Zones;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Times {
    /// What an item is, in the plural: `frames`, `runs`.
    pub noun: String,
    /// How the source was read, so that a caller can check it.
    pub read_as: String,
    /// Distributions that make no sense pooled, the main one first.
    pub series: Vec<Series>,
    /// Labels and kinds of failure.
    pub texts: Vec<String>,
    /// The outcome of every item is known.
    pub records_failures: bool,
    /// For scheduling delay.
    pub threads: Vec<Thread>,
    /// For Tracy.
    #[serde(default)]
    pub zones: Option<Zones>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Series {
    pub name: String,
    pub items: Items,
    /// The time in which all the items happened, if the source tells it.
    pub span_ns: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Thread {
    /// The label of its items.
    pub label: TextId,
    pub name: String,
    pub pid: u32,
    pub tid: u32,
    pub running_ns: f64,
}

impl Times {
    pub fn text(&self, id: TextId) -> &str {
        self.texts.get(id.0 as usize).map_or("", String::as_str)
    }

    /// A count of none holds only if the outcomes are known.
    pub fn failures(&self, counted: usize) -> Option<usize> {
        (self.records_failures || counted > 0).then_some(counted)
    }
}

/// Builds [`Times::texts`].
#[derive(Default)]
pub struct Texts(IndexSet<String, FxBuildHasher>);

impl Texts {
    pub fn id(&mut self, text: &str) -> TextId {
        TextId(self.0.get_index_of(text).unwrap_or_else(|| self.0.insert_full(text.into()).0) as u32)
    }

    /// `None` for a new text, once there are `most`.
    pub fn id_within(&mut self, text: &str, most: usize) -> Option<TextId> {
        (self.0.len() < most || self.0.contains(text)).then(|| self.id(text))
    }

    pub fn finish(self) -> Vec<String> {
        self.0.into_iter().collect()
    }
}
