//! Reads a program's output to its end, so that it never blocks, and keeps a bounded part.
//!
//! The program waits for whatever is done here, so all of it must be much quicker than the pipe.

use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::sync::mpsc::Sender;

use memchr::memmem::{Finder, find};
use sha2::{Digest, Sha256};

use super::events::Event;
use crate::model::execution::Output;
use crate::model::units::hex;

const SAVED_HEAD: u64 = 4 << 20;
const SAVED_TAIL: usize = 64 << 10;
const SHOWN_TAIL: usize = 600;

#[derive(Default)]
pub struct Drain {
    pub file: Option<File>,
    pub expected: Option<String>,
    /// Taken out of the output. Its writer must write it at once, so that it comes in one read.
    pub hidden: Option<String>,
    /// A text, and who is told as soon as it has come.
    pub awaited: Option<(String, Sender<Event>)>,
    /// SHA-256 is slower than a pipe, so this is for runs that measure nothing.
    pub with_sha256: bool,
}

pub fn drain(mut source: impl Read, Drain { mut file, expected, hidden, mut awaited, with_sha256 }: Drain) -> Output {
    let mut output = Output::default();
    let mut save = |bytes: &[u8], output: &mut Output| {
        if let Some(Err(error)) = file.as_mut().map(|file| file.write_all(bytes)) {
            output.disk_full |= matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded);
        }
    };
    let expected = expected.unwrap_or_default();
    let keep = SAVED_TAIL.max(expected.len()).max(awaited.as_ref().map_or(0, |(text, _)| text.len()));
    let (mut digest, mut checksum) = (with_sha256.then(Sha256::new), crc32fast::Hasher::new());
    let (finder, hidden) = (Finder::new(&expected), hidden.as_ref().filter(|it| !it.is_empty()).map(Finder::new));
    let (mut recent, mut is_over) = (Vec::new(), false);
    let mut buffer = vec![0; 64 << 10];
    while !is_over {
        let mut count = match source.read(&mut buffer) {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            read => read.unwrap_or(0),
        };
        is_over = count == 0;
        while let Some((at, text)) = hidden.as_ref().and_then(|it| Some((it.find(&buffer[..count])?, it.needle()))) {
            buffer.copy_within(at + text.len()..count, at);
            count -= text.len();
        }
        let chunk = &buffer[..count];
        checksum.update(chunk);
        if let Some(digest) = &mut digest {
            digest.update(chunk);
        }
        let room = SAVED_HEAD.saturating_sub(output.bytes).min(chunk.len() as u64);
        save(&chunk[..room as usize], &mut output);
        output.bytes += chunk.len() as u64;
        if recent.len() > 4 * keep {
            recent.drain(..recent.len() - keep);
        }
        recent.extend_from_slice(chunk);
        // A text may straddle two reads.
        let unsearched = |text: &str| &recent[recent.len().saturating_sub(count + text.len())..];
        output.has_expected = output.has_expected || finder.find(unsearched(&expected)).is_some();
        if let Some((_, events)) = awaited.take_if(|(text, _)| find(unsearched(text), text.as_bytes()).is_some()) {
            let _ = events.send(Event::Printed);
        }
    }
    let unsaved = output.bytes.saturating_sub(SAVED_HEAD);
    let tail = unsaved.min(SAVED_TAIL as u64);
    if unsaved > tail {
        save(format!("\n[fermiscope left out {} bytes here]\n", unsaved - tail).as_bytes(), &mut output);
    }
    save(&recent[recent.len() - tail as usize..], &mut output);
    output.tail = shown_tail(&recent);
    output.crc32 = checksum.finalize();
    output.sha256 = digest.map(|digest| hex(&digest.finalize())).unwrap_or_default();
    output
}

/// It starts at a line, or else at a word: the end of a secret would not be known for one.
fn shown_tail(recent: &[u8]) -> String {
    let tail = String::from_utf8_lossy(&recent[recent.len().saturating_sub(SHOWN_TAIL)..]);
    let after = |gap: char| tail.split_once(gap).map(|(_, rest)| rest).filter(|rest| !rest.trim().is_empty());
    after('\n').or(after(' ')).filter(|_| recent.len() > SHOWN_TAIL).unwrap_or(&tail).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expected_text_is_found_across_reads() {
        let source = || (&b"all d"[..]).chain(&b"one\n"[..]);
        let has = |text: &str| drain(source(), Drain { expected: Some(text.into()), ..Drain::default() }).has_expected;
        assert_eq!(["done", "gone", ""].map(has), [true, false, true]);
    }

    #[test]
    fn awaited_text_is_told_once_and_hidden_text_is_left_out() {
        let (sender, events) = std::sync::mpsc::channel();
        let source = (&b"reoursa"[..]).chain(&b"ours"[..]).chain(&b"dy, "[..]).chain(&b"ready"[..]);
        let asked = Drain { hidden: Some("ours".into()), awaited: Some(("ready,".into(), sender)), ..Drain::default() };
        assert_eq!((&*drain(source, asked).tail, events.iter().count()), ("ready, ready", 1));
    }

    #[test]
    fn a_flood_keeps_its_start_and_its_end() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let source = (&b"first"[..]).chain(std::io::repeat(b'.').take(9 << 20)).chain(&b"last"[..]);
        let output = drain(source, Drain { file: file.reopen().ok(), ..Drain::default() });
        let saved = std::fs::read_to_string(file.path()).unwrap();
        assert_eq!(output.bytes, (9 << 20) + 9);
        assert!(saved.starts_with("first") && saved.ends_with("last") && saved.contains("left out 5177353 bytes"));
    }
}
