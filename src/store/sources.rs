//! Decides which source files are the user's own, keeps their text with the run, and serves it back.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use super::Store;
use super::files::modified;
use super::record::SourceRecord;
use super::source_index::SourceIndex;
use crate::binary::names::plain_of;
use crate::error::{Error, Result};
use crate::model::language::Language;
use crate::model::ownership::{is_foreign, is_in_package_cache};
use crate::model::profile::{FileId, FunctionId, ModuleId, Profile, SourceLine};
use crate::model::text::Text;
use crate::model::units::clip;

const LARGEST_SOURCE: u64 = 64 << 20;
/// So many of its functions are enough to tell a file from another of its name.
const MOST_WITNESSES: usize = 12;

#[derive(Clone, Debug)]
struct Root {
    /// What the debug information calls the folder, if that differs.
    recorded: Option<PathBuf>,
    folder: PathBuf,
}

#[derive(Clone, Debug, Default)]
pub struct SourcePolicy {
    roots: Vec<Root>,
    /// The command's folder. An imported capture has none and may name any file, so its text is read only from the
    /// project and the roots.
    cwd: Option<PathBuf>,
    /// A file that was edited after this does not match the profile. `None` means just now.
    pub recorded_at: Option<SystemTime>,
    index: OnceLock<SourceIndex>,
}

impl SourcePolicy {
    /// Each root is `FOLDER` or `RECORDED=FOLDER`. An imported capture has no `cwd`.
    pub fn new(store: &Store, roots: &[String], cwd: Option<&Path>) -> Result<Self> {
        let parse = |root: &String| {
            let (recorded, folder) = match root.split_once('=').filter(|_| !store.resolve(root).exists()) {
                Some((recorded, folder)) => (Some(recorded.into()), folder),
                None => (None, root.as_str()),
            };
            let missing = |_| {
                Error::argument("source_roots", format!("{folder:?} does not exist. Give FOLDER or RECORDED=FOLDER."))
            };
            Ok(Root { recorded, folder: store.resolve(folder).canonicalize().map_err(missing)? })
        };
        let roots = roots.iter().map(parse).collect::<Result<_>>()?;
        Ok(Self { roots, cwd: cwd.map(Into::into), ..Self::default() })
    }

    /// By file: for each of the user's own, where it is now and a module that it is in.
    pub fn own_files(&self, store: &Store, profile: &Profile) -> Vec<Option<(PathBuf, ModuleId)>> {
        let is_users: Vec<bool> = profile.modules.iter().map(|module| !is_foreign(&module.path)).collect();
        let mut module_of = vec![None; profile.files.len()];
        let mut functions: Vec<Vec<FunctionId>> = vec![Vec::new(); profile.files.len()];
        for location in &profile.locations {
            let module = profile[location.function].module;
            for (function, file) in location.frames().filter_map(|(function, at)| Some((function, at?.file.index()))) {
                if module_of[file].is_none() || is_users[module.index()] {
                    module_of[file] = Some(module);
                }
                if functions[file].len() < MOST_WITNESSES && !functions[file].contains(&function) {
                    functions[file].push(function);
                }
            }
        }
        let locate = |(recorded, module): (&String, &Option<ModuleId>)| {
            self.locate(store, recorded, is_users[(*module)?.index()])
        };
        let mut places: Vec<Option<PathBuf>> = profile.files.iter().zip(&module_of).map(locate).collect();
        let is_there = |place: &Option<PathBuf>| place.as_ref().is_some_and(|it| it.is_file());
        let has_any = places.iter().any(is_there);
        for (index, recorded) in profile.files.iter().enumerate().filter(|(_, recorded)| !is_foreign(recorded)) {
            // Valgrind names no module, so to it the C library's files look much like these.
            let is_worth_it = |it: ModuleId| is_users[it.index()] && !(has_any && profile[it].path.is_empty());
            if module_of[index].is_some_and(is_worth_it) && !is_there(&places[index]) {
                let names: Vec<String> = functions[index].iter().map(|it| plain_of(&profile[*it])).collect();
                places[index] = self.index(store).find_moved(recorded, &names).or(places[index].take());
            }
        }
        places.into_iter().zip(module_of).map(|(place, module)| place.zip(module)).collect()
    }

