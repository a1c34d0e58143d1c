//! Decides what of each run is compared, and says what was.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::answers::answer::{Answer, ExpectedAnswer};
use super::answers::content::{Content, LONGEST_TEXT};
use super::answers::expected::{Expected, Likeness};
use super::comparison::{Comparison, Input, Which};
use super::side::{Begin, Side, Watched};
use crate::error::{Error, Result};
use crate::experiment::trials::trial_folder;
use crate::experiment::workload::went_well;
use crate::formats::{sqlite, test_runners};
use crate::gate::workload_checks::shell_hint;
use crate::model::execution::{Ending, Execution};
use crate::model::notice::Code;
use crate::model::units::clip;
use crate::process::guard::settings::Barrier;
use crate::process::plan::Plan;
use crate::store::{files, kinds};

/// Output that holds a rounded time may have been the same a few times by chance.
const MOST_RERUNS: usize = 4;
const MOST_TEXT: usize = 64 << 20;

/// On one line.
pub fn complaint(side: &Side, execution: &Execution) -> String {
    let words = side.view.paths.shown(execution.complaint());
    let words = words.split_whitespace().collect::<Vec<_>>().join(" ");
    // The end names the cause.
    words
        .char_indices()
        .rev()
        .nth(400)
        .and_then(|(at, _)| words[at..].split_once(' '))
        .map_or(words.clone(), |it| it.1.into())
}

impl Comparison {
    pub fn stdout_of(&self, side: &Side, plan: &Plan, execution: &Execution) -> Content {
        let saved = std::fs::read(trial_folder(plan).join("stdout.txt")).unwrap_or_default();
        Content::of_stdout(&execution.answering().stdout, &saved, &side.view.paths, |text| {
            let text = test_runners::without_times(text);
            self.reader.as_ref().map_or(text.to_string(), |reader| reader.without_figures(&text))
        })
    }

    /// The files that `files` and `check` name, by their paths in the project.
    pub fn named_outputs(&self) -> Vec<PathBuf> {
        let words = self.check.iter().flat_map(|check| check.launch.argv.iter().chain(&self.given.launch.argv));
        let in_words = words.flat_map(|word| word.split([' ', '='])).map(|word| self.given.launch.cwd.join(word));
        in_words.filter_map(|path| files::in_real_folder(&path)).chain(self.files.clone()).collect()
    }

    /// Right after the run, while its files are there.
    pub fn answer_of(&self, side: &Side, plan: &Plan, run: &Watched) -> Answer {
        let (paths, named, mut room) = (&side.view.paths, self.named_outputs(), MOST_TEXT);
        let mut answer = Answer { stdout: self.stdout_of(side, plan, &run.execution), ..Answer::default() };
        for path in run.written.iter().map(|path| sqlite::main_file(path)) {
            let real = paths.in_project(&path);
            let is_wanted = named.contains(&real) || (self.task.compares_output() && side.is_result(&path, run));
            if is_wanted && !answer.files.contains_key(&real) {
                let content = Content::of_file(&path, paths, room.min(LONGEST_TEXT));
                room -= content.text.as_ref().map_or(0, String::len).min(room);
                answer.files.insert(self.in_new_project(real), content);
            }
        }
        answer
    }

    /// The sides may come from two checkouts.
    fn in_new_project(&self, path: PathBuf) -> PathBuf {
        let [old, new] = [&self.old, &self.new].map(|side| &side.view.paths.root);
        let inside = path.strip_prefix(old).ok().filter(|_| !path.starts_with(new));
        inside.map(|inside| new.join(inside)).unwrap_or(path)
    }

