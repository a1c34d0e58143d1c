//! The untimed runs of each input. They are watched, and make the checks that are too slow for every pair.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::answers::answer::Answer;
use super::answers::content::{Content, LONGEST_TEXT};
use super::checks::complaint;
use super::comparison::{Comparison, Input, Which};
use super::profiling::Recorder;
use super::requests::Requests;
use super::side::{Begin, Watched};
use super::views::versions::named_files;
use crate::error::{Error, Result};
use crate::experiment::trials::stdout_of;
use crate::experiment::workload::went_well;
use crate::model::execution::Execution;
use crate::process::guard::settings::Watch;
use crate::process::plan::Plan;
use crate::profilers::sampler::Sampling;
use crate::store::run::Run;
use crate::store::{files, kinds};

#[derive(PartialEq)]
enum Next {
    GoOn,
    Stop,
    /// The files or the commands have changed.
    Again,
}

#[derive(Default)]
pub struct Warmed {
    pub inputs: Vec<Input>,
    pub goes_on: bool,
    /// Of the old side's stdout on the last input, as if it had run in the project.
    pub old_sha256: BTreeSet<String>,
    /// The files that have been tried as caches.
    probed: BTreeSet<PathBuf>,
}

impl Comparison {
    pub fn warm_up(&mut self, run: &mut Run) -> Result<Warmed> {
        self.control.enter("warming up");
        let mut warmed = Warmed::default();
        loop {
            let mut inputs = self.inputs()?;
            self.outcome.start(inputs.iter().map(|input| run.secrets.mask(&input.label)));
            let (count, mut next) = (inputs.len(), Next::GoOn);
            for (index, input) in inputs.iter_mut().enumerate() {
                if next == Next::GoOn {
                    next = self.warm_up_input(run, &mut warmed, (index, count), input)?;
                }
            }
            if next != Next::Again {
                return Ok(Warmed { inputs, goes_on: next == Next::GoOn, ..warmed });
            }
        }
    }

    pub fn require_old(&self, execution: &Execution) -> Result<()> {
        if went_well(execution, &self.old.workload) {
            return Ok(());
        }
        let (how, said) = (execution.describe_exit(), complaint(&self.old, execution));
        let from = "It ran in a copy of the project.";
        Err(match self.task.revision {
            Some(_) => Error::argument(
                "revision",
                format!("the command {how} there. {said} {from} If something must be built first, give `build`."),
            ),
            None => Error::argument(
                "baseline",
                format!(
                    "the old version no longer runs as it did: it {how}. {said} {from} Check the files that it needs, or take a new baseline."
                ),
            ),
        })
    }

    /// An untimed run. It is made again if it shows that the view lacks something.
    pub fn watch(&mut self, which: Which, plan: &Plan, begin: Begin<'_>) -> Result<(Watched, Answer)> {
        let (store, control, named) = (self.store.clone(), self.control.clone(), self.named_outputs());
        loop {
            let side = self.side_mut(which);
            side.view.begin(!matches!(begin, Begin::AsLeft))?;
            let outcome = side.watch(plan, begin, &named, &control);
            control.check()?;
            let has_failed = !outcome.as_ref().is_ok_and(|run| went_well(&run.execution, &side.workload));
            let is_ordinary = matches!(begin, Begin::Afresh);
            if matches!(begin, Begin::AsLeft) || !side.view.repair_for_rerun(&store, has_failed && is_ordinary)? {
                let run = outcome?;
                if which == Which::Old && is_ordinary {
                    self.require_old(&run.execution)?;
                }
                let answer = self.answer_of(self.side(which), plan, &run);
                return Ok((run, answer));
            }
        }
    }

    /// Under the profiler where that saves a long run later, unless the program then does anything else.
    fn first_run(&mut self, which: Which, plan: &Plan) -> Result<(Watched, Answer)> {
        if let Some(sha256) = self.profiles_first_runs.take() {
            match self.profiled_run(which, plan, sha256.as_ref().filter(|_| which == Which::Old)) {
                Ok(Some(watched)) => {
                    self.profiles_first_runs = Some(sha256);
                    return Ok(watched);
                }
                Err(Error::Cancelled) => return Err(Error::Cancelled),
                _ => {}
            }
        }
        self.first_profiles[usize::from(which == Which::New)] = None;
        self.watch(which, plan, Begin::Afresh)
    }

    fn profiled_run(
        &mut self,
        which: Which,
        plan: &Plan,
        sha256: Option<&String>,
    ) -> Result<Option<(Watched, Answer)>> {
        let sampling = Sampling { launch: plan.launch.clone(), ..Sampling::default() };
        let (recorder, folder) =
            (Recorder::new(&self.store, sampling, &self.control)?, self.side(which).folder("first")?);
        let (run, answer) = self.watch(which, &recorder.instrument(plan, &folder)?, Begin::Afresh)?;
        let is_as_before = sha256.is_none_or(|it| self.digests_of_old(plan, &run).contains(it));
        if !is_as_before || !went_well(&run.execution, &self.side(which).workload) {
            return Ok(None);
        }
        let recording = recorder.finish(folder, run.execution.clone(), &self.control)?;
        self.first_profiles[usize::from(which == Which::New)] = Some(recording);
        Ok(Some((run, answer)))
    }

    /// Of its stdout as it is, and as if it had run in the project.
    fn digests_of_old(&self, plan: &Plan, run: &Watched) -> [String; 2] {
        let in_project = files::sha256(self.old.view.paths.shown(&stdout_of(plan)).as_bytes());
        [run.execution.answering().stdout.sha256.clone(), in_project]
    }

