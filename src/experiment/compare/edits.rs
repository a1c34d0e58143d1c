//! The text of what differs between the sides, kept for the comparison's page.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use similar::TextDiff;

use super::side::Side;
use crate::model::units::clip;
use crate::store::Store;
use crate::store::secrets::Secrets;
use crate::store::{git, kinds};

pub const FILE: &str = "edits.json";
pub const PASSAGES: &str = "passages.json";
const MOST_FILES: usize = 40;
const MOST_LINES: usize = 400;
const LARGEST_FILE: usize = 2 << 20;

#[derive(Serialize, Deserialize)]
pub struct Edit {
    pub file: String,
    /// The changed lines, with three on each side.
    pub hunks: Vec<Vec<Line>>,
    /// Why some or all of them are missing.
    pub left_out: Option<String>,
}

/// With its number in each version that has it.
#[derive(Serialize, Deserialize)]
pub struct Line {
    pub old: Option<u32>,
    pub new: Option<u32>,
    pub text: String,
}

impl Edit {
    fn without_text(file: String, why: &str) -> Self {
        Self { file, hunks: Vec::new(), left_out: Some(why.into()) }
    }

    fn between(file: String, versions: [Vec<u8>; 2], secrets: &Secrets) -> Self {
        if versions.iter().any(|bytes| bytes.len() > LARGEST_FILE || bytes.contains(&0)) {
            return Self::without_text(file, "binary, or over 2 MiB");
        }
        // Masked whole, as a key may span lines.
        let [old, new] = versions.map(|bytes| secrets.mask(&String::from_utf8_lossy(&bytes)));
        let diff = TextDiff::configure().timeout(Duration::from_millis(200)).diff_lines(&old, &new);
        let number = |index: Option<usize>| index.map(|index| index as u32 + 1);
        let (mut hunks, mut count) = (Vec::new(), 0);
        for group in diff.grouped_ops(3) {
            let changes: Vec<_> = group.iter().flat_map(|step| diff.iter_changes(step)).collect();
            let lines = changes.iter().take(MOST_LINES.saturating_sub(count)).map(|it| Line {
                old: number(it.old_index()),
                new: number(it.new_index()),
                text: clip(it.value().trim_end(), 200),
            });
            hunks.push(lines.collect::<Vec<_>>());
            count += changes.len();
        }
        hunks.retain(|lines| !lines.is_empty());
        let left_out = match count {
            0 => Some("only its mode, a link or a masked value differs".into()),
            _ => (count > MOST_LINES).then(|| format!("the first {MOST_LINES} of {count} lines")),
        };
        Self { file, hunks, left_out }
    }
}

/// The lines around each of these places, of which the first matter most. `texts` is by file.
pub fn passages(
    places: impl Iterator<Item = (String, u32)>,
    texts: &BTreeMap<String, Vec<u8>>,
    secrets: &Secrets,
) -> Vec<Edit> {
    let mut wanted: BTreeMap<String, BTreeSet<u32>> = BTreeMap::new();
    for (file, line) in places.unique().take(MOST_LINES) {
        wanted.entry(file).or_default().extend(line.saturating_sub(4)..=line.saturating_add(4));
    }
    let passage = |(file, numbers): (String, BTreeSet<u32>)| {
        let text = secrets.mask(&String::from_utf8_lossy(texts.get(&file).filter(|it| it.len() <= LARGEST_FILE)?));
        let mut hunks: Vec<Vec<Line>> = Vec::new();
        for (number, text) in (1..).zip(text.lines()).filter(|(number, _)| numbers.contains(number)) {
            hunks.extend((number == 1 || !numbers.contains(&(number - 1))).then(Vec::new));
            hunks.last_mut()?.push(Line { old: Some(number), new: Some(number), text: clip(text.trim_end(), 200) });
        }
        (!hunks.is_empty()).then_some(Edit { file, hunks, left_out: None })
    };
    wanted.into_iter().filter_map(passage).collect()
}

/// A file as the side's runs find it: empty if it has none, and `None` if its text is not known.
fn text_of(side: &Side, path: &Path) -> Option<Vec<u8>> {
    let (view, own) = (&side.view, side.view.paths.copy.join(path));
    if !view.start.has(&own) {
        return Some(Vec::new());
    }
    let origin =
        view.origin(&own).filter(|it| it.is_file() && !view.start.has_link(&own) && !view.forbidden.contains(it))?;
    let mut bytes = Vec::new();
    File::open(origin).ok()?.take(LARGEST_FILE as u64 + 1).read_to_end(&mut bytes).ok()?;
    Some(view.paths.text_in_project(&bytes))
}

/// `paths` are from the root. Code comes first.
pub fn read(store: &Store, [old, new]: [&Side; 2], paths: &[PathBuf], secrets: &Secrets) -> Vec<Edit> {
    let mut paths: Vec<&PathBuf> = paths.iter().collect();
    paths.sort_by_key(|path| !kinds::is_code(path));
    let edit = |path: &PathBuf| {
        let real = new.view.paths.root.join(path);
        let is_tracked = new.view.start.has(&new.view.paths.copy.join(path))
            && !new.view.untracked.contains(&new.view.paths.copy.join(path));
        match text_of(old, path).zip(text_of(new, path)) {
            _ if kinds::holds_secrets(path) => Edit::without_text(store.show(real), "may hold secrets"),
            _ if !is_tracked && git::ignores(&real) => Edit::without_text(store.show(real), "git ignores it"),
            Some(versions) => Edit::between(store.show(real), versions.into(), secrets),
            None => Edit::without_text(store.show(real), "its text was not kept"),
        }
    };
    paths.into_iter().take(MOST_FILES).map(edit).collect()
}