    /// A file that a run adds to can be compared only if both sides had the same before.
    fn starts_differ(&self, path: &Path, old: &Watched, end: &Content) -> bool {
        let [then, now] = [&self.old, &self.new].map(|side| side.view.origin(&side.view.paths.in_copy(path)));
        let content =
            |origin: Option<PathBuf>| origin.map(|it| Content::of_file(&it, &self.old.view.paths, LONGEST_TEXT));
        if then == now {
            return false;
        }
        let (then, now) = (content(then).unwrap_or(Content::of_text(String::new())), content(now).unwrap_or_default());
        let is_appended = then.text.as_ref().zip(end.text.as_ref()).is_some_and(|(then, end)| {
            end.len() > then.len() && end.starts_with(then) && (!then.is_empty() || kinds::is_log(path))
        });
        (is_appended || old.accesses.read.contains(&self.old.view.paths.in_copy(path))) && !then.is_same(&now)
    }

    /// From the old side's first run. `is_measurement` if a harness or a load tool made the output.
    pub fn expect(&self, old: &Watched, answer: Answer, is_measurement: bool) -> Result<ExpectedAnswer> {
        if let Some(path) = self.files.iter().find(|path| !answer.files.contains_key(*path)) {
            let problem =
                format!("the old version did not write {}. Paths start at the project.", self.store.show(path));
            return Err(Error::argument("files", problem));
        }
        let compares = self.task.compares_output() && !is_measurement;
        let stdout = compares.then(|| Expected::new(answer.stdout));
        let mut expected = ExpectedAnswer { stdout, may_remove_others: !compares, ..ExpectedAnswer::default() };
        let named = self.named_outputs();
        for (path, content) in answer.files {
            let (own, is_named) = (self.old.view.paths.in_copy(&path), named.contains(&path));
            let is_result = compares && self.old.is_result(&own, old) && !self.starts_differ(&path, old, &content);
            expected.required.extend(is_named.then(|| path.clone()));
            expected.optional.extend((!is_named && old.accesses.read_back.contains(&own)).then(|| path.clone()));
            if is_result || self.files.contains(&path) {
                expected.files.insert(path, Expected::new(content));
            }
        }
        Ok(expected)
    }

    /// False if the comparison cannot go on, and the outcome then says why.
    pub fn accept_ending(&mut self, input: &Input, new: &Execution) -> bool {
        if new.answering().ending != Ending::TimedOut && !went_well(new, &self.new.workload) {
            let how = if new.answering().stdout.has_expected {
                new.describe_exit()
            } else {
                "did not print `expect_output`".into()
            };
            let hint = shell_hint(&input.new.launch.argv).map(|hint| hint + " ").unwrap_or_default();
            self.outcome.difference = Some(format!("The new build {how}. {hint}{}", complaint(&self.new, new)));
        }
        new.answering().ending != Ending::TimedOut && self.outcome.difference.is_none()
    }

    /// How `new` differs from all that the old side does. `has_files` unless it is of a timed run. `run_s` is what
    /// each side took.
    pub fn difference(
        &mut self,
        input: &mut Input,
        new: &Answer,
        has_files: bool,
        run_s: [f64; 2],
    ) -> Result<Option<String>> {
        if let Some(expected) = &mut input.expected.stdout {
            while expected.excuse_running_time(&new.stdout, run_s) {}
        }
        let store = self.store.clone();
        let found = |expected: &ExpectedAnswer| {
            expected
                .stdout_difference(&new.stdout)
                .or_else(|| has_files.then(|| expected.file_difference(&store, new)).flatten())
        };
        for rerun in 1..=MOST_RERUNS {
            if found(&input.expected).is_none() {
                break;
            }
            // The sides lie at two paths, and so what depends on the path is no difference.
            let is_elsewhere = rerun == MOST_RERUNS && self.old.view.sandbox.barrier == Barrier::Mounts;
            let launch = if is_elsewhere {
                self.old.view.paths.by_the_projects_path(&input.old.launch)
            } else {
                input.old.launch.clone()
            };
            let old = match self.watch(Which::Old, &Plan { launch, ..input.old.clone() }, Begin::Afresh) {
                Err(Error::Argument { .. }) if is_elsewhere => break,
                watched => watched?.1,
            };
            input.expected.stdout.iter_mut().for_each(|expected| expected.learn(&old.stdout));
            input.expected.learn_files(&old);
        }
        Ok(found(&input.expected))
    }

