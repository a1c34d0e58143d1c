//! The secret values that are known, and where they lie in a text.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, MatchKind};

use super::shapes::{self, MASK};
use crate::process::plan::{OUTPUT_FILES, own_variables};

pub fn looks_secret(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let anywhere = ["SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "APIKEY", "COOKIE", "_PWD"];
    let is_word = |word: &str| {
        matches!(word, "KEY" | "KEYS" | "PASS" | "PW" | "AUTH" | "AUTHORIZATION" | "PAT" | "DSN" | "JWT" | "PRIVATE")
            || word.ends_with("TOKEN")
    };
    anywhere.iter().any(|sign| name.contains(sign)) || name.split('_').any(is_word) || !shapes::find(value).is_empty()
}

#[derive(Clone)]
pub(super) struct Known {
    /// A value that could be anything is masked only after this.
    pub lead: String,
    pub value: String,
    pub variable: Option<String>,
    /// False for what only lies in a file with secrets. That is masked in what a program prints, and nowhere else.
    pub is_certain: bool,
}

impl Known {
    pub fn new(lead: &str, value: &str) -> Self {
        let is_mixed = value.contains(char::is_alphabetic) && value.contains(|c: char| c.is_ascii_digit());
        // A path to a key is not the key, and may be part of a binary's path in a capture.
        let is_path = value.starts_with('/') && Path::new(value).iter().take(2).collect::<PathBuf>().exists();
        let is_distinctive = value.len() >= if is_mixed { 6 } else { 8 } && !is_path;
        let lead = if is_distinctive { "" } else { lead };
        Self { lead: lead.into(), value: value.into(), variable: None, is_certain: true }
    }
}

/// The default knows no values, and masks by shape alone.
#[derive(Clone, Default)]
pub struct Secrets {
    pub(super) known: Vec<Known>,
    /// Of each lead with its value, in the order of `known`.
    finder: OnceLock<Option<AhoCorasick>>,
}

impl FromIterator<Known> for Secrets {
    fn from_iter<T: IntoIterator<Item = Known>>(all: T) -> Self {
        let mut secrets = Self::default();
        all.into_iter().for_each(|known| secrets.add(known));
        secrets
    }
}

/// As the shapes expect a command.
pub(super) fn joined(words: &[String]) -> String {
    words.iter().flat_map(|word| ["\0", word]).collect()
}

/// For what a program has printed, of which only a few MiB are kept.
fn mask_shapes_in(path: &Path) -> io::Result<()> {
    let (printed, file) = (std::fs::read(path)?, File::options().write(true).open(path)?);
    // One search, however many bytes are no text. Each of those ends a line, so that all others keep their places.
    let mut text = String::with_capacity(printed.len());
    for part in printed.utf8_chunks() {
        text.push_str(part.valid());
        text.extend(part.invalid().iter().map(|_| '\n'));
    }
    shapes::find(&text)
        .into_iter()
        .try_for_each(|range| file.write_all_at(&vec![b'*'; range.len()], range.start as u64))
}

impl Secrets {
    /// Those of a program that gets the server's environment and `env`.
    pub fn of(env: &BTreeMap<String, String>) -> Self {
        let mut secrets = Self::default();
        for (name, value) in env.clone().into_iter().chain(own_variables()) {
            if !value.is_empty() && looks_secret(&name, &value) {
                secrets.add(Known { variable: Some(name.clone()), ..Known::new(&format!("{name}="), &value) });
                secrets.learn(&[value]);
            }
        }
        secrets
    }

    fn add(&mut self, known: Known) {
        // As our messages quote it.
        let escaped = known.value.escape_debug().to_string().replace("\\'", "'");
        let quoted = (escaped != known.value).then(|| Known { value: escaped, variable: None, ..known.clone() });
        self.merge(Self { known: [known].into_iter().chain(quoted).collect(), ..Self::default() });
    }

    /// Remembers the secrets in a command, so that they are known where its output or its stack repeats them.
    pub fn learn(&mut self, words: &[String]) {
        let text = joined(words);
        for range in shapes::find(&text) {
            let before = &text[..range.start];
            let lead = before.trim_end_matches([' ', '\0']).rfind([' ', '\0']).map_or(0, |gap| gap + 1);
            self.add(Known::new(&before[lead..], &text[range.clone()]));
            if before.ends_with('\0') {
                self.add(Known::new(&before[lead..].replace('\0', " "), &text[range]));
            }
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.known.extend(other.known);
        self.finder.take();
    }

    fn only(&self, fits: impl Fn(&Known) -> bool) -> Self {
        Self { known: self.known.iter().filter(|known| fits(known)).cloned().collect(), ..Self::default() }
    }

    pub fn certain(&self) -> Self {
        self.only(|known| known.is_certain)
    }

    /// Without the doubtful values that the caller says openly in `text`.
    pub fn beside(&self, text: &str) -> Self {
        self.only(|known| known.is_certain || !text.contains(&known.value))
    }

    /// Where the known values lie.
    fn places<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = Range<usize>> + 'a {
        let finder = self.finder.get_or_init(|| {
            let patterns = self.known.iter().map(|known| format!("{}{}", known.lead, known.value));
            AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(patterns).ok()
        });
        let found = finder.iter().filter(|_| !self.known.is_empty()).flat_map(move |finder| finder.find_iter(bytes));
        found.map(|it| it.start() + self.known[it.pattern()].lead.len()..it.end())
    }

    pub fn is_any_in(&self, bytes: &[u8]) -> bool {
        self.places(bytes).next().is_some()
    }

    /// Where the secrets lie, in order and without overlap.
    pub(super) fn find(&self, text: &str) -> Vec<Range<usize>> {
        let mut found = shapes::find(text);
        found.extend(self.places(text.as_bytes()));
        // A message may have cut one short.
        for (end, _) in text.match_indices("...") {
            for Known { value, .. } in self.known.iter().filter(|known| known.lead.is_empty()) {
                let is_there = |length: &usize| value.get(..*length).is_some_and(|start| text[..end].ends_with(start));
                found.extend((4..value.len()).rev().find(is_there).map(|length| end - length..end));
            }
        }
        found.sort_by_key(|range| range.start);
        found.dedup_by(|next, kept| {
            let overlaps = next.start < kept.end;
            kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
            overlaps
        });
        found
    }

    pub fn mask(&self, text: &str) -> String {
        let mut masked = text.to_owned();
        self.find(text).into_iter().rev().for_each(|range| masked.replace_range(range, MASK));
        masked
    }

    /// A flag may make a secret of the next word.
    pub fn mask_words(&self, words: &[String]) -> Vec<String> {
        self.mask(&joined(words)).split('\0').skip(1).map(str::to_owned).collect()
    }

    /// Overwrites the known values in place. A sampled stack holds the whole environment, which lies at its top.
    pub fn mask_file(&self, path: &Path) -> io::Result<()> {
        const CHUNK: usize = 256 << 10;
        if OUTPUT_FILES.iter().any(|(_, name)| path.ends_with(name)) {
            mask_shapes_in(path)?;
        }
        let Some(overlap) = self.known.iter().map(|it| it.lead.len() + it.value.len()).max() else { return Ok(()) };
        let file = File::options().read(true).write(true).open(path)?;
        let (length, modified) = (file.metadata()?.len(), file.metadata()?.modified()?);
        let mut buffer = vec![0; CHUNK + overlap];
        for offset in (0..length).step_by(CHUNK) {
            let chunk = &mut buffer[..(length - offset).min((CHUNK + overlap) as u64) as usize];
            file.read_exact_at(chunk, offset)?;
            let found: Vec<_> = self.places(chunk).collect();
            if !found.is_empty() {
                found.into_iter().for_each(|range| chunk[range].fill(b'*'));
                file.write_all_at(chunk, offset)?;
            }
        }
        // A binary without a build id is trusted only if it is older than the capture.
        file.set_modified(modified)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_from_a_command_is_known_bare_quoted_and_cut_short() {
        let words = ["app", "--password", "open \"sesame\"", "--api-key=ab", "ab"].map(String::from);
        let mut secrets = Secrets::default();
        secrets.learn(&words);
        assert_eq!(secrets.mask_words(&words), ["app", "--password", "***", "--api-key=***", "ab"]);
        assert_eq!(secrets.mask(&format!("{} {:?} open \"ses...", words[2], words[2])), "*** \"***\" ***...");
    }
}
