//! How fast the machine of a run was, for rules that have a threshold in time.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pace {
    pub cycle_ns: f64,
    /// A load from a random place in 16 KiB of data, and in each double of that.
    pub load_ns: Vec<f64>,
    /// From the run's record of its machine. False where that is unknown.
    #[serde(skip)]
    pub has_avx2: bool,
}

impl Pace {
    pub const SMALLEST_DATA: usize = 16 << 10;
    pub const DATA_SIZES: usize = 14;

    /// For a capture from a machine that we could not measure.
    pub fn typical() -> Self {
        let load_ns = vec![1.5, 1.5, 4.0, 4.0, 4.0, 5.0, 8.0, 15.0, 20.0, 25.0, 40.0, 90.0, 150.0, 200.0];
        Self { cycle_ns: 1.0 / 3.0, load_ns, has_avx2: false }
    }

    pub fn load_in(&self, bytes: f64) -> f64 {
        let last = self.load_ns.len().saturating_sub(1);
        let step = (bytes / Self::SMALLEST_DATA as f64).log2().clamp(0.0, last as f64);
        let at = |index: usize| self.load_ns.get(index.min(last)).copied().unwrap_or(1.0);
        at(step as usize).powf(1.0 - step.fract()) * at(step as usize + 1).powf(step.fract())
    }

    pub fn memory_ns(&self) -> f64 {
        self.load_in(f64::MAX)
    }
}
