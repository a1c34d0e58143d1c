//! The two sides of a comparison, and each input ready to run on both.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Instant;

use super::answers::answer::{Answer, ExpectedAnswer};
use super::outcome::Outcome;
use super::profiling::Recording;
use super::reader::Reader;
use super::requests::Requests;
use super::side::{Side, Watched};
use crate::error::Result;
use crate::experiment::trials::stdout_of;
use crate::experiment::workload::Workload;
use crate::model::execution::Usage;
use crate::model::notice::Notice;
use crate::model::units::clip;
use crate::process::control::Control;
use crate::process::plan::Plan;
use crate::spec::timing::Compare;
use crate::store::Store;

/// In each side's place: what its last ordinary run printed.
pub const OUTPUT: &str = "output";

pub struct Comparison {
    pub store: Store,
    pub control: Control,
    pub task: Compare,
    /// The new side's, with the project's own paths.
    pub given: Workload,
    /// What replaces `{}`, for each input.
    pub values: Vec<Option<u64>>,
    pub old: Side,
    pub new: Side,
    pub check: Option<Plan>,
    /// The output files that must match.
    pub files: Vec<PathBuf>,
    pub reader: Option<Reader>,
    /// Variables that make a harness print what is needed.
    pub env: BTreeMap<String, String>,
    /// When the budget is spent.
    pub deadline: Instant,
    /// Whether the untimed runs are to be profiled, and the digest that the old side's stdout must then keep, if it has one.
    pub profiles_first_runs: Option<Option<String>>,
    /// Old, new.
    pub first_profiles: [Option<Recording>; 2],
    pub outcome: Outcome,
    pub warnings: Vec<Notice>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Which {
    Old,
    New,
}

/// One input, ready to run.
#[derive(Default)]
pub struct Input {
    pub label: String,
    pub old: Plan,
    pub new: Plan,
    pub expected: ExpectedAnswer,
    /// The new side's: its first run's files, and its last run's stdout.
    pub answer: Answer,
    /// The old side's and the new side's, once both have run.
    pub first_runs: Option<[Watched; 2]>,
    /// Of the new side, right after its first.
    pub second_run: Option<Watched>,
    /// The least time of the new side's runs that used what its first run left.
    pub later_s: Option<f64>,
    /// Of a cache that both sides are timed with.
    pub cache_note: Option<String>,
    /// If a load tool counts them.
    pub served: Option<Requests>,
    /// What the load itself used, in each pair.
    pub loads: Vec<(Usage, Usage)>,
}

impl Input {
    /// Adds the last run of each side, and returns how many requests each made.
    pub fn count_requests(&mut self) -> Option<(f64, f64)> {
        let requests = self.served.as_mut()?;
        Some(requests.add([&self.old, &self.new].map(stdout_of)))
    }
}

impl Comparison {
    pub fn side(&self, which: Which) -> &Side {
        if which == Which::Old { &self.old } else { &self.new }
    }

    pub fn side_mut(&mut self, which: Which) -> &mut Side {
        if which == Which::Old { &mut self.old } else { &mut self.new }
    }

    pub fn inputs(&self) -> Result<Vec<Input>> {
        let folders = [self.old.folder(OUTPUT)?, self.new.folder(OUTPUT)?];
        let input = |label: String, change: &dyn Fn(&Side) -> Workload| {
            let [old, new] = [(&self.old, &folders[0]), (&self.new, &folders[1])].map(|(side, folder)| {
                let mut workload = change(side);
                workload.launch.env.extend(self.env.clone());
                workload.plan(folder)
            });
            Input { label, old, new, ..Input::default() }
        };
        let by_value = |value: &Option<u64>| {
            input(value.map(|value| value.to_string()).unwrap_or_default(), &|side| side.workload.with_value(*value))
        };
        let by_words = |words: &Vec<String>| {
            input(clip(&words.join(" "), 100), &|side| side.workload.with_arguments(&side.view.paths.words(words)))
        };
        Ok(match &self.task.inputs[..] {
            [] => self.values.iter().map(by_value).collect(),
            inputs => inputs.iter().map(by_words).collect(),
        })
    }
}
