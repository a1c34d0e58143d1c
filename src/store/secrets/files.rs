//! Learns the values in files like `.env`, as a program that reads one can repeat them.

use std::collections::{HashSet, VecDeque};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::known::{Known, Secrets, looks_secret};
use crate::formats::text;
use crate::store::files::children;
use crate::store::kinds;

const LARGEST_FILE: u64 = 256 << 10;
/// Each call looks through this many of the project's names, from the top down.
const MOST_NAMES: usize = 50_000;
const LONGEST_WORD: usize = 12;
const USUAL_SETTINGS: [&str; 6] = ["production", "development", "localhost", "disabled", "standard", "critical"];

/// `NAME=value`, `name: value` or `"name": "value"`, as in dotenv, INI, TOML, YAML and JSON.
static SETTING: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"([\w.-]+)["']?[ \t]*[=:][ \t]*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^\s{\[][^\n]*))"#).ok()
});

/// Of a list in YAML, JSON or TOML.
static ITEM: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"(?m)^\s*- +["']?([^\s"']+)["']?$|["']([^"'\s,]+)["']\s*[,\]]"#).ok());

struct Setting {
    /// Empty for a part of a key.
    name: String,
    value: String,
}

impl Setting {
    fn new(name: &str, value: &str) -> Self {
        Self { name: name.into(), value: value.trim().into() }
    }

    /// Such files also hold `NODE_ENV=production` and `HOST=127.0.0.1`, which would be masked in every other line.
    fn is_plain(&self) -> bool {
        let is_address = self.value.contains('.') && !self.value.contains(char::is_alphabetic);
        is_address || USUAL_SETTINGS.contains(&&*self.value.to_lowercase())
    }

    /// Like `postgres` or `created_at`, which may also be the name of a function.
    fn is_like_a_name(&self) -> bool {
        let is_short = self.value.split('_').all(|word| word.len() <= LONGEST_WORD);
        is_short && self.value.chars().all(|it| it.is_ascii_lowercase() || it == '_')
    }

    fn known(&self) -> Option<Known> {
        let is_named = self.name.is_empty() || looks_secret(&self.name.replace(['-', '.'], "_"), &self.value);
        let known = Known::new(&format!("{}=", self.name), &self.value);
        let variable = Some(self.name.clone()).filter(|name| !name.is_empty());
        (is_named || (known.lead.is_empty() && !self.is_plain())).then_some(Known {
            variable,
            is_certain: is_named && !self.is_plain() && !self.is_like_a_name(),
            ..known
        })
    }
}

fn settings(path: &Path, text: &str) -> Vec<Setting> {
    let words = || text.split_whitespace();
    match path.file_name().and_then(OsStr::to_str).unwrap_or_default() {
        ".netrc" => {
            let passwords = words().zip(words().skip(1)).filter(|(before, _)| *before == "password");
            return passwords.map(|(name, value)| Setting::new(name, value)).collect();
        }
        ".pgpass" => {
            return text.lines().filter_map(|it| Some(Setting::new("password", it.splitn(5, ':').nth(4)?))).collect();
        }
        _ if text.contains("-----BEGIN CERTIFICATE") && !text.contains("PRIVATE KEY") => return Vec::new(),
        _ => {}
    }
    let mut found = Vec::new();
    for groups in SETTING.iter().flat_map(|setting| setting.captures_iter(text)) {
        let bare = groups.get(4).and_then(|it| it.as_str().split(" #").next()?.split("\t#").next());
        let value = bare.or(groups.get(2).or(groups.get(3)).map(|it| it.as_str())).unwrap_or_default();
        // A key of many lines is printed with its line ends escaped or not.
        let lines = value.split('\n').flat_map(|line| line.split("\\n"));
        found.extend(lines.map(|line| Setting::new(&groups[1], &line.replace("\\\"", "\""))));
    }
    let is_bare =
        |line: &&str| !line.trim_end_matches('=').contains([' ', '=', '"', '#']) && !line.ends_with([':', ']']);
    found.extend(text.lines().map(str::trim).filter(is_bare).map(|line| Setting::new("", line)));
    let items =
        ITEM.iter().flat_map(|item| item.captures_iter(text)).filter_map(|it| it.iter().skip(1).flatten().next());
    found.extend(items.map(|it| Setting::new("item", it.as_str())));
    found.extend(super::shapes::find(text).into_iter().map(|range| Setting::new("", &text[range])));
    found.retain(|setting| setting.value.len() > 1 && !setting.value.starts_with("-----"));
    found
}

/// The files with secrets, and the names of all files.
#[derive(Default)]
struct Search {
    found: Vec<PathBuf>,
    names: HashSet<OsString>,
}

impl Search {
    fn below(&mut self, top: &Path) {
        let (mut pending, mut seen) = (VecDeque::from([top.to_owned()]), 0);
        while let Some(folder) = pending.pop_front().filter(|_| seen < MOST_NAMES) {
            let is_home = kinds::is_home(&folder);
            for child in children(&folder) {
                let (path, name) = (child.path(), child.file_name());
                if !child.file_type().is_ok_and(|it| it.is_dir()) {
                    self.found.extend(kinds::holds_secrets(path.strip_prefix(top).unwrap_or(&path)).then_some(path));
                } else if !(is_home && name.as_encoded_bytes().starts_with(b".")) && kinds::may_hold_own_files(&path) {
                    pending.push_back(path);
                }
                self.names.insert(name);
                seen += 1;
            }
        }
    }
}

impl Secrets {
    /// Those in the files below `folder`, in a `.env` above it, and in those of the `named` files that hold secrets.
    pub fn in_files(folder: &Path, named: impl IntoIterator<Item = PathBuf>) -> Self {
        let mut search = Search::default();
        if folder.parent().is_some() {
            search.below(folder);
        }
        let above = folder.ancestors().skip(1).map(|it| it.join(".env"));
        let named = named.into_iter().filter(|path| kinds::holds_secrets(path));
        let is_small = |path: &PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.len() <= LARGEST_FILE);
        let read =
            |path: PathBuf| Some(settings(&path, &text::start(&path, crate::formats::limits::LARGEST_WHOLE).ok()?));
        let all = search.found.into_iter().chain(above).chain(named).filter(is_small).filter_map(read).flatten();
        // Paths must still open.
        let is_in_a_path = |it: &Setting| {
            search.names.contains(OsStr::new(&it.value))
                || folder.to_string_lossy().contains(&it.value)
                || folder.join(&it.value).exists()
        };
        all.filter(|it| !is_in_a_path(it)).filter_map(|it| it.known()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn learnt(name: &str, content: &[u8]) -> Secrets {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).and_then(|()| std::fs::write(folder.path().join("my-service"), "")).unwrap();
        Secrets::in_files(folder.path(), [])
    }

    #[test]
    fn each_kind_of_file_gives_its_value() {
        for (name, content) in [
            (".env", "A=1\nAPI_KEY=VALUE\n"),
            (".env.local", "\u{feff}export STRIPE = 'VALUE' # live\r\n"),
            ("deploy/prod.env", "STRIPE=VALUE # live\n"),
            (".env", "DATABASE_URL=\"postgres://app:VALUE@db/app\"\n"),
            ("config/secrets.yml", "production:\n  base: VALUE\n"),
            ("credentials.json", r#"{"a": {"id": 7, "private_key": "-----BEGIN KEY-----\nVALUE\n"}}"#),
            ("credentials.json", r#"{"api_keys": ["other-value", "VALUE"]}"#),
            ("secrets.yml", "api_keys:\n  - VALUE\n"),
            (".npmrc", "//registry.example.invalid/:_authToken=VALUE\n"),
            (".netrc", "machine db login app password VALUE\n"),
            (".pgpass", "db:5432:*:app:VALUE\n"),
            ("dev.key", "VALUE\n"),
            ("tls.pem", "-----BEGIN PRIVATE KEY-----\nVALUE\n-----END PRIVATE KEY-----\n"),
        ] {
            let secrets = learnt(name, content.replace("VALUE", "n0t-a-real-value").as_bytes());
            assert_eq!(secrets.mask("bad number: 'n0t-a-real-value'"), "bad number: '***'", "{name}: {content}");
        }
        for value in ["swordfishes", "4242424242", "/k3Jx9aLq0ZmPw7"] {
            assert_eq!(learnt(".env", format!("A={value}\t# live\n").as_bytes()).mask(&format!("'{value}'")), "'***'");
        }
        let wide: Vec<u8> = "\u{feff}PIN=n0t-a-real-value\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(learnt(".env", &wide).mask("n0t-a-real-value"), "***");
    }

    #[test]
    fn ordinary_settings_and_examples_are_left_alone() {
        let text = "production my-service 127.0.0.1 8000 true change-me-now";
        let settings = b"NODE_ENV=production\nAPP=my-service\nHOST=127.0.0.1\nPORT=8000\nDEBUG=true\n";
        assert_eq!(learnt(".env", settings).mask(text), text);
        assert_eq!(learnt(".env.example", b"API_KEY=change-me-now\n").mask(text), text);
    }

    #[test]
    fn only_a_value_that_is_named_like_a_secret_and_is_no_word_is_certain() {
        let secrets = learnt(".env", b"SORT_KEY=created_at\nMODEL=large-v2\nAPI_KEY=n0t-a-real-value\n");
        let text = "created_at large-v2 n0t-a-real-value";
        assert_eq!([secrets.mask(text), secrets.certain().mask(text)], ["*** *** ***", "created_at large-v2 ***"]);
    }
}
