//! Valgrind's own messages: the only sign that a run checked less than it seems to.

use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::model::execution::Execution;
use crate::model::units::clip;

pub const PREFIX: &str = "valgrind.";
/// The end of a name that Valgrind may open again.
pub const FRESH: &str = ".new";

/// Runs `work`, which runs Valgrind with its files in `folder`.
///
/// After an `exec` Valgrind starts again with the same process id, and would overwrite what it had found so far.
/// So each file is moved aside, still open, soon after it appears. Starting again takes far longer than a turn here.
pub fn keeping_files_apart<T>(folder: &Path, work: impl FnOnce() -> T) -> T {
    let (done, is_done) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            loop {
                let is_last = is_done.recv_timeout(Duration::from_millis(10)) != Err(RecvTimeoutError::Timeout);
                for entry in folder.read_dir().into_iter().flatten().flatten() {
                    let name = entry.file_name();
                    let Some((stem, extension)) =
                        name.to_str().and_then(|name| name.strip_suffix(FRESH)?.rsplit_once('.'))
                    else {
                        continue;
                    };
                    let free = (1..)
                        .map(|image| folder.join(format!("{stem}.{image}.{extension}")))
                        .find(|path| !path.exists());
                    let _ = free.map(|free| std::fs::rename(entry.path(), free));
                }
                if is_last {
                    return;
                }
            }
        });
        let outcome = work();
        drop(done);
        outcome
    })
}

#[derive(Default)]
pub struct Logs {
    /// Something that kept Valgrind from running the program to its end, with the remedy.
    pub trouble: Option<String>,
    /// It ran, but could not read some debug information.
    pub lacks_debug_info: bool,
    /// The first process replaced itself with another program.
    pub first_process_did_exec: bool,
}

pub const DWARF_REMEDY: &str = "Rebuild with -gdwarf-4, or install Valgrind 3.20 or newer.";

impl Logs {
    pub fn read(folder: &Path, execution: &Execution) -> Self {
        let names = super::outputs(folder, PREFIX, execution.pid);
        let texts = names.iter().filter_map(|name| std::fs::read(folder.join(name)).ok());
        let mut text: String = texts.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect();
        // What goes wrong before the log is open is said on stderr.
        text.extend(
            execution.stderr.tail.lines().filter(|line| line.starts_with("valgrind: ")).map(|line| format!("{line}\n")),
        );
        Self {
            trouble: diagnose(&text),
            lacks_debug_info: text.contains("unhandled dwarf2")
                || text.contains("Serious error when reading debug info"),
            first_process_did_exec: names.contains(&format!("{PREFIX}{}.2.log", execution.pid)),
        }
    }
}

fn diagnose(log: &str) -> Option<String> {
    let mentions = |signs: &[&str]| signs.iter().any(|sign| log.contains(sign));
    let own_error = log
        .lines()
        .filter_map(|line| line.split_once("valgrind: ").or(line.split_once("Valgrind: ")))
        .map(|(_, rest)| rest.trim())
        .find(|rest| !rest.is_empty() && !rest.starts_with("Unrecognised instruction"));
    // A trap is the program's own crash, though Valgrind words it the same.
    let is_unsupported = |line: &str| line.contains("unhandled instruction") && !line.contains("bytes: 0xF 0xB ");
    Some(if log.lines().any(is_unsupported) {
        "Valgrind met an instruction that it does not support, such as AVX-512, and ended the program there. Rebuild \
         without -march=native or target-cpu=native; x86-64-v3 works."
            .into()
    } else if mentions(&["Possibly corrupted debuginfo", "debuginfo reader"]) {
        format!("Valgrind gave up on the program's debug information (clang's DWARF 5 does this). {DWARF_REMEDY}")
    } else if mentions(&["ASan runtime", "Shadow memory range"]) {
        "The program was built with a sanitizer, which cannot run under Valgrind. Rebuild without -fsanitize.".into()
    } else if mentions(&["must-be-redirected"]) {
        "Valgrind needs the C library's debug symbols: `sudo apt-get install libc6-dbg`.".into()
    } else if mentions(&["Max number of threads"]) {
        "The program has more threads than Valgrind allows (500). Run it with fewer.".into()
    } else {
        format!(
            "Valgrind failed: {}. Its log is in the run's folder; a newer Valgrind may help.",
            clip(own_error?.trim_end_matches('.'), 200)
        )
    })
}
