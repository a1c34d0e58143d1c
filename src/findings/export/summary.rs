//! Gathers what a run's Markdown summary says.

use super::{change, commands, lead};
use crate::error::Result;
use crate::findings::answer::Outline;
use crate::findings::result::{self, masked};
use crate::report::markdown;
use crate::spec::Task;
use crate::store::Store;
use crate::store::run::Released;

pub const FILE: &str = "summary.md";

pub fn of(store: &Store, run: &Released) -> Result<String> {
    let mut facts = Vec::new();
    if let Task::Compare(task) = &run.spec.task {
        let [old, new] = change::sides(store, run, task)?;
        if old.command == new.command {
            facts.push(("Command", new.command));
        } else {
            facts.extend([("Old command", old.command), ("New command", new.command)]);
        }
        facts.extend([("Old commit", old.commit), ("New commit", new.commit)]);
    } else {
        facts.push(("Command", commands::given(run)));
        facts.push(("File", run.record.imported.as_ref().map(|file| file.path.clone())));
        facts.push(("Commit", run.record.git.as_ref().and_then(commands::commit)));
    }
    let facts: Vec<_> = facts.into_iter().filter_map(|(name, text)| Some((name, text?))).collect();
    let result = result::of(store, run)?;
    let (Outline { wording, tables, .. }, shown) = (result.outline(), masked(store, result.document()));
    Ok(markdown::render(&lead::of(store, run, &result), wording, &shown.fields, &tables, &facts))
}
