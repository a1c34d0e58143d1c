//! Says what a cache does to the times, and withholds a gain that may be all of one that cannot be reset.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::caches::{is_much_longer, seconds};
use super::comparison::{Comparison, Input};
use super::outcome::Case;
use super::side::Watched;
use super::views::versions::named_files;
use crate::analysis::statistics::{Verdict, median};
use crate::model::notice::Code;
use crate::model::ownership::is_foreign;
use crate::model::units::Unit;
use crate::store::{files, kinds};

const REMOVE_IT: &str = "It lies outside the project, so have `prepare` remove it.";

struct Note {
    text: String,
    /// The timed runs may owe all of their gain to it.
    may_be_all: bool,
}

fn is_in_scratch_space(path: &Path) -> bool {
    let folders = [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into(), "/dev/shm".into()];
    kinds::is_named_cache(path) || folders.iter().any(|it| path.starts_with(it))
}

impl Comparison {
    /// Files beyond the views cannot be reset. These are the ones that a program could keep its answer in.
    fn read_beyond<'a>(&'a self, run: &'a Watched, input: &Input) -> impl Iterator<Item = &'a PathBuf> {
        let named: BTreeSet<PathBuf> = named_files(&input.new.launch, &input.new.launch.argv).collect();
        run.accesses.read.iter().filter(move |path| {
            self.new.view.is_outside(path)
                && kinds::may_be_cache(path)
                && (!kinds::is_setting(path) || is_in_scratch_space(path))
                && !(kinds::is_system(path) || is_foreign(&path.to_string_lossy()) || named.contains(*path))
        })
    }

    /// Of a file beyond the views that the new side finds, and the old side does not.
    fn found_beyond(&self, input: &Input, edited_at: Option<SystemTime>) -> Option<Note> {
        let [old, new] = input.first_runs.as_ref()?;
        let is_younger = |path: &Path| edited_at.is_some() && files::modified(path) > edited_at;
        let found = self
            .read_beyond(new, input)
            .filter(|it| !new.prepared.written.contains(*it) && !old.accesses.read.contains(*it));
        let note = |path: &PathBuf| {
            let (whose, may_be_all) = match () {
                _ if old.written.contains(path) => ("the old side wrote", true),
                _ if is_younger(path) => ("was written after your edit", true),
                _ => ("the old side does not", is_in_scratch_space(path).then_some(false)?),
            };
            Some(Note {
                text: format!(
                    "The new side reads {}, which {whose}, and which may hold its answer. {REMOVE_IT}",
                    path.display()
                ),
                may_be_all,
            })
        };
        found.filter_map(note).max_by_key(|it| it.may_be_all)
    }

    /// Of what the new side's first run left beyond the views, if only that run did not gain. `timed_s` is by side.
    fn left_beyond(&self, input: &Input, timed_s: [f64; 2]) -> Option<Note> {
        let [old, new] = input.first_runs.as_ref()?;
        // Both first runs are slower for being watched, and for compiling their modules.
        let extra = (seconds(new) - timed_s[1]) - (seconds(old) - timed_s[0]).max(0.0);
        (is_much_longer(seconds(new), timed_s[1]) && extra > 0.5 * (timed_s[0] - timed_s[1]).abs()).then_some(())?;
        let [first, later] = [seconds(new), timed_s[1]].map(|it| Unit::Seconds.show(it));
        let times = format!("The new side's first run took {first}, and later ones {later}");
        // A file that `prepare` removes holds nothing of the first run, which was then slow by chance.
        let is_removed = |path: &PathBuf| {
            input.second_run.as_ref().is_some_and(|second| second.prepared.written.contains(path))
                && path.metadata().and_then(|it| it.created()).is_ok_and(|at| at > new.ended_at)
        };
        let left: Vec<PathBuf> =
            self.reused_by(input).filter(|it| self.new.view.is_outside(it) && !is_removed(it)).cloned().collect();
        let server = new.accesses.peers.first().filter(|_| self.given.load.is_none() && extra > timed_s[1] + 0.05);
        match (left.is_empty(), server) {
            (false, _) => Some(Note {
                text: format!("{times}, as they find {}. {REMOVE_IT}", self.names(left.into_iter())),
                may_be_all: true,
            }),
            (_, Some(server)) => Some(Note {
                text: format!("{times}. If {server} keeps its answer, have `prepare` clear that."),
                may_be_all: false,
            }),
            _ => None,
        }
    }

    fn reused_by<'a>(&'a self, input: &'a Input) -> impl Iterator<Item = &'a PathBuf> {
        input.first_runs.iter().zip(&input.second_run).flat_map(|([_, first], second)| self.reused(first, second))
    }

    /// Of what a run leaves in its view, which the timed runs do not find. `timed_s` is the least of those.
    fn left_inside(&self, input: &Input, timed_s: f64) -> Option<Note> {
        let later = input.later_s?;
        is_much_longer(timed_s, later).then(|| {
            let (names, [first, later]) = (self.names(self.reused_by(input).cloned()), [timed_s, later].map(|it| Unit::Seconds.show(it)));
            let text = format!("The new side's first run takes {first}, and a later one {later}, as it finds {names}. First runs were timed. To time later ones, have `prepare` run the command.");
            Note { text, may_be_all: false }
        })
    }

    /// `edited_at` is the time of the last edit.
    pub fn warn_of_caches(&mut self, inputs: &[Input], edited_at: Option<SystemTime>) {
        let of_input = |(input, case): (&Input, &Case)| {
            let (old, new): (Vec<f64>, Vec<f64>) = case.walls().into_iter().unzip();
            let timed_s = (!old.is_empty()).then(|| [median(&old), median(&new)])?;
            let kept = input.cache_note.clone().map(|text| Note { text, may_be_all: false });
            let notes = [
                kept,
                self.left_inside(input, new.iter().copied().fold(f64::MAX, f64::min)),
                self.found_beyond(input, edited_at),
                self.left_beyond(input, timed_s),
            ];
            notes.into_iter().flatten().max_by_key(|it| it.may_be_all)
        };
        let notes = inputs.iter().zip(&self.outcome.cases).filter_map(of_input);
        let Some(Note { text, may_be_all }) = notes.max_by_key(|it| it.may_be_all) else { return };
        if may_be_all && matches!(self.outcome.verdict(), Verdict::Faster | Verdict::Mixed) {
            self.outcome.withheld = Some("the gain may be a cache's.".into());
        }
        self.outcome.cache = Some(text.clone());
        self.warnings.push(Code::CachedResult.says(text));
    }
}
