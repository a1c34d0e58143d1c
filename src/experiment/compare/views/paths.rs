//! Where a view's parts lie, and the way between the project's paths and the copy's.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use memchr::memmem;

use crate::experiment::workload::Workload;
use crate::process::plan::{Launch, Load, own_variables};

/// Tells a command which side it belongs to.
pub const SIDE_VARIABLE: &str = "FERMISCOPE_SIDE";

#[derive(Clone)]
pub struct Paths {
    pub root: PathBuf,
    /// Holds all of the following.
    pub place: PathBuf,
    /// Stands for `/`. The folders from here to the copy hold links to the project's neighbours.
    pub top: PathBuf,
    pub copy: PathBuf,
    pub temporary: PathBuf,
    /// Leads to the real project.
    pub original: PathBuf,
    /// The root, and the name by which the user's shell entered it.
    names: Vec<PathBuf>,
}

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

/// Replaces each occurrence of `old` that `fits`, by what lies before and after it.
fn replace(text: &[u8], old: &Path, new: &Path, fits: impl Fn(&[u8], &[u8]) -> bool) -> Vec<u8> {
    let (mut changed, mut done, length) = (Vec::new(), 0, bytes(old).len());
    for at in memmem::find_iter(text, bytes(old)).filter(|&at| fits(&text[..at], &text[at + length..])) {
        changed.extend_from_slice(&text[done..at]);
        changed.extend_from_slice(bytes(new));
        done = at + length;
    }
    changed.extend_from_slice(&text[done..]);
    changed
}

fn is_whole_path(before: &[u8], after: &[u8]) -> bool {
    let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"._-+@".contains(byte);
    let follows_option = matches!(before, [.., b'-', b'I' | b'L' | b'C' | b'o'] | [.., b':', b'/', b'/']);
    let starts = follows_option || !before.last().is_some_and(|it| is_in_name(it) || b"/)}~".contains(it));
    starts && !after.first().is_some_and(is_in_name)
}

impl Paths {
    pub fn new(root: &Path, place: PathBuf) -> Self {
        let (top, entered) = (place.join("f"), std::env::var_os("PWD").map(PathBuf::from).unwrap_or_default());
        let alias = entered.ancestors().find(|it| *it != root && it.canonicalize().is_ok_and(|real| real == root));
        Self {
            root: root.into(),
            copy: top.iter().chain(root.iter().skip(1)).collect(),
            temporary: top.join(".tmp"),
            original: place.join("original").join(root.file_name().unwrap_or_default()),
            names: [root].into_iter().chain(alias).map(PathBuf::from).collect(),
            place,
            top,
        }
    }

    pub fn in_copy(&self, path: &Path) -> PathBuf {
        let inside = self.names.iter().find_map(|name| path.strip_prefix(name).ok());
        inside.map_or(path.into(), |inside| self.copy.join(inside).components().collect())
    }

    /// Whether `text` names one of the view's folders.
    pub fn is_named_in(&self, text: &[u8]) -> bool {
        memmem::find(text, bytes(&self.place)).is_some()
    }

    pub fn text_in_copy(&self, text: &[u8]) -> Vec<u8> {
        self.names.iter().fold(text.into(), |text, name| replace(&text, name, &self.copy, is_whole_path))
    }

    /// The other way: as if it had been written in the project itself.
    pub fn text_in_project(&self, text: &[u8]) -> Vec<u8> {
        if !self.is_named_in(text) {
            return text.into();
        }
        let (temporary, nothing) = (std::env::temp_dir(), PathBuf::new());
        let meanings = [
            (&self.temporary, &temporary),
            (&self.original, &self.root),
            (&self.top, &nothing),
            (&self.place, &nothing),
        ];
        meanings.iter().fold(text.into(), |text, (own, real)| replace(&text, own, real, |_, _| true))
    }

    pub fn in_project(&self, path: &Path) -> PathBuf {
        <std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(self.text_in_project(bytes(path))).into()
    }

