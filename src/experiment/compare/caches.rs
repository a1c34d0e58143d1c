//! A cache is no gain. Finds the files that only spare a program its work, by running it without them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::answers::answer::Answer;
use super::comparison::{Comparison, Input, Which};
use super::side::{Begin, Watched};
use crate::error::{Error, Result};
use crate::experiment::workload::went_well;
use crate::formats::sqlite;
use crate::model::units::{Unit, clip};
use crate::process::guard::accesses::Accesses;
use crate::process::plan::Plan;
use crate::store::{files, kinds};

/// Each costs a run, though one that lacks its input mostly ends at once.
const MOST_GROUPS: usize = 6;
/// A run without its cache may take this many times as long, or this many seconds if that is more.
const PATIENCE: (f64, f64) = (20.0, 60.0);
/// A side that uses what its first run left is run this many times more, within this many seconds.
const LATER_RUNS: (usize, f64) = (5, 1.0);

pub fn is_much_longer(seconds: f64, than: f64) -> bool {
    seconds > 1.5 * than + 0.01
}

/// A run that began without some files.
struct Cold {
    seconds: f64,
    answer: Answer,
    /// Those that it wrote again, from the copy's root.
    remade: Vec<PathBuf>,
    /// It wrote one just as it was.
    is_identical: bool,
}

pub fn seconds(run: &Watched) -> f64 {
    run.execution.usage.wall_s
}

impl Comparison {
    fn elsewhere(&self, which: Which, input: &Input) -> Result<Plan> {
        let plan = if which == Which::Old { &input.old } else { &input.new };
        Ok(Plan { output_folder: Some(self.side(which).folder("other-output")?), ..plan.clone() })
    }

    /// Runs the new side again with what its first run left, if that left anything.
    pub fn run_as_left(&mut self, input: &mut Input, first: &Watched) -> Result<()> {
        (input.second_run, input.later_s) = (None, None);
        if self.new.leftovers(first).next().is_none() {
            return Ok(());
        }
        let plan = self.elsewhere(Which::New, input)?;
        input.second_run = match self.watch(Which::New, &plan, Begin::AsLeft) {
            Err(Error::Cancelled) => return Err(Error::Cancelled),
            outcome => outcome.ok().map(|it| it.0).filter(|run| went_well(&run.execution, &self.new.workload)),
        };
        let Some(second) = input.second_run.as_ref().filter(|it| self.reused(first, it).next().is_some()) else {
            return Ok(());
        };
        // The watch and a busy machine can stretch one short run by more than a cache spares it.
        let mut times = vec![seconds(second)];
        while times.len() <= LATER_RUNS.0 && times.iter().sum::<f64>() < LATER_RUNS.1 {
            match self.new.run_as_left(&plan, &self.control) {
                Ok(execution) if went_well(&execution, &self.new.workload) => times.push(execution.usage.wall_s),
                Err(Error::Cancelled) => return Err(Error::Cancelled),
                _ => break,
            }
        }
        input.later_s = times.into_iter().reduce(f64::min);
        Ok(())
    }

