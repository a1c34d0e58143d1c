//! Where the old side comes from, and how both sides are made ready to run.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use super::copies::outside;
use super::copies::room::Room;
use super::copies::versions::{self, Older, Versions};
use super::old_build::{self, Kept};
use super::side::Side;
use crate::error::{Error, Result};
use crate::experiment::build::Build;
use crate::experiment::building::{self, Cache};
use crate::experiment::trials::run_preparation;
use crate::experiment::workload::Workload;
use crate::process::control::Control;
use crate::process::plan::Plan;
use crate::store::git::{Commit, Repository};
use crate::store::kinds;
use crate::store::run::Run;
use crate::store::tree::files::Tree;
use crate::store::{BUILDS, Store};

pub enum Origin {
    Baseline(Box<Kept>),
    Revision(Repository, Commit),
}

pub struct Staged {
    pub old: Side,
    pub new: Side,
    /// `None` if both run in place.
    pub versions: Option<Versions>,
    /// `None` if they are not known.
    pub edits: Option<Vec<PathBuf>>,
}

/// What making a side needs.
#[derive(Clone, Copy)]
pub struct Workshop<'a> {
    pub store: &'a Store,
    pub run: &'a Run,
    pub control: &'a Control,
    /// A baseline has copies of the programs that it ran from outside the project. A commit has none.
    pub has_kept_programs: bool,
}

impl Workshop<'_> {
    /// Builds `workload` in `room`. Cargo starts from the builds of `neighbour`, to spare it the dependencies.
    pub fn side(self, mut room: Room, workload: &Workload, neighbour: Option<&Side>) -> Result<Side> {
        let (Self { store, run, control, .. }, redirect) = (self, room.redirect.clone());
        if building::uses_cargo(workload) {
            let beside = neighbour.and_then(|side| side.room.as_ref()).map(Room::leave).transpose()?;
            let seed = beside.map_or_else(|| store.state_folder(), |place| Ok(place.into()))?.join(BUILDS);
            // Without it the build only takes longer.
            crate::process::output_of(Command::new("cp").arg("-a").arg(seed).arg(room.leave()?));
        }
        let cache = Cache { folder: room.turn().join(BUILDS), root: redirect.copy.clone() };
        let (moved, began) = (redirect.workload(workload), SystemTime::now());
        let (built, leak) = room.watch(|| building::build(store, run, &moved, &cache, control))?;
        if let Some(path) = leak {
            return Err(old_build::loads_new_code(store, &path));
        }
        let mut built = built?;
        built.launch.program = redirect.path(&built.launch.program);
        if !built.launch.program.exists() {
            let problem = format!("one version has no {}. Give a `build` that makes it.", workload.launch.argv[0]);
            return Err(Error::argument("command", problem));
        }
        if built.is_built {
            let programs = if self.has_kept_programs { Vec::new() } else { outside::named(&built.launch) };
            let packages = outside::package_folders(&built.launch.program);
            outside::check(programs.into_iter().chain(packages), room.stage(), began)?;
            room.built_at = Some(began).filter(|_| !self.has_kept_programs);
        }
        room.link_large_files()?;
        let mut side = Side::new(built, Build::default());
        side.room = Some(room);
        Ok(side)
    }

    /// `lay_out` makes the new side's copy. That comes after the old one's build, so that its files are the newer.
    fn both(
        self,
        versions: Versions,
        older: Older,
        [old, new]: [&Workload; 2],
        lay_out: impl FnOnce(&Versions) -> Result<Room>,
    ) -> Result<Staged> {
        let blame = |which: &'static str| {
            move |error| match error {
                Error::BuildFailed(message) => Error::BuildFailed(message.replacen("The build", which, 1)),
                other => other,
            }
        };
        let old = self.side(older.room, old, None).map_err(blame("The old side's build"))?;
        let mut room = lay_out(&versions)?;
        room.telling = older.differing.iter().map(|path| versions.redirect.copy.join(path)).collect();
        // A file that is gone cannot be seen to be read.
        room.has_read_an_edit = older.edits.iter().any(|path| !versions.present.files.contains_key(path));
        let mut new = self.side(room, new, Some(&old)).map_err(blame("The new side's build"))?;
        let program = &new.workload.launch.program;
        if new.room.as_ref().is_some_and(|room| !program.starts_with(room.stage())) {
            new.build = Build::keep(self.store, &new.workload.launch)?;
        }
        let edits = older.edits.iter().map(|path| versions.present.root.join(path)).collect();
        Ok(Staged { old, new, versions: Some(versions), edits: Some(edits) })
    }
}