    /// Fills in what was checked, and what was not.
    pub fn list_checks(&mut self, inputs: &[Input]) {
        let stdouts = || inputs.iter().map(|input| (input.expected.stdout.as_ref(), &input.answer.stdout));
        let varies = stdouts().any(|(expected, _)| expected.is_some_and(Expected::varies));
        let has_stdout = stdouts().all(|(expected, _)| expected.is_some_and(|it| it.has_content() || !it.varies()));
        let is_doubtful =
            stdouts().any(|(expected, new)| expected.is_some_and(|it| it.judge(new) == Likeness::Doubtful));
        let files = || inputs.iter().flat_map(|input| input.expected.compared_files(&input.answer));
        let names = |wanted: bool| {
            let names =
                files().filter(|it| it.1 == wanted).map(|it| self.store.show(it.0)).sorted().dedup().collect_vec();
            match &names[..] {
                [] => None,
                [first, second, _, _, ..] => Some(format!("{first}, {second} and {} more", names.len() - 2)),
                all => Some(all.join(", ")),
            }
            .map(|names| clip(&names, 200))
        };
        let (compared, unsteady) = (names(true), names(false));
        let (has_expected, has_check) = (self.given.expectation.output.is_some(), self.check.is_some());
        let is_served = inputs.iter().all(|input| input.served.is_some());
        let checks = [
            (true, "exit status"),
            (has_stdout, if varies { "the lines of stdout that do not vary" } else { "stdout" }),
            (has_expected, "expect_output"),
            (is_served, "failed requests"),
            (compared.is_some(), "files"),
            (has_check, "check"),
        ];
        let has_answer = |input: &Input| {
            input.expected.stdout.as_ref().is_some_and(Expected::has_content)
                || input.expected.compared_files(&input.answer).any(|it| it.1)
                || input.served.is_some()
        };
        let dropped = inputs.iter().find_map(|Input { expected, answer, .. }| {
            expected.optional.iter().find(|it| expected.files.contains_key(*it) && !answer.files.contains_key(*it))
        });
        let dropped = dropped.map(|path| {
            format!("It no longer writes {}, which the old side writes and reads again.", self.store.show(path))
        });
        let doubtful_file = inputs.iter().find_map(|input| input.expected.doubtful_file(&input.answer));
        let doubtful = is_doubtful.then(|| "stdout".into()).or(doubtful_file.map(|path| self.store.show(path)));
        let why = match inputs.iter().find_map(|input| input.served.as_ref()?.doubt()) {
            _ if has_check => None,
            Some(doubt) => Some(doubt),
            None if has_expected => None,
            None if doubtful.is_some() => doubtful
                .map(|name| format!("In a line of {name} that varies anyway, something has changed that never did.")),
            None if dropped.is_some() => dropped,
            None if inputs.iter().all(has_answer) => None,
            None if !self.task.compares_output() => Some("`check_output` is false.".into()),
            None if self.outcome.harness.is_some() => Some("A harness prints only its figures.".into()),
            None if varies || unsteady.is_some() => Some("All of its output varies from run to run.".into()),
            None => Some("It prints no answer and writes no file.".into()),
        };
        let varying = [varies.then(|| "stdout".into()), unsteady].into_iter().flatten().collect::<Vec<String>>();
        self.warnings.extend((!varying.is_empty()).then(|| {
            Code::OutputVaries.says(format!(
                "Between the old side's own runs these differ, so what varies in them was not compared: {}. To check more, give `check`.",
                varying.join(", ")
            ))
        }));
        self.outcome.checked =
            checks.iter().filter(|(is_made, _)| *is_made).map(|(_, name)| (*name).to_owned()).collect();
        (self.outcome.checked_files, self.outcome.unchecked) = (compared, why);
    }
}
