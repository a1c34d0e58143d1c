//! What a run printed or wrote, in a form that two sides can be compared by.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use super::super::views::paths::Paths;
use crate::formats::{packed, sqlite};
use crate::model::execution::Output;

pub const LONGEST_TEXT: usize = 8 << 20;
const LONGEST_PIECE: u64 = 1 << 20;

#[derive(Clone, Default)]
pub struct Content {
    /// The length and the checksum, which other bytes share by a chance of one in four billion.
    pub fingerprint: (u64, u32),
    /// `None` if it is binary or long.
    pub text: Option<String>,
}

impl Content {
    pub fn of_text(text: String) -> Self {
        Self { fingerprint: (text.len() as u64, crc32fast::hash(text.as_bytes())), text: Some(text) }
    }

    /// Stands for a file that a run removed.
    pub fn removed() -> Self {
        Self { fingerprint: (u64::MAX, 0), text: None }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.fingerprint == other.fingerprint
    }

    /// `saved` is what was kept of `stdout`, and `comparable` takes out what may differ.
    pub fn of_stdout(stdout: &Output, saved: &[u8], paths: &Paths, comparable: impl Fn(&str) -> String) -> Self {
        let bytes = paths.text_in_project(saved);
        let text = String::from_utf8_lossy(&bytes);
        let mut content = Self::of_text(comparable(&text));
        // The text lacks a flood's middle, and the bytes that are no characters.
        if !paths.is_named_in(saved) && content.text.as_deref() == Some(&text) {
            content.fingerprint = stdout.fingerprint();
        }
        content
    }

    /// Of a database that is its rows, and of a compressed file what it holds.
    pub fn of_file(path: &Path, paths: &Paths, longest_text: usize) -> Self {
        if let Ok(target) = path.read_link() {
            return Self::of_text(paths.shown(&target.to_string_lossy()));
        }
        if let Some(tables) = sqlite::digest_of_tables(path, path.starts_with(&paths.place)) {
            return Self::of_text(tables);
        }
        let Some(file) = path.is_file().then(|| packed::open_repetitive(path).ok()).flatten() else {
            return Self::removed();
        };
        let (mut file, mut checksum, mut piece) = (BufReader::new(file), crc32fast::Hasher::new(), Vec::new());
        let (mut length, mut whole) = (0, Some(Vec::new()));
        // Each piece ends with a line, so that no path is cut.
        while file.by_ref().take(LONGEST_PIECE).read_to_end(&mut piece).is_ok_and(|count| count > 0) {
            let _ = file.by_ref().take(LONGEST_PIECE).read_until(b'\n', &mut piece);
            let bytes = paths.text_in_project(&piece);
            checksum.update(&bytes);
            length += bytes.len() as u64;
            whole.take_if(|whole| whole.len() + bytes.len() > longest_text);
            whole.iter_mut().for_each(|whole| whole.extend(&bytes));
            piece.clear();
        }
        let text = whole.filter(|whole| !whole.contains(&0)).and_then(|whole| String::from_utf8(whole).ok());
        Self { fingerprint: (length, checksum.finalize()), text }
    }
}