    fn index(&self, store: &Store) -> &SourceIndex {
        let own = self.cwd.iter().chain([&store.project]).filter(|it| self.roots.is_empty() && it.parent().is_some());
        self.index.get_or_init(|| SourceIndex::of(self.roots.iter().map(|root| &root.folder).chain(own).cloned()))
    }

    /// Where the file is now, if it is the user's own.
    fn locate(&self, store: &Store, recorded: &str, in_users_binary: bool) -> Option<PathBuf> {
        let in_a_package = || {
            let is_packaged = matches!(Language::of_source(recorded), Some(Language::Java | Language::Go));
            (is_packaged && !recorded.starts_with('/') && !is_foreign(recorded)).then_some(())?;
            let beside = self.cwd.as_ref().map(|cwd| cwd.join(recorded)).filter(|it| it.is_file());
            self.index(store).find(recorded).or(beside)
        };
        in_a_package().or_else(|| self.locate_by_path(store, recorded, in_users_binary))
    }

    fn locate_by_path(&self, store: &Store, recorded: &str, in_users_binary: bool) -> Option<PathBuf> {
        let here = store.resolve(recorded);
        let is_relative = !recorded.starts_with('/');
        if self.roots.is_empty() {
            let inside = here.strip_prefix(&store.project).ok().filter(|_| store.project != Path::new("/"));
            return match inside {
                _ if is_relative => {
                    Some(here).filter(|it| it.is_file() && !is_in_package_cache(&format!("/{recorded}")))
                }
                Some(inside) => (!is_in_package_cache(&format!("/{}", inside.display()))).then_some(here),
                _ => (in_users_binary && !is_foreign(recorded)).then_some(here),
            };
        }
        let mapped =
            |root: &Root| Some(root.folder.join(Path::new(recorded).strip_prefix(root.recorded.as_ref()?).ok()?));
        let real = here.canonicalize().ok();
        let within = |root: &Root| real.clone().filter(|real| real.starts_with(&root.folder));
        // The build folder is gone: the longest end of the path that exists under a root is the file.
        let by_suffix = |root: &Root| {
            let suffixes = std::iter::once(0).chain(recorded.match_indices('/').map(|(index, _)| index + 1));
            let mut candidates = suffixes.map(|start| root.folder.join(&recorded[start..]));
            candidates
                .find(|path| path.is_file())
                .filter(|_| real.is_none() && in_users_binary && !is_foreign(recorded))
        };
        let roots = || self.roots.iter();
        roots().find_map(mapped).or_else(|| roots().find_map(within)).or_else(|| roots().find_map(by_suffix))
    }

    fn may_read(&self, store: &Store, path: &Path) -> bool {
        let Ok(real) = path.canonicalize() else { return false };
        let mut allowed = self.roots.iter().map(|root| &root.folder).chain([&store.project]);
        real.metadata().is_ok_and(|file| file.is_file() && file.len() <= LARGEST_SOURCE)
            && (self.cwd.is_some() || allowed.any(|folder| real.starts_with(folder)))
    }
}

impl Store {
    /// Keeps each of the user's files that the profile mentions. Also names those that were edited after the binary
    /// that they are in was built.
    pub fn keep_sources(&self, profile: &Profile, policy: &SourcePolicy) -> Result<(Vec<SourceRecord>, Vec<String>)> {
        let recorded_at = policy.recorded_at.unwrap_or_else(SystemTime::now);
        let (mut records, mut edited) = (Vec::new(), Vec::new());
        for (recorded, own) in profile.files.iter().zip(policy.own_files(self, profile)) {
            let Some((path, module)) = own else { continue };
            let text = policy.may_read(self, &path).then(|| std::fs::read(&path).ok()).flatten();
            let copy = text.map(|text| self.keep(&text, "", ".src", false)).transpose()?;
            let built = modified(Path::new(&profile[module].path)).map_or(recorded_at, |built| built.min(recorded_at));
            if copy.is_some() && path == Path::new(recorded) && modified(&path) > Some(built) {
                edited.push(self.show(&path));
            }
            records.push(SourceRecord { recorded: recorded.clone(), path: self.show(&path), kept: copy });
        }
        Ok((records, edited))
    }

