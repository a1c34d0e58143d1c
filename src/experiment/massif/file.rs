//! A heap profile that was recorded elsewhere.

use std::path::PathBuf;

use super::conclusion::Asked;
use crate::error::Result;
use crate::experiment::setup::Experiment;
use crate::formats::frames::Frames;
use crate::formats::{Content, Format};
use crate::gate::Observation;
use crate::model::memory::Heap;
use crate::store::Store;
use crate::store::run::Run;

pub struct HeapFile {
    pub asked: Asked,
    pub path: PathBuf,
    pub format: &'static Format,
}

impl Experiment for HeapFile {
    fn observe(&mut self, store: &Store, run: &mut Run, observation: &mut Observation) -> Result<()> {
        let (path, finder, mut frames) = (&self.path, &self.asked.finder, Frames::default());
        let heap = match self.format.content {
            Content::Heap(_, read) => read(path, finder, &mut frames)?,
            _ => Heap::default(),
        };
        if heap.interval > 0 {
            run.record.method = crate::store::record::Method::Sampling;
        }
        self.asked.keep_and_conclude(store, run, frames, vec![heap.into()], observation)
    }
}