    pub fn shown(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.text_in_project(text.as_bytes())).into()
    }

    fn word(&self, word: &str) -> String {
        String::from_utf8_lossy(&self.text_in_copy(word.as_bytes())).into()
    }

    pub fn words(&self, words: &[String]) -> Vec<String> {
        words.iter().map(|word| self.word(word)).collect()
    }

    pub fn launch(&self, launch: &Launch, side: &str) -> Launch {
        let naming_root = own_variables().filter(|(_, value)| self.word(value) != *value);
        let mut env: BTreeMap<_, _> =
            naming_root.chain(launch.env.clone()).map(|(name, value)| (name, self.word(&value))).collect();
        let cwd = self.in_copy(&launch.cwd.canonicalize().unwrap_or(launch.cwd.clone()));
        let mut set = |name: &str, value: &Path| env.insert(name.into(), value.to_string_lossy().into());
        set("PWD", &cwd);
        set(SIDE_VARIABLE, side.as_ref());
        if !launch.env.contains_key("TMPDIR") {
            set("TMPDIR", &self.temporary);
        }
        // Each of these would take one side's build for the other's, and later for the user's own.
        if launch.variable("PYTHONPYCACHEPREFIX").is_some_and(|it| !it.is_empty()) {
            set("PYTHONPYCACHEPREFIX", &self.place.join("bytecode"));
        }
        for (name, setting) in [("CARGO_TARGET_DIR", "target-dir"), ("CARGO_BUILD_BUILD_DIR", "build-dir")] {
            let folder = launch.variable(name).map(|folder| self.in_copy(&launch.cwd.join(folder)));
            if folder.map_or_else(|| cargo_settings(launch).contains(setting), |it| !it.starts_with(&self.copy)) {
                set(name, &self.copy.join("target"));
            }
        }
        let stdin = launch.stdin.as_deref().map(|path| self.in_copy(path));
        Launch { program: self.in_copy(&launch.program), argv: self.words(&launch.argv), cwd, env, stdin }
    }

    /// For a run in a mount namespace, where the project's own path leads to the copy too.
    pub fn by_the_projects_path(&self, launch: &Launch) -> Launch {
        let back = |word: &String| {
            String::from_utf8_lossy(&replace(word.as_bytes(), &self.copy, &self.root, |_, _| true)).into()
        };
        let env = launch.env.iter().map(|(name, value)| (name.clone(), back(value))).collect();
        let program =
            launch.program.strip_prefix(&self.copy).map_or(launch.program.clone(), |inside| self.root.join(inside));
        Launch {
            program,
            argv: launch.argv.iter().map(back).collect(),
            cwd: self.in_project(&launch.cwd),
            env,
            ..launch.clone()
        }
    }

    pub fn workload(&self, workload: &Workload, side: &str) -> Workload {
        let build = workload.build.as_ref().map(|words| self.words(words));
        let load = workload.load.clone().map(|load| Load { launch: self.launch(&load.launch, side), ..load });
        Workload { launch: self.launch(&workload.launch, side), build, load, ..workload.clone() }
    }
}

/// Those for all of the user's projects, without their comments.
fn cargo_settings(launch: &Launch) -> String {
    let home = launch.variable("CARGO_HOME").map(PathBuf::from).or(std::env::home_dir().map(|it| it.join(".cargo")));
    let text = home.and_then(|home| std::fs::read_to_string(home.join("config.toml")).ok()).unwrap_or_default();
    text.lines().filter(|line| !line.trim_start().starts_with('#')).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_paths_into_the_project_change_and_they_change_back() {
        let paths = Paths::new("/app".as_ref(), "/c".into());
        let text = "cd /app && cc -I/app/inc X=/app:/app/bin file:///app/x";
        let changed = paths.word(text);
        assert_eq!(changed, text.replace("/app", "/c/f/app"));
        assert_eq!([paths.shown(&changed), paths.shown("/c/original/app/x")], [text, "/app/x"]);
        let others = "./app /srv/app /apple /app.old $(DIR)/app ~/app";
        assert_eq!(paths.word(others), others);
    }
}
