//! Where the old side comes from, and how both sides are made ready to run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::old_build::{self, Kept};
use super::side::{Side, SideMaker};
use super::views::sandbox::Sandbox;
use super::views::versions::{self, Versions};
use crate::error::{Error, Result};
use crate::experiment::building;
use crate::experiment::workload::Workload;
use crate::store::git::{Commit, Repository};
use crate::store::tree::files::Tree;
use crate::store::tree::root_for;

pub enum Origin {
    Baseline(Box<Kept>),
    Revision(Repository, Commit),
}

pub struct BothSides {
    pub old: Side,
    pub new: Side,
    /// Of the new side's project.
    pub versions: Versions,
    /// From the root. `None` if they are not known.
    pub edits: Option<Vec<PathBuf>>,
}

/// The files, from `root`, that a workload and the `others` beside it name.
fn named(root: &Path, workload: &Workload, others: &[String]) -> BTreeSet<PathBuf> {
    let words: Vec<String> =
        workload.launch.argv.iter().chain(workload.build.iter().flatten()).chain(others).cloned().collect();
    versions::named_files(&workload.launch, &words)
        .filter_map(|path| path.strip_prefix(root).ok().map(PathBuf::from))
        .collect()
}

impl Origin {
    /// `others` are the words of the other commands, and of `inputs`.
    pub fn make_sides(&self, maker: SideMaker<'_>, new: &Workload, others: &[String]) -> Result<BothSides> {
        maker.control.enter("copying both versions");
        match self {
            Self::Baseline(kept) => sides_for_baseline(maker, kept, new, others),
            Self::Revision(repository, commit) => sides_for_revision(maker, (repository, commit), new, others),
        }
    }
}

fn sides_for_revision(
    maker: SideMaker<'_>,
    (repository, commit): (&Repository, &Commit),
    workload: &Workload,
    others: &[String],
) -> Result<BothSides> {
    let (store, root) = (maker.store, &repository.root);
    let (sandbox, mut present) = (Rc::new(Sandbox::new(store, &[root], maker.control)?), versions::scan(store, root)?);
    present.digest(|_, entry| !entry.is_untracked);
    let (needed, will_be_built) = (named(root, workload, others), building::is_needed(workload));
    let versions = Versions { present, sandbox, needed, will_be_built };
    let may_build = workload.build.is_some() || maker.prepare.is_some() || workload.wrapper().is_some();
    if let Some(path) = versions.named_product().filter(|_| !may_build) {
        let problem = format!(
            "{} is built, so no commit holds it. Give the command that makes it, like [\"make\"].",
            path.display()
        );
        return Err(Error::argument("build", problem));
    }
    let (version, edits) = versions.commit(store, &commit.id)?;
    let old = maker.make("old", (&versions, version), workload, None)?;
    // Its copy comes after the old side's build, so that its files are the newer.
    let new = maker.make("new", (&versions, versions.working_tree()?), workload, Some(&old))?;
    Ok(BothSides { old, new, versions, edits: Some(edits) })
}

fn sides_for_baseline(maker: SideMaker<'_>, kept: &Kept, new: &Workload, others: &[String]) -> Result<BothSides> {
    let store = maker.store;
    let is_plain_program = !building::is_needed(&kept.workload) && kept.workload.interpreter().is_none();
    let then = kept.tree.as_ref().map(|record| store.load_tree(record)).transpose();
    // A plain program can do without.
    let then = then.or_else(|error| if is_plain_program { Ok(None) } else { Err(error) })?;
    let cwd = &kept.workload.launch.cwd;
    let cwd = cwd.canonicalize().map_err(|_| old_build::refuse(format!("its folder {} is gone.", store.show(cwd))))?;
    let mut then = then.filter(|tree| cwd.starts_with(&tree.root));
    let old_root = then.as_ref().map_or_else(|| root_for(store, &cwd), |tree| tree.root.clone());
    let is_inside = new.launch.cwd.canonicalize().is_ok_and(|cwd| cwd.starts_with(&old_root));
    let new_root = if is_inside { old_root.clone() } else { root_for(store, &new.launch.cwd) };
    let sandbox = Rc::new(Sandbox::new(store, &[&old_root, &new_root], maker.control)?);
    let mut versions_at = |root: &Path| {
        let mut present = match versions::scan(store, root) {
            Err(_) if is_plain_program || then.is_none() => {
                then = None;
                Tree::unlisted(store, root)
            }
            scanned => scanned?,
        };
        let mut needed = &named(root, &kept.workload, others) | &named(root, new, others);
        if let Some(then) = &then {
            versions::digest_like(&mut present, then);
            needed.extend(then.files.iter().filter(|(_, it)| it.is_used).map(|(path, _)| path.clone()));
        }
        let will_be_built = building::is_needed(&kept.workload) || building::is_needed(new);
        Ok::<_, Error>(Versions { present, sandbox: sandbox.clone(), needed, will_be_built })
    };
    let versions = versions_at(&new_root)?;
    let other_checkout = (!is_inside).then(|| versions_at(&old_root)).transpose()?;
    let old_versions = other_checkout.as_ref().unwrap_or(&versions);

    let mut elsewhere = kept.build.clone();
    let (version, build) = match &then {
        Some(then) => {
            elsewhere.leave_out(store, &[&then.root, &store.root]);
            // A program that was built by hand is the old version as it is, whatever flags the new `build` has.
            let borrowed = new.build.clone().filter(|_| kept.workload.interpreter().is_some());
            (old_versions.kept(store, then)?.map_err(old_build::refuse)?, kept.workload.build.clone().or(borrowed))
        }
        None => (kept.check_can_do_without_tree(store, new).and_then(|()| old_versions.whole())?, None),
    };
    old_build::check_files(store, &elsewhere)?;
    let mut old = maker.make("old", (old_versions, version), &Workload { build, ..kept.workload.clone() }, None)?;
    let mut new = maker.make("new", (&versions, versions.whole()?), new, Some(&old))?;
    // A program may know the folder of its libraries by its absolute path.
    let folders = kept.build.libraries.iter().filter_map(|path| store.resolve(path).parent().map(PathBuf::from));
    let folders: BTreeSet<PathBuf> = folders.filter(|it| it.starts_with(&old_root) && is_inside).collect();
    for Side { view, workload, .. } in [&mut old, &mut new] {
        workload
            .launch
            .search_first("LD_LIBRARY_PATH", &folders.iter().map(|it| view.paths.in_copy(it)).collect::<Vec<_>>());
    }
    old_build::restore_what_was_rebuilt(store, &elsewhere, &mut old)?;
    let edits = then.map(|then| versions::edits(&then, &versions.present));
    Ok(BothSides { old, new, versions, edits })
}
