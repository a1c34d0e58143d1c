//! The text of what differs between the sides, kept for the comparison's page.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use similar::TextDiff;

use super::side::Side;
use crate::error::Result;
use crate::model::units::clip;
use crate::store::Store;
use crate::store::kinds;
use crate::store::secrets::Secrets;

pub const FILE: &str = "edits.json";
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

/// Code comes first.
pub fn read(store: &Store, [old, new]: [&Side; 2], paths: &[PathBuf], secrets: &Secrets) -> Result<Vec<Edit>> {
    let mut paths: Vec<&PathBuf> = paths.iter().collect();
    paths.sort_by_key(|path| !kinds::is_code(path));
    let edit = |path: &PathBuf| {
        if kinds::holds_secrets(path) {
            return Ok(Edit::without_text(store.show(path), "may hold secrets"));
        }
        Ok(match old.project_file(store, path)?.zip(new.project_file(store, path)?) {
            Some(versions) => Edit::between(store.show(path), versions.into(), secrets),
            None => Edit::without_text(store.show(path), "its text was not kept"),
        })
    };
    paths.into_iter().take(MOST_FILES).map(edit).collect()
}
