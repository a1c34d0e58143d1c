//! Keeps the values of secret-looking environment variables out of saved files.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use memchr::memmem::Finder;

/// A shorter value could be anything, so it is masked only after its variable's name.
const DISTINCTIVE_LENGTH: usize = 8;

pub fn looks_secret(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let anywhere = ["SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "APIKEY", "COOKIE"];
    let is_word = |word: &str| {
        matches!(word, "KEY" | "KEYS" | "PASS" | "AUTH" | "AUTHORIZATION" | "PAT" | "DSN" | "JWT" | "PRIVATE")
            || word.ends_with("TOKEN")
    };
    let url_has_password =
        value.split_once("://").and_then(|(_, rest)| rest.split_once('@')).is_some_and(|(user, _)| user.contains(':'));
    anywhere.iter().any(|sign| name.contains(sign)) || name.split('_').any(is_word) || url_has_password
}

/// Byte patterns, each with the offset from which it is masked.
#[derive(Clone, Default)]
pub struct Secrets(Vec<(String, usize)>);

impl Secrets {
    /// Those of a program that gets the server's environment and `env`.
    pub fn of(env: &BTreeMap<String, String>) -> Self {
        let inherited =
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let secret =
            inherited.chain(env.clone()).filter(|(name, value)| !value.is_empty() && looks_secret(name, value));
        // A path to a key is not the key, and may be part of a binary's path in a capture.
        let pattern = |(name, value): (String, String)| match value.len() {
            DISTINCTIVE_LENGTH.. if !value.starts_with('/') => (value, 0),
            _ => (format!("{name}={value}"), name.len() + 1),
        };
        Self(secret.map(pattern).collect())
    }

    pub fn mask_text(&self, text: &str) -> String {
        self.0
            .iter()
            .fold(text.into(), |text, (pattern, from)| text.replace(pattern, &format!("{}***", &pattern[..*from])))
    }

    /// Overwrites them in place. A sampled stack holds the whole environment, which lies at its top.
    pub fn mask_file(&self, path: &Path) -> io::Result<()> {
        const CHUNK: usize = 256 << 10;
        let Some(overlap) = self.0.iter().map(|(pattern, _)| pattern.len()).max() else { return Ok(()) };
        let finders: Vec<Finder<'_>> = self.0.iter().map(|(pattern, _)| Finder::new(pattern)).collect();
        let file = File::options().read(true).write(true).open(path)?;
        let (length, modified) = (file.metadata()?.len(), file.metadata()?.modified()?);
        let mut buffer = vec![0; CHUNK + overlap];
        for offset in (0..length).step_by(CHUNK) {
            let chunk = &mut buffer[..(length - offset).min((CHUNK + overlap) as u64) as usize];
            file.read_exact_at(chunk, offset)?;
            let mut found = Vec::new();
            for (finder, (pattern, from)) in finders.iter().zip(&self.0) {
                found.extend(finder.find_iter(chunk).map(|start| start + from..start + pattern.len()));
            }
            if !found.is_empty() {
                found.into_iter().for_each(|range| chunk[range].fill(b'*'));
                file.write_all_at(chunk, offset)?;
            }
        }
        // A binary without a build id is trusted only if it is older than the capture.
        file.set_modified(modified)
    }
}