    /// `None` for a file that cannot be read, or that an upgrade has replaced since the recording.
    pub fn keep_package_source(&self, recorded: &str, policy: &SourcePolicy) -> Result<Option<SourceRecord>> {
        let path = self.resolve(recorded);
        let is_as_it_ran = policy.recorded_at.is_none_or(|then| modified(&path) <= Some(then));
        let text = (is_as_it_ran && policy.may_read(self, &path)).then(|| std::fs::read(&path).ok()).flatten();
        let kept = text.map(|text| self.keep(&text, "", ".src", false)).transpose()?;
        Ok(kept.map(|kept| SourceRecord { recorded: recorded.into(), path: self.show(&path), kept: Some(kept) }))
    }
}

/// A run's source files, by the profile's file ids.
pub struct Sources {
    pub is_own: Vec<bool>,
    files: Vec<SourceFile>,
    store: Store,
}

struct SourceFile {
    shown: String,
    copy: Option<PathBuf>,
    text: OnceLock<Text>,
}

impl Sources {
    pub fn new(store: &Store, profile: &Profile, records: &[SourceRecord]) -> Self {
        let by_name: rustc_hash::FxHashMap<&str, &SourceRecord> =
            records.iter().map(|record| (&*record.recorded, record)).collect();
        let file = |recorded: &String| {
            let record = by_name.get(recorded.as_str());
            SourceFile {
                shown: record.map_or_else(|| store.show(recorded), |record| record.path.clone()),
                copy: record.and_then(|record| record.kept.as_ref()).map(|name| store.object(name)),
                text: OnceLock::new(),
            }
        };
        let is_own = profile.files.iter().map(|recorded| by_name.contains_key(recorded.as_str())).collect();
        Self { is_own, files: profile.files.iter().map(file).collect(), store: store.clone() }
    }

    /// Adds the text of files that are not the user's own.
    pub fn with_packages(mut self, profile: &Profile, records: &[SourceRecord]) -> Self {
        for SourceRecord { recorded, kept, .. } in records {
            if let Some(index) = profile.files.iter().position(|file| file == recorded) {
                self.files[index].copy = kept.as_ref().map(|name| self.store.object(name));
            }
        }
        self
    }

    pub fn is_kept_of_a_package(&self, file: FileId) -> bool {
        !self.is_own[file.index()] && self.files[file.index()].copy.is_some()
    }

    pub fn path(&self, file: FileId) -> &str {
        &self.files[file.index()].shown
    }

    pub fn place(&self, line: SourceLine) -> String {
        format!("{}:{}", self.path(line.file), line.line)
    }

    /// The file as it was when the run was made.
    pub fn whole_of_any(&self, file: FileId) -> Option<&Text> {
        let file = &self.files[file.index()];
        let copy = file.copy.as_ref()?;
        Some(file.text.get_or_init(|| Text::new(std::fs::read(copy).unwrap_or_default())))
    }

    /// Of one of the user's own files.
    pub fn whole(&self, file: FileId) -> Option<&Text> {
        self.is_own[file.index()].then(|| self.whole_of_any(file))?
    }

    /// With its indentation.
    pub fn bytes(&self, line: SourceLine) -> Option<&[u8]> {
        let text = self.whole_of_any(line.file)?;
        text.get(text.span_of(line.line)?).filter(|text| !text.is_empty())
    }

    pub fn indented_text(&self, line: SourceLine) -> Option<String> {
        self.bytes(line).map(|text| clip(self.store.secrets().mask(&String::from_utf8_lossy(text)).trim_end(), 200))
    }

    pub fn text(&self, line: SourceLine) -> Option<String> {
        self.indented_text(line).map(|text| clip(text.trim(), 140))
    }
}