    /// What the new side's first run wrote, and its second read or had no need to write.
    pub fn reused<'a>(&'a self, first: &'a Watched, second: &'a Watched) -> impl Iterator<Item = &'a PathBuf> {
        self.new.leftovers(first).filter(|it| second.accesses.read.contains(*it) || !second.written.contains(*it))
    }

    /// `None` if it fails, or does not write any of them.
    fn run_without(
        &mut self,
        which: Which,
        input: &Input,
        files: &[PathBuf],
        first: [&Watched; 2],
    ) -> Result<Option<Cold>> {
        let mut known = Accesses::default();
        first.iter().for_each(|run| known.merge(run.accesses.clone()));
        let (mut plan, copy) = (self.elsewhere(which, input)?, self.side(which).view.paths.copy.clone());
        plan.timeout_s =
            plan.timeout_s.min(first.iter().map(|run| PATIENCE.0 * seconds(run)).fold(PATIENCE.1, f64::max));
        let own: Vec<PathBuf> = files.iter().map(|path| copy.join(path)).collect();
        let (run, answer) = match self.watch(which, &plan, Begin::Without(&own, &known)) {
            Err(Error::Cancelled) => return Err(Error::Cancelled),
            Ok(watched) if went_well(&watched.0.execution, &self.side(which).workload) => watched,
            _ => return Ok(None),
        };
        let remade: Vec<PathBuf> = files.iter().filter(|it| run.written.contains(&copy.join(it))).cloned().collect();
        let is_identical = remade.iter().map(|path| copy.join(path)).any(|path| {
            let before = self.side(which).view.origin(&path).and_then(|origin| std::fs::read(origin).ok());
            before.is_some_and(|before| std::fs::read(&path).is_ok_and(|now| now == before))
        });
        Ok((!remade.is_empty()).then(|| Cold { seconds: seconds(&run), answer, remade, is_identical }))
    }

    /// The files, from the root, that the new side takes as it finds them and that no commit holds.
    fn suspects(&self, input: &Input, new: (&Watched, &Answer)) -> BTreeSet<PathBuf> {
        let (old, view) = (&self.old.view, &self.new.view);
        let read = new.0.accesses.read.iter().filter(|path| !new.0.prepared.written.contains(*path));
        let has_git = view.paths.root.join(".git").exists();
        let is_suspect = |inside: &&Path| {
            let [then, now] = [old, view].map(|it| it.origin(&it.paths.copy.join(inside)));
            let schemas = [&then, &now].map(|it| sqlite::schema_version(&sqlite::header_of(it.as_ref()?)));
            (view.untracked.contains(&view.paths.copy.join(inside)) || then.is_none())
                && (kinds::may_be_cache(inside) || (then.is_none() && kinds::is_code(inside) && !kinds::is_installed(inside)))
                // Without git, every file is untracked.
                && (has_git || then.is_none() || !kinds::is_setting(inside))
                && (then.is_none() || schemas[0] == schemas[1])
        };
        let inside = |path: &PathBuf| view.paths.in_copy(path).strip_prefix(&view.paths.copy).ok().map(PathBuf::from);
        let read = read.filter_map(inside).filter(|it| is_suspect(&it.as_path()));
        // It may skip what is there already.
        let skipped = input.expected.unwritten(new.1).filter_map(inside);
        read.chain(skipped).filter(|path| view.start.has(&view.paths.copy.join(path))).collect()
    }

    /// Takes the caches out of the files that runs start from, if they hide a difference. True if it took any.
    pub fn drop_caches(
        &mut self,
        input: &mut Input,
        probed: &mut BTreeSet<PathBuf>,
        first: [(&Watched, &Answer); 2],
    ) -> Result<bool> {
        let suspects: Vec<PathBuf> =
            self.suspects(input, first[1]).into_iter().filter(|it| !probed.contains(it)).collect();
        let mut by_folder: BTreeMap<&Path, Vec<PathBuf>> = BTreeMap::new();
        for path in &suspects {
            let group =
                path.parent().filter(|_| suspects.len() > MOST_GROUPS && path.iter().count() > 1).unwrap_or(path);
            by_folder.entry(group).or_default().push(path.clone());
        }
        let mut groups: Vec<Vec<PathBuf>> = by_folder.into_values().collect();
        // A cache is written after the data that it is made from.
        let written_at = |path: &PathBuf| files::modified(&self.new.view.paths.root.join(path));
        groups.sort_by_key(|group| {
            (kinds::is_code(&group[0]), std::cmp::Reverse(group.iter().filter_map(written_at).max()))
        });
        for group in groups.into_iter().take(MOST_GROUPS) {
            if let Some(caches) = self.hiding_caches(input, &group, first)? {
                for view in [&mut self.old.view, &mut self.new.view] {
                    caches.iter().for_each(|path| view.start.leave_out(&view.paths.copy.join(path)));
                }
                probed.extend(caches);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Those of `files` that the new side can make, unless both sides make them alike.
    fn hiding_caches(
        &mut self,
        input: &mut Input,
        files: &[PathBuf],
        first: [(&Watched, &Answer); 2],
    ) -> Result<Option<Vec<PathBuf>>> {
        let ([old, new], [old_answer, _]) = (first.map(|it| it.0), first.map(|it| it.1));
        let Some(cold) = self.run_without(Which::New, input, files, [old, new])? else { return Ok(None) };
        let in_old = |path: &PathBuf| self.old.view.paths.copy.join(path);
        if !cold.remade.iter().any(|path| old.accesses.read.contains(&in_old(path))) {
            let is_result = cold.remade.iter().any(|path| old.written.contains(&in_old(path)));
            return Ok((cold.is_identical || is_result || cold.seconds > seconds(new)).then_some(cold.remade));
        }
        let Some(old_cold) = self.run_without(Which::Old, input, &cold.remade, [old, new])? else { return Ok(None) };
        let prints_the_same =
            old_cold.answer.stdout.is_same(&old_answer.stdout) && is_much_longer(old_cold.seconds, seconds(old));
        // Else they are data, which a program may make up when it finds none.
        if !(cold.is_identical
            || old_cold.is_identical
            || prints_the_same
            || cold.answer.stdout.is_same(&old_cold.answer.stdout) && is_much_longer(cold.seconds, seconds(new)))
        {
            return Ok(None);
        }
        let making = [old_cold.seconds - seconds(old), cold.seconds - seconds(new)].map(|it| it.max(0.0));
        let makes_the_same =
            cold.answer.stdout.is_same(&old_cold.answer.stdout) && cold.is_identical == old_cold.is_identical;
        if !makes_the_same || is_much_longer(making[0], making[1]) || is_much_longer(making[1], making[0]) {
            return Ok(Some(cold.remade));
        }
        if is_much_longer(cold.seconds, seconds(new)) {
            let [old, new] = [old_cold.seconds, cold.seconds].map(|it| Unit::Seconds.show(it));
            input.cache_note = Some(format!(
                "Both sides were timed with {}, which spares them work. Without it one run took {old} on the old side and {new} on the new. To time that, have `prepare` remove it.",
                self.names(cold.remade.iter().map(|path| self.new.view.paths.copy.join(path)))
            ));
        }
        Ok(None)
    }

    pub fn names(&self, paths: impl Iterator<Item = PathBuf>) -> String {
        let names: Vec<String> =
            paths.map(|path| self.store.show(self.new.view.paths.in_project(&path))).take(3).collect();
        clip(&names.join(", "), 200)
    }
}
