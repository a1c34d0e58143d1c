//! One run's whole answer, and what is expected of the new side's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::content::Content;
use super::expected::{Expected, Likeness};
use crate::model::units::clip;
use crate::store::{Store, kinds};

const REMEDY: &str = "If it may differ, set `check_output` to false and give `check`.";

/// A timed run's has no files.
#[derive(Clone, Default)]
pub struct Answer {
    pub stdout: Content,
    /// By their paths in the project.
    pub files: BTreeMap<PathBuf, Content>,
}

#[derive(Default)]
pub struct ExpectedAnswer {
    /// `None` if it is not compared.
    pub stdout: Option<Expected>,
    pub files: BTreeMap<PathBuf, Expected>,
    /// The old side wrote them only to read them again, so they may be no part of the answer.
    pub optional: BTreeSet<PathBuf>,
    /// They must be written, but may differ.
    pub required: BTreeSet<PathBuf>,
    pub may_remove_others: bool,
}

impl ExpectedAnswer {
    /// A file whose name varies is forgotten.
    pub fn learn_files(&mut self, old: &Answer) {
        self.files.retain(|path, expected| old.files.get(path).map(|content| expected.learn(content)).is_some());
        self.required.retain(|path| old.files.contains_key(path));
    }

    pub fn stdout_difference(&self, new: &Content) -> Option<String> {
        let Likeness::Differs(lines) = self.stdout.as_ref()?.judge(new) else { return None };
        let quoted = lines.map(|lines| lines.map(|it| clip(it.trim(), 150)));
        let place =
            quoted.map(|[old, new]| format!(": the old has {old:?} where the new has {new:?}")).unwrap_or_default();
        Some(format!("stdout differs{place}."))
    }

    pub fn unwritten<'a>(&'a self, new: &'a Answer) -> impl Iterator<Item = &'a PathBuf> {
        let wanted = self.files.keys().filter(|path| !self.optional.contains(*path)).chain(&self.required);
        wanted.filter(|path| !new.files.contains_key(*path))
    }

    /// No line of a file is quoted, as git may ignore it.
    pub fn file_difference(&self, store: &Store, new: &Answer) -> Option<String> {
        let is_removed = |content: &Content| content.is_same(&Content::removed());
        let difference = |(path, content): (&PathBuf, &Content)| match self.files.get(path) {
            Some(expected) => matches!(expected.judge(content), Likeness::Differs(_))
                .then(|| format!("{} differs. {REMEDY}", store.show(path))),
            None => {
                (is_removed(content) && !self.may_remove_others).then(|| format!("{} was removed.", store.show(path)))
            }
        };
        let unwritten = self.unwritten(new).next().map(|path| format!("{} was not written.", store.show(path)));
        unwritten.or_else(|| new.files.iter().find_map(difference))
    }

    /// A file that varies anyway, and in which something has changed that never did. A log may say what it likes.
    pub fn doubtful_file(&self, new: &Answer) -> Option<&PathBuf> {
        let is_doubtful = |(path, expected): &(&PathBuf, &Expected)| {
            !kinds::is_log(path) && new.files.get(*path).is_some_and(|it| expected.judge(it) == Likeness::Doubtful)
        };
        self.files.iter().find(is_doubtful).map(|it| it.0)
    }

    /// The files that the new side wrote too, and whether anything in each could be compared.
    pub fn compared_files<'a>(&'a self, new: &'a Answer) -> impl Iterator<Item = (&'a Path, bool)> {
        let common = self.files.iter().filter_map(|(path, expected)| Some((path, expected, new.files.get(path)?)));
        common.map(|(path, it, content)| {
            (path.as_path(), !it.varies() || (it.has_content() && it.judge(content) == Likeness::Alike))
        })
    }
}
