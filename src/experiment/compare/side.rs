//! One side of a comparison: a version in its view, built and ready to run.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant, SystemTime};

use super::views::View;
use super::views::versions::{Version, Versions};
use crate::error::{Error, IoContext, Result};
use crate::experiment::building::{self, Site};
use crate::experiment::trials::run_preparation;
use crate::experiment::workload::Workload;
use crate::model::execution::Execution;
use crate::process::control::Control;
use crate::process::execute_whole;
use crate::process::guard::accesses::Accesses;
use crate::process::guard::settings::Watch;
use crate::process::plan::{Launch, Plan};
use crate::store::run::Run;
use crate::store::{BUILDS, Store, kinds, scratch};

pub struct Side {
    /// `old` or `new`.
    pub name: &'static str,
    pub view: View,
    /// With the copy's paths.
    pub workload: Workload,
    prepare: Option<Plan>,
    /// Of its build.
    pub built: Accesses,
    pub build_time: Duration,
    /// What it runs from beyond its copy must be older.
    pub ready_at: SystemTime,
}

/// What an untimed run starts from.
#[derive(Clone, Copy)]
pub enum Begin<'a> {
    Afresh,
    /// Without these files. It may then write and connect beyond its view only as in the accesses.
    Without(&'a [PathBuf], &'a Accesses),
    /// From what the run before it left.
    AsLeft,
}

/// An untimed run, and what it did.
pub struct Watched {
    pub execution: Execution,
    pub accesses: Accesses,
    /// Those of `prepare`.
    pub prepared: Accesses,
    pub ended_at: SystemTime,
    /// The files that it made, changed or removed, in its view and beyond.
    pub written: BTreeSet<PathBuf>,
    /// The programs that it, or `prepare`, wrote and then ran.
    pub built: Vec<PathBuf>,
}

/// What making a side needs.
#[derive(Clone, Copy)]
pub struct SideMaker<'a> {
    pub store: &'a Store,
    pub run: &'a Run,
    pub control: &'a Control,
    pub prepare: Option<&'a Plan>,
}

impl SideMaker<'_> {
    /// Cargo starts from the builds of `neighbour`, to spare it the dependencies.
    pub fn make(
        self,
        name: &'static str,
        (versions, version): (&Versions, Version),
        workload: &Workload,
        neighbour: Option<&Side>,
    ) -> Result<Side> {
        let Self { store, run, control, .. } = self;
        let mut view = View::new(versions, version)?;
        let (moved, place) = (view.paths.workload(workload, name), view.paths.place.clone());
        let (mut workload, mut built) = (moved.clone(), Accesses::default());
        let began = Instant::now();
        if building::is_needed(&moved) {
            let seed =
                neighbour.map_or_else(|| store.state_folder(), |it| Ok(it.view.paths.place.clone()))?.join(BUILDS);
            let site = Site {
                folder: place.join(BUILDS),
                root: view.paths.copy.clone(),
                guard: Some(view.guard(Watch::Accesses)),
            };
            workload = loop {
                view.begin(true)?;
                view.start.expect_changes();
                if building::uses_cargo(&moved) {
                    // Without it the build only takes longer.
                    let _ = scratch::remove(&site.folder);
                    crate::process::output_of(Command::new("cp").arg("-a").arg(&seed).arg(&place));
                }
                let outcome = building::build(store, run, &view.with_python_path(&moved), &site, control);
                built = view.take_accesses();
                view.forget_listings();
                control.check()?;
                if !view.repair_for_rerun(store, outcome.is_err())? {
                    break outcome.map_err(|error| match error {
                        Error::BuildFailed { how, .. } => {
                            Error::BuildFailed { side: Some(name), how: view.paths.shown(&how) }
                        }
                        other => other,
                    })?;
                }
            };
            view.start.adopt(|path| !path.starts_with(&view.paths.temporary), Default::default())?;
        }
        workload.launch.program = view.paths.in_copy(&workload.launch.program);
        let prepare = self.prepare.map(|plan| Plan { launch: view.paths.launch(&plan.launch, name), ..plan.clone() });
        if prepare.is_none() {
            require_program(&workload.launch, &view)?;
        }
        Ok(Side { name, view, workload, prepare, built, build_time: began.elapsed(), ready_at: SystemTime::now() })
    }
}

