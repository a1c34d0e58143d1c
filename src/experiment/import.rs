//! What the tools that read an existing capture share.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::{IoContext, Result};
use crate::formats::{Content, Format};
use crate::spec::latency::Latency;
use crate::spec::profiles::PerfAnalyzer;
use crate::spec::{Spec, Task};
use crate::store::record::State;
use crate::store::run::Run;
use crate::store::{Store, files};

/// A larger file stays where it is. The run keeps its parsed form and works without it.
const LARGEST_COPIED: u64 = 16 << 20;

#[derive(Clone)]
pub struct Import {
    pub path: PathBuf,
    /// The run that recorded this file, or last judged it.
    pub maker: Option<Arc<Run>>,
}

/// A stop of an earlier import may have come from reading the file wrongly. A call that reads it another way, and has an
/// estimate, goes through the gate afresh.
fn supersedes(later: &Task, earlier: &Task) -> bool {
    let ways = |task: &Task| match task.clone() {
        Task::PerfAnalyzer(task) => (PerfAnalyzer { estimate: None, ..task }, Latency::default()),
        Task::Latency(task) => {
            (PerfAnalyzer::default(), Latency { estimate: None, source: None, budget_ms: None, ..task })
        }
        _ => Default::default(),
    };
    matches!(
        later,
        Task::PerfAnalyzer(PerfAnalyzer { estimate: Some(_), .. }) | Task::Latency(Latency { estimate: Some(_), .. })
    ) && ways(later) != ways(earlier)
}

impl Import {
    pub fn new(store: &Store, file: &str, spec: &Spec) -> Self {
        let path = store.resolve(file);
        // perf writes a folder for --threads and --kcore.
        let path = Some(path.join("data")).filter(|index| index.is_file()).unwrap_or(path);
        let counts = |maker: &Run| {
            matches!(maker.record.state, State::Running | State::Done)
                && !(maker.record.imported.is_some() && supersedes(&spec.task, &maker.spec.task))
        };
        Self { maker: store.run_of_capture(&path).filter(counts).map(Arc::new), path }
    }

    /// The run whose result is given instead, if the gate is holding it.
    pub fn take_held(&mut self) -> Option<Run> {
        Arc::into_inner(self.maker.take_if(|maker| maker.released().is_none())?)
    }

    pub fn default_name(&self) -> String {
        let file_name = || self.path.file_name().unwrap_or_default().to_string_lossy().into();
        self.maker.as_ref().map_or_else(file_name, |maker| maker.record.name.clone())
    }

    pub fn fetch(&self, store: &Store, run: &mut Run) -> Result<()> {
        let is_small = self.path.metadata().doing("read", &self.path)?.len() <= LARGEST_COPIED
            && !self.path.with_file_name("data.0").exists();
        run.record.imported = store.describe_file(&self.path, is_small);
        // A heap snapshot has all of a program's strings, and so its secrets.
        let has_values = || Format::detect(&self.path).is_ok_and(|it| matches!(it.content, Content::Objects(_)));
        if is_small && !has_values() {
            let name = format!(
                "raw-{}",
                files::safe_name(&Path::new(&self.path).file_name().unwrap_or_default().to_string_lossy())
            );
            run.write(&name, &std::fs::read(&self.path).doing("read", &self.path)?)?;
            run.record.captures.push(name);
        }
        Ok(())
    }
}
