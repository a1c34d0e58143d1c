//! Keeps a profile with its run.

use std::sync::Arc;

use itertools::Itertools;

use crate::analysis::costs::Costs;
use crate::analysis::costs::focus::Focus;
use crate::analysis::costs::packages::Packages;
use crate::analysis::names::{classes, closures, matching};
use crate::binary::symbolize::Symbolized;
use crate::error::{Error, Result};
use crate::gate::Observation;
use crate::model::notice::{Code, Notice};
use crate::model::ownership::is_foreign;
use crate::model::profile::{BinaryState, FileId, Module, Profile};
use crate::model::units::clip;
use crate::store::Store;
use crate::store::run::Run;
use crate::store::sources::{SourcePolicy, Sources};

/// Of the files of installed packages, so many are kept, if they have this share of the cost.
const MOST_PACKAGE_FILES: usize = 16;
const LEAST_PACKAGE_SHARE: f64 = 0.01;

/// Saves the profile with copies of its binaries and the user's sources, so that it reads right after a rebuild.
pub fn keep(
    store: &Store,
    run: &mut Run,
    read: Symbolized,
    policy: &SourcePolicy,
    observation: &mut Observation,
) -> Result<Arc<Profile>> {
    let Symbolized { mut profile, binaries } = read;
    crate::analysis::waiting::add_series(&mut profile);
    // Both are mostly copying, and take about as long.
    let (records, sources) = std::thread::scope(|scope| {
        let keep_all = || {
            binaries
                .iter()
                .map(|(module, binary)| store.keep_binary(&profile[*module].path, binary))
                .collect::<Result<Vec<_>>>()
        };
        let copying = scope.spawn(keep_all);
        let sources = keep_sources(store, run, &profile, policy, observation);
        (copying.join(), sources)
    });
    let sources = sources?;
    run.record.binaries = records.map_err(|_| Error::internal("copying the binaries panicked"))??;
    for ((module, _), record) in binaries.iter().zip(&run.record.binaries) {
        profile.modules[module.index()].kept = Some(record.kept.clone());
    }
    classes::qualify(&mut profile, &|file| sources.whole(file));
    closures::adopt(&mut profile, &|file| sources.whole(file));
    observation.warnings.extend(warn_of_lost_sources(&profile, run));
    for file in hot_package_files(run, &profile, &sources.is_own) {
        run.record.package_sources.extend(store.keep_package_source(&profile[file], policy)?);
    }
    run.save_profile(profile)
}

/// What runs under the function that the call's `focus` names.
pub fn focus_of(run: &Run, profile: &Profile) -> Option<Focus> {
    let name = run.spec.task.sampling()?.focus.clone()?;
    Some(Focus::under(profile, &matching::mark(profile, &[name])))
}

/// Those of the whole run count beside those of its focus, which may have too few samples to be used.
fn hot_package_files(run: &Run, profile: &Profile, is_own: &[bool]) -> Vec<FileId> {
    let Some((packages, series)) = Packages::of(profile, is_own).zip(profile.default_series()) else {
        return Vec::new();
    };
    let hot = |focus: Option<&Focus>| {
        let costs = Costs::within(profile, series, focus);
        let files = packages.files(&costs).into_iter().take(MOST_PACKAGE_FILES);
        files.filter(|(_, cost)| costs.share(*cost) >= LEAST_PACKAGE_SHARE).map(|(file, _)| file).collect_vec()
    };
    let focus = focus_of(run, profile);
    focus.iter().map(Some).chain([None]).flat_map(hot).unique().collect()
}

/// If the user's binary has lines, and none of its files is to be found.
fn warn_of_lost_sources(profile: &Profile, run: &Run) -> Option<Notice> {
    let is_users = |module: &Module| module.binary == BinaryState::Found && !is_foreign(&module.path);
    let in_users = profile.locations.iter().filter(|it| is_users(profile.module_of(it.function)));
    let file = in_users.filter_map(|it| Some(&profile[it.source?.file])).find(|file| !is_foreign(file))?;
    run.record.sources.iter().all(|source| source.kept.is_none()).then(|| {
        Code::SourceMissing.says(format!(
            "The debug information names {}, and no such source is in the project, so lines are missing or have no \
             text. Give its folder in `source_roots`.",
            clip(file, 200)
        ))
    })
}

/// For a capture that names its own code, this is all. The caller then saves the profile once it has added its series.
pub fn keep_sources(
    store: &Store,
    run: &mut Run,
    profile: &Profile,
    policy: &SourcePolicy,
    observation: &mut Observation,
) -> Result<Sources> {
    let (records, edited) = store.keep_sources(profile, policy)?;
    if !edited.is_empty() {
        observation.warnings.push(Code::SourceChanged.says(format!(
            "{}: edited after the program was built, so line numbers and text may not match. Rebuild and measure again.",
            clip(&edited.join(", "), 200)
        )));
    }
    run.record.sources = records;
    Ok(Sources::new(store, profile, &run.record.sources))
}