    /// With how `check` failed after it.
    fn first_new_run(&mut self, input: &Input, old: &Watched) -> Result<(Watched, Answer, Option<String>)> {
        loop {
            let (mut run, mut answer) = self.first_run(Which::New, &input.new)?;
            // A script that only this side writes and reads may be its answer, saved.
            let in_old = |path: &Path| self.old.view.paths.in_copy(&self.new.view.paths.in_project(path));
            let is_olds_too = |path: PathBuf| old.accesses.read.contains(&path) || old.built.contains(&path);
            run.built.retain(|path| !kinds::is_code(path) || is_olds_too(in_old(path)));
            // To leave alone what the old side reads and writes back is no difference, if it comes to the same.
            let is_updated = |path: &&PathBuf| old.accesses.read.contains(&self.old.view.paths.in_copy(path));
            let untouched: Vec<PathBuf> = input.expected.unwritten(&answer).filter(is_updated).cloned().collect();
            let content = |path: &PathBuf| {
                Content::of_file(&self.new.view.paths.in_copy(path), &self.new.view.paths, LONGEST_TEXT)
            };
            answer.files.extend(untouched.iter().map(|path| (path.clone(), content(path))));
            self.new.keep_what_was_built(&run)?;
            let Some(check) = self.check.as_ref().filter(|_| went_well(&run.execution, &self.new.workload)) else {
                return Ok((run, answer, None));
            };
            let plan = Plan { launch: self.new.view.paths.launch(&check.launch, self.new.name), ..check.clone() };
            let checked = crate::process::execute_whole(&self.new.view.guarded(&plan, Watch::Accesses), &self.control)?;
            if !self.new.view.repair_for_rerun(&self.store, checked.exit_code != Some(0))? {
                let failure = || format!("`check` {}. {}", checked.describe_exit(), complaint(&self.new, &checked));
                return Ok((run, answer, (checked.exit_code != Some(0)).then(failure)));
            }
        }
    }

    fn warm_up_input(
        &mut self,
        run: &mut Run,
        warmed: &mut Warmed,
        (index, count): (usize, usize),
        input: &mut Input,
    ) -> Result<Next> {
        let (old, old_answer) = self.first_run(Which::Old, &Plan { digests_stdout: true, ..input.old.clone() })?;
        self.old.keep_what_was_built(&old)?;
        self.check_old_beyond(&old, &input.old)?;
        let stdout = stdout_of(&input.old);
        if index + 1 == count {
            warmed.old_sha256.extend(self.digests_of_old(&input.old, &old));
        }
        let harness = self.choose_figures(&stdout)?;
        if !self.tell_names_apart(&stdout)? {
            return Ok(Next::Again);
        }
        input.expected = self.expect(&old, old_answer.clone(), harness.is_some())?;
        input.served = harness.and_then(Requests::counted_by);

        let (new, answer, failed_check) = self.first_new_run(input, &old)?;
        run.record.execution = Some(new.execution.clone());
        if !self.accept_ending(input, &new.execution) {
            return Ok(Next::Stop);
        }
        if !self.tell_names_apart(&stdout_of(&input.new))? {
            return Ok(Next::Again);
        }
        self.run_as_left(input, &new)?;
        if self.drop_caches(input, &mut warmed.probed, [(&old, &old_answer), (&new, &answer)])? {
            return Ok(Next::Again);
        }
        // It may print how much it got done.
        let prints_other = input.expected.stdout_difference(&answer.stdout).is_some();
        if prints_other && self.reader.is_none() && self.shows_a_fixed_time(input)? {
            self.give_up_on_load();
            return Ok(Next::Stop);
        }
        let more_failures = input.count_requests().and_then(|_| input.served.as_ref()?.difference());
        self.outcome.difference = more_failures
            .or(self.difference(input, &answer, true, [&old, &new].map(|it| it.execution.usage.wall_s))?)
            .or(failed_check);
        self.list_figures(run, index, input)?;
        (input.answer, input.first_runs) = (answer, Some([old, new]));
        Ok(if self.outcome.difference.is_none() && !self.outcome.is_blind() { Next::GoOn } else { Next::Stop })
    }

    /// What a build writes beyond its copy belongs to both sides, so the later build would be timed against itself.
    fn check_old_beyond(&self, old: &Watched, plan: &Plan) -> Result<()> {
        let named: Vec<PathBuf> =
            named_files(&plan.launch, &plan.launch.argv).filter(|_| !self.old.view.sandbox.can_watch).collect();
        match self.old.changed_beyond(old, &named).filter(|_| self.new.workload.is_built) {
            Some(path) => Err(Error::unavailable(
                format!(
                    "The build writes {}, outside the project, so both sides would run one version.",
                    path.display()
                ),
                "Have it write into the project, and name that file in `command`.",
            )),
            None => Ok(()),
        }
    }

    /// An error if something that both sides use in place has changed while they ran.
    pub fn check_undisturbed(&self, inputs: &[Input]) -> Result<()> {
        let runs = inputs.iter().flat_map(|input| input.first_runs.iter().map(move |runs| (input, runs)));
        let mut sides =
            runs.flat_map(|(input, [old, new])| [(&self.old, &input.old, old), (&self.new, &input.new, new)]);
        let changed = sides.find_map(|(side, plan, run)| {
            let is_read = |path: &PathBuf| run.accesses.read.contains(path) || Some(path) == plan.launch.stdin.as_ref();
            side.changed_beyond(run, &Vec::from_iter(named_files(&plan.launch, &plan.launch.argv).filter(is_read)))
        });
        changed.map_or(Ok(()), |path| {
            Err(Error::unavailable(
                format!("{} changed during the comparison.", self.store.show(path)),
                "Compare again, and leave it alone meanwhile.",
            ))
        })
    }
}