fn require_program(launch: &Launch, view: &View) -> Result<()> {
    let problem = || format!("one version has no {}. Give a `build` that makes it.", view.paths.shown(&launch.argv[0]));
    // A baseline's program outside the project is restored later.
    let is_missing = !launch.program.exists() && launch.program.starts_with(&view.paths.place);
    if is_missing { Err(Error::argument("command", problem())) } else { Ok(()) }
}

fn change_time(path: &Path) -> Option<SystemTime> {
    let file = path.metadata().ok()?;
    Some(SystemTime::UNIX_EPOCH + Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32))
}

impl Side {
    /// A folder for what a run prints, or a profiler writes. The guard would refuse one among the saved runs.
    pub fn folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.view.paths.place.join(name);
        scratch::remove(&folder).and_then(|()| std::fs::create_dir(&folder)).doing("create", &folder).map(|()| folder)
    }

    fn prepare(&self, watch: Watch, control: &Control) -> Result<()> {
        let plan = self.prepare.as_ref().map(|plan| self.view.guarded(plan, watch));
        run_preparation(plan.as_ref(), control).map_err(|error| error.reworded(|text| self.view.paths.shown(text)))
    }

    /// Brings the files back to those that every run starts from, and gives the plan behind its guard.
    pub fn ready(&mut self, plan: &Plan, control: &Control) -> Result<Plan> {
        self.view.start.reset_as_before()?;
        self.prepare(Watch::Nothing, control)?;
        Ok(self.view.guarded(plan, Watch::Nothing))
    }

    pub fn run(&mut self, plan: &Plan, control: &Control) -> Result<Execution> {
        execute_whole(&self.ready(plan, control)?, control)
    }

    /// With the files that the run before it left.
    pub fn run_as_left(&self, plan: &Plan, control: &Control) -> Result<Execution> {
        self.prepare(Watch::Nothing, control)?;
        execute_whole(&self.view.guarded(plan, Watch::Nothing), control)
    }

    /// The view must be as `begin` says. `named` are files that it may write, wherever they lie.
    pub fn watch(&mut self, plan: &Plan, begin: Begin<'_>, named: &[PathBuf], control: &Control) -> Result<Watched> {
        self.prepare(Watch::Accesses, control)?;
        let (prepared, mut watch) = (self.view.take_accesses(), Watch::Accesses);
        require_program(&plan.launch, &self.view)?;
        if let Begin::Without(files, known) = begin {
            self.view.start.expect_changes();
            let is_own =
                |path: &&PathBuf| path.parent().is_some_and(|it| it.canonicalize().is_ok_and(|real| real == it));
            files.iter().filter(is_own).try_for_each(|path| scratch::remove(path).doing("remove", path))?;
            watch = Watch::Confined(Accesses {
                written: known.written.clone(),
                peers: known.peers.clone(),
                ..Accesses::default()
            });
        }
        let is_as_at_start = self.prepare.is_none() && matches!(begin, Begin::Afresh);
        let before = (!is_as_at_start).then(|| self.view.start.now());
        let named: Vec<_> =
            named.iter().filter(|it| self.view.is_outside(it)).map(|it| (it, change_time(it))).collect();
        let execution = execute_whole(&self.view.guarded(plan, watch), control)?;
        let mut accesses = self.view.take_accesses();
        // A profiler's agents have their files there.
        plan.farewell_folder.iter().flat_map(|it| it.canonicalize()).for_each(|folder| accesses.forget_under(&folder));
        let mut written =
            before.map_or_else(|| self.view.start.changed_files(), |it| self.view.start.now().files_changed_since(&it));
        let beyond = accesses.written.iter().filter(|path| self.view.is_outside(path) && path.is_file());
        let beyond = beyond.chain(named.iter().filter(|(path, then)| change_time(path) != *then).map(|it| it.0));
        written.extend(beyond.cloned());
        let ran = accesses.read_back.iter().chain(accesses.read.intersection(&prepared.written));
        let built = ran.filter(|path| kinds::is_runnable(path) && !kinds::is_bytecode(path)).cloned().collect();
        Ok(Watched { execution, accesses, prepared, ended_at: SystemTime::now(), written, built })
    }

    /// Whether a tool made it on the way to running the program. It then stays, as a build's files do.
    fn is_built(&self, path: &Path, run: &Watched) -> bool {
        let Ok(inside) = path.strip_prefix(&self.view.paths.copy) else { return kinds::is_bytecode(path) };
        let is_in_build =
            || kinds::is_runnable(path) || inside.iter().any(|part| kinds::is_build_folder(part.as_ref()));
        kinds::is_bytecode(inside)
            || (kinds::is_installed(inside) && !kinds::is_runtime_cache(inside))
            || (!run.built.is_empty() && is_in_build())
    }

    /// After its first run.
    pub fn keep_what_was_built(&mut self, run: &Watched) -> Result<()> {
        let built: BTreeSet<PathBuf> = run
            .written
            .iter()
            .chain(&run.prepared.written)
            .filter(|it| self.is_built(it, run) && !it.is_dir())
            .cloned()
            .collect();
        if built.is_empty() { Ok(()) } else { self.view.start.adopt(|path| built.contains(path), Default::default()) }
    }

    /// The written files that a later run could take its answer from.
    pub fn leftovers<'a>(&'a self, run: &'a Watched) -> impl Iterator<Item = &'a PathBuf> {
        run.written.iter().filter(|path| !self.is_built(path, run) && !kinds::is_installed(path))
    }

    /// Whether a written file is a part of the answer, and no tool's own notes.
    pub fn is_result(&self, path: &Path, run: &Watched) -> bool {
        let paths = &self.view.paths;
        let (real, home) = (paths.in_project(path), std::env::home_dir().unwrap_or_default());
        let folder =
            [&paths.root, &home].into_iter().find(|it| real.starts_with(it) && it.is_absolute()).map(PathBuf::as_path);
        let inside = folder.or(real.parent()).and_then(|folder| real.strip_prefix(folder).ok()).unwrap_or(&real);
        let is_in_hidden_home = folder == Some(&home) && inside.as_os_str().as_encoded_bytes().starts_with(b".");
        let is_deep_in_temporary = path.strip_prefix(&paths.temporary).is_ok_and(|it| it.iter().count() > 1);
        let is_cached =
            || path.ancestors().skip(1).take(inside.iter().count().saturating_sub(1)).any(kinds::is_build_cache);
        !self.is_built(path, run)
            && !kinds::is_tools_note(inside)
            && !is_in_hidden_home
            && !is_deep_in_temporary
            && !is_cached()
    }

    /// A program or a named file beyond the copy that it has used, and that has changed since its build.
    pub fn changed_beyond(&self, run: &Watched, named: &[PathBuf]) -> Option<PathBuf> {
        let program = self.workload.launch.program.canonicalize().ok();
        let read = run.accesses.read.iter().filter(|path| kinds::is_runnable(path) && !kinds::is_bytecode(path));
        let used = read.chain(named).chain(&program).filter(|path| !path.starts_with(&self.view.sandbox.path));
        let mut inputs = used.filter(|path| !run.written.contains(*path) && !run.prepared.written.contains(*path));
        inputs.find(|path| path.is_file() && change_time(path) > Some(self.ready_at)).cloned()
    }
}
