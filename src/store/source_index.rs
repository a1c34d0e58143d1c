//! Finds a source file that is not where its build says: by its Java package, its Go module, or the end of its path.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::model::language::Language;

const MOST_ENTRIES: usize = 200_000;
const NATIVE: &str = "c cc cpp cxx c++ h hh hpp hxx inc inl ipp tcc rs s f f90 cu zig d";
const SKIPPED: [&str; 4] = ["node_modules", "tool-outputs", "vendor", "site-packages"];

#[derive(Clone, Debug, Default)]
pub struct SourceIndex {
    /// By name without the extension, the least deep first.
    jvm_files: FxHashMap<String, Vec<PathBuf>>,
    /// Each module's name and folder, the longest name first.
    go_modules: Vec<(String, PathBuf)>,
    /// C, C++, Rust and their like, by name.
    native_files: FxHashMap<String, BTreeSet<PathBuf>>,
}

fn declared(path: &Path, keyword: &str) -> Option<String> {
    let text = crate::process::machine::text(path);
    let declaration = text.lines().find_map(|line| line.trim_start_matches('\u{feff}').trim().strip_prefix(keyword))?;
    Some(declaration.split([';', ' ', '\t']).find(|word| !word.is_empty())?.trim_matches('"').into())
}

impl SourceIndex {
    pub fn of(folders: impl Iterator<Item = PathBuf>) -> Self {
        let (mut index, mut pending, mut budget) =
            (Self::default(), std::collections::VecDeque::from_iter(folders), MOST_ENTRIES);
        while let Some(folder) = pending.pop_front() {
            for entry in super::files::children(&folder).take(budget) {
                let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
                budget -= 1;
                if entry.file_type().is_ok_and(|it| it.is_dir()) {
                    pending.extend(Some(path).filter(|_| !name.starts_with('.') && !SKIPPED.contains(&&*name)));
                } else if name == "go.mod" && path.is_file() {
                    index.go_modules.extend(declared(&path, "module ").map(|module| (module + "/", folder.clone())));
                } else if let Some((stem, _)) = name
                    .rsplit_once('.')
                    .filter(|_| Language::of_source(&name) == Some(Language::Java) && path.is_file())
                {
                    index.jvm_files.entry(stem.into()).or_default().push(path);
                } else if path
                    .extension()
                    .is_some_and(|it| NATIVE.split(' ').any(|known| it.eq_ignore_ascii_case(known)))
                {
                    index.native_files.entry(name).or_default().insert(path);
                }
            }
        }
        index.go_modules.sort_by_key(|(module, _)| std::cmp::Reverse(module.len()));
        index
    }

    /// For a build folder that was relative, remapped or elsewhere: the one file that ends most like `recorded`, among
    /// those that mention its `functions`.
    pub fn find_moved(&self, recorded: &str, functions: &[String]) -> Option<PathBuf> {
        let last_words = functions.iter().filter_map(|it| it.split("::{").next()?.rsplit("::").next());
        let mut words: Vec<&str> =
            last_words.filter(|it| it.chars().all(|c| c.is_alphanumeric() || c == '_')).collect();
        // Any program has one.
        if words.iter().any(|word| *word != "main") {
            words.retain(|word| *word != "main");
        }
        let has_them = |path: &&PathBuf| {
            let text = path.is_file().then(|| std::fs::read(path).ok()).flatten().unwrap_or_default();
            let present: BTreeSet<&[u8]> = text.split(|it| !it.is_ascii_alphanumeric() && *it != b'_').collect();
            // A macro or a derive can make a function that the file does not name.
            2 * words.iter().filter(|word| present.contains(word.as_bytes())).count() > words.len()
        };
        let likeness = |path: &Path| path.iter().rev().zip(recorded.rsplit('/')).take_while(|(a, b)| a == b).count();
        let named = self.native_files.get(recorded.rsplit('/').next()?)?;
        let mut candidates: Vec<(usize, &PathBuf)> =
            named.iter().filter(has_them).map(|it| (likeness(it), it)).collect();
        candidates.sort();
        let (best, path) = candidates.pop()?;
        candidates.last().is_none_or(|(second, _)| *second < best).then(|| path.clone())
    }

    /// `recorded` is like `com/x/App.java` or `example.com/app/main.go`.
    pub fn find(&self, recorded: &str) -> Option<PathBuf> {
        if Language::of_source(recorded)? == Language::Go {
            let mut modules = self.go_modules.iter();
            return modules.find_map(|(module, folder)| {
                Some(folder.join(recorded.strip_prefix(module)?)).filter(|it| it.is_file())
            });
        }
        let (package, name) = recorded.rsplit_once('/').unwrap_or(("", recorded));
        let is_in_package =
            |path: &&PathBuf| declared(path, "package ").unwrap_or_default().replace('.', "/") == package;
        self.jvm_files.get(name.rsplit_once('.')?.0)?.iter().find(is_in_package).cloned()
    }
}
