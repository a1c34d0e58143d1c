//! Keeps the registers of an even sample of the visits to one address.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::model::profile::{LocationId, RegisterEvidence};

const SNAPSHOTS: usize = 16;
const SNAPSHOTS_A_THREAD: usize = 8;
const MOST_THREADS: usize = 32;

#[derive(Default)]
struct Reservoir {
    kept: Vec<[u64; 32]>,
    offered: usize,
}

impl Reservoir {
    fn offer(&mut self, registers: &[u64; 32], size: usize, random: &mut fastrand::Rng) {
        self.offered += 1;
        if self.kept.len() < size {
            self.kept.push(*registers);
        } else if let Some(slot) = self.kept.get_mut(random.usize(..self.offered)) {
            *slot = *registers;
        }
    }
}

#[derive(Default)]
pub struct RegisterSamples {
    all: Reservoir,
    by_thread: IndexMap<u32, Reservoir, FxBuildHasher>,
    pub load_bias: u64,
}

impl RegisterSamples {
    pub fn offer(&mut self, registers: &[u64; 32], tid: u32, random: &mut fastrand::Rng) {
        self.all.offer(registers, SNAPSHOTS, random);
        if self.by_thread.len() < MOST_THREADS || self.by_thread.contains_key(&tid) {
            self.by_thread.entry(tid).or_default().offer(registers, SNAPSHOTS_A_THREAD, random);
        }
    }

    /// `None` if they are too few to tell anything.
    pub fn finish(self, location: LocationId, keeps_threads: bool) -> Option<RegisterEvidence> {
        let by_thread =
            self.by_thread.into_iter().filter(|_| keeps_threads).map(|(tid, own)| (tid, own.kept)).collect();
        let evidence = RegisterEvidence { location, snapshots: self.all.kept, by_thread, load_bias: self.load_bias };
        Some(evidence).filter(|it| it.snapshots.len() >= SNAPSHOTS / 2)
    }
}