impl Origin {
    /// `others` are the untimed commands, and `prepare` is the first of them.
    pub fn stage(
        &self,
        workshop: Workshop<'_>,
        new: &Workload,
        prepare: Option<&Plan>,
        others: &[&[String]],
    ) -> Result<Staged> {
        let store = workshop.store;
        workshop.control.enter("copying both versions");
        match self {
            Self::Baseline(kept) => stage_baseline(workshop, kept, new, prepare, others),
            Self::Revision(repository, commit) => {
                let mut present = versions::scan(store, &repository.root)?;
                present.digest(|_, entry| !entry.is_untracked);
                let versions = Versions::new(store, present, &[new], others, true)?;
                if let Some(path) = versions
                    .named_product()
                    .filter(|_| new.build.is_none() && prepare.is_none() && new.wrapper().is_none())
                {
                    let problem = format!(
                        "{} is built, so no commit holds it. Give the command that makes it, like [\"make\"].",
                        path.display()
                    );
                    return Err(Error::argument("build", problem));
                }
                let older = versions.commit(store, &commit.id)?;
                workshop.both(versions, older, [new, new], Versions::present_beside_commits)
            }
        }
    }
}

fn stage_baseline(
    workshop: Workshop<'_>,
    kept: &Kept,
    new: &Workload,
    prepare: Option<&Plan>,
    others: &[&[String]],
) -> Result<Staged> {
    let Workshop { store, run, control, .. } = workshop;
    let will_be_built = building::is_needed(&kept.workload) || building::is_needed(new);
    let is_plain_program = !will_be_built && kept.workload.interpreter().is_none();
    if is_plain_program || kept.tree.is_none() {
        // It may be what builds the program.
        run_preparation(prepare, control)?;
    }
    let trees = kept.tree.as_ref().map(|record| {
        let then = store.load_tree(record)?;
        let mut now = versions::scan(store, &then.root)?;
        versions::digest_like(&mut now, &then);
        Ok::<(Tree, Tree), Error>((then, now))
    });
    // A plain program can do without.
    let trees = trees.transpose().or_else(|error| if is_plain_program { Ok(None) } else { Err(error) })?;
    let edits = trees.as_ref().map(|(then, now)| versions::edits(then, now));
    // The change may lie in something that a plain program reads or starts.
    let has_edited_script = edits.iter().flatten().any(|path| kinds::is_script(path));
    let is_edited_around = kept.workload.is_same_command(new)
        && (!kept.build.is_rebuilt(store) || kept.build.rebuilt_child(store).is_some() || has_edited_script)
        && kept.build.edited_input(store).is_none()
        && edits.as_ref().is_some_and(|edits| !edits.is_empty());
    let is_inside = |root: &Path| {
        [&kept.workload, new].iter().all(|it| it.launch.cwd.canonicalize().is_ok_and(|cwd| cwd.starts_with(root)))
    };
    // Two scripts side by side need no copy while nothing that the old one had has changed.
    let needs_copies = |then: &Tree, now: &Tree| match is_plain_program {
        true => is_edited_around,
        false => will_be_built || kept.workload.is_same_command(new) || !versions::is_intact(then, now),
    };
    match trees {
        Some((then, now)) if needs_copies(&then, &now) && is_inside(&then.root) => {
            // A program that was built by hand is the old version as it is, whatever flags the new `build` has.
            let borrowed = new.build.clone().filter(|_| kept.workload.interpreter().is_some());
            let old = Workload { build: kept.workload.build.clone().or(borrowed), ..kept.workload.clone() };
            let mut elsewhere = kept.build.clone();
            elsewhere.leave_out(store, &[&then.root, &store.root]);
            old_build::check_files(store, &elsewhere)?;
            let versions = Versions::new(store, now, &[&old, new], others, will_be_built)?;
            let older = versions.kept(store, &then)?.map_err(old_build::refuse)?;
            let mut staged = workshop.both(versions, older, [&old, new], |it| it.present_beside_kept(&then))?;
            staged.old.build = elsewhere;
            // A program may know the folder of its libraries by its absolute path.
            let libraries =
                kept.build.libraries.iter().filter_map(|path| store.resolve(path).parent().map(PathBuf::from));
            let folders: std::collections::BTreeSet<PathBuf> =
                libraries.filter(|it| it.starts_with(&then.root)).collect();
            for side in [&mut staged.old, &mut staged.new] {
                let moved = side.room.iter().flat_map(|room| folders.iter().map(|it| room.redirect.path(it)));
                side.workload.launch.search_first("LD_LIBRARY_PATH", &moved.collect::<Vec<_>>());
            }
            Ok(staged)
        }
        trees => {
            let mut old = kept.in_place(store, new)?;
            old.tree = trees.map(|(then, _)| then);
            let built = building::build(store, run, new, &Cache::in_place(store, &new.launch.cwd)?, control)?;
            let build = Build::keep(store, &built.launch)?;
            let edits =
                edits.zip(old.tree.as_ref()).map(|(edits, then)| edits.iter().map(|it| then.root.join(it)).collect());
            Ok(Staged { old, new: Side::new(built, build), versions: None, edits })
        }
    }
}
