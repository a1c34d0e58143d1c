//! Whether both sides ran the same code on the same data. Any difference in their times is then none of the change's.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::comparison::{Comparison, Input};
use super::side::Side;
use super::views::strays::source_of;
use crate::process::guard::accesses::Accesses;
use crate::store::{files, kinds};

const LARGEST_COMPARED: u64 = 256 << 20;

/// The same file on both sides, by what one of them read. `None` for a file that they share.
fn counterparts(path: &Path, own: &Side, other: &Side) -> Option<[PathBuf; 2]> {
    let ([own, other], path) = ([own, other].map(|side| &side.view.paths), source_of(path));
    let path = own.in_copy(&path);
    let by_copy = path.strip_prefix(&own.copy).map(|inside| other.copy.join(inside));
    let counterpart = by_copy.or(path.strip_prefix(&own.place).map(|inside| other.place.join(inside))).ok()?;
    (!kinds::is_bytecode(&path)).then_some([path, counterpart])
}

fn is_same_file([own, other]: [&Side; 2], paths: &[PathBuf; 2]) -> bool {
    let origins = [own.view.origin(&paths[0]), other.view.origin(&paths[1])];
    let [real, others_real] = paths.clone().map(|path| path.canonicalize().ok());
    let content = |side: &Side, path: &Path| {
        let bytes =
            path.metadata().is_ok_and(|it| it.len() <= LARGEST_COMPARED).then(|| std::fs::read(path).ok()).flatten();
        bytes.map(|bytes| side.view.paths.text_in_project(&bytes))
    };
    (origins[0].is_some() && origins[0] == origins[1])
        || real == others_real
        || content(own, &paths[0]).is_some_and(|bytes| Some(bytes) == content(other, &paths[1]))
}

/// `is_excused` passes over a file. What a daemon reads for it cannot be seen.
fn reads_nothing_of_its_own(sides: [&Side; 2], accesses: &Accesses, is_excused: impl Fn(&Path) -> bool) -> bool {
    let mut files =
        accesses.read.iter().filter(|it| !is_excused(it)).filter_map(|it| counterparts(it, sides[0], sides[1]));
    let names = |folder: &PathBuf| {
        let children = files::children(folder).map(|it| it.file_name());
        children.filter(|it| it != "__pycache__" && !kinds::is_code(it.as_ref())).collect::<BTreeSet<_>>()
    };
    let listed = accesses.listed.iter().filter(|it| it.starts_with(&sides[0].view.paths.copy) && !is_excused(it));
    let mut folders = listed.filter_map(|it| counterparts(it, sides[0], sides[1]));
    folders.all(|[own, other]| names(&own) == names(&other))
        && !accesses.peers.iter().any(|peer| peer.ends_with(".sock"))
        && files.all(|paths| is_same_file(sides, &paths))
}

impl Comparison {
    /// For two sides with the same commands. `edits` are from the root, and `None` if they are not known.
    pub fn ran_the_same(&mut self, inputs: &[Input], edits: Option<&[PathBuf]>) -> crate::error::Result<bool> {
        if !self.new.view.sandbox.can_watch {
            return Ok(edits.is_some_and(<[_]>::is_empty));
        }
        [&mut self.old, &mut self.new].into_iter().try_for_each(|side| side.view.start.reset_as_before())?;
        let both = [[&self.old, &self.new], [&self.new, &self.old]];
        let was_built = |side: &Side, path: &Path| {
            !path.starts_with(&side.view.paths.copy) || path.ancestors().any(|it| side.built.written.contains(it))
        };
        // Two builds of one source differ in the paths that they hold.
        let builds_alike = both.iter().all(|&sides| {
            let is_seen = sides[0].built.peers.is_empty() || edits.is_some_and(<[_]>::is_empty);
            sides[0].workload.is_built
                && is_seen
                && reads_nothing_of_its_own(sides, &sides[0].built, |it| was_built(sides[0], it))
        });
        Ok(inputs.iter().all(|input| {
            input.first_runs.as_ref().is_some_and(|runs| {
                both.iter().zip(runs).all(|(&sides, run)| {
                    let is_excused = |path: &Path| {
                        run.prepared.written.contains(path)
                            || (builds_alike
                                && was_built(sides[0], path)
                                && !path.starts_with(sides[0].view.paths.place.join(super::old_build::PROGRAMS)))
                    };
                    [&run.prepared, &run.accesses].iter().all(|it| reads_nothing_of_its_own(sides, it, is_excused))
                })
            })
        }))
    }
}
