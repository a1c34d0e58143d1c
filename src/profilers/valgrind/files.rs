//! Gives each program that runs under Valgrind a log and a report of its own: `NAME.PID.N.EXT` for the Nth program
//! of a process.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use rustix::fs::{CWD, FileType, Mode, mknodat};

use super::images::{XML_TOOLS, loaded_in, pid_and_number};
use crate::process::{machine, meanwhile};
use crate::profilers::profiler::files_starting;
use crate::store::files::children;

pub const LOG_PREFIX: &str = "valgrind.";
/// The end of a name that Valgrind may open again.
pub const FRESH: &str = ".new";
/// After a fork Valgrind reopens either its log or its XML file, never both, and two processes would then mix
/// their XML. So Memcheck's log is this one pipe, whose lines we sort by process.
pub const SHARED_LOG: &str = "shared-log.pipe";
const LARGEST_SHARED_LOG: usize = 256 << 20;
const TURN: Duration = Duration::from_millis(10);

/// Runs `work`, which runs Valgrind with its files in `folder`. Tells `on_load` of each program and library that a tool
/// which writes XML loads.
pub fn watching<T>(folder: &Path, mut on_load: impl FnMut(&str) + Send, work: impl FnOnce() -> T) -> T {
    let shared = folder.join(SHARED_LOG);
    // Where pipes cannot be made, Valgrind makes a plain file, which serves for one process.
    let is_pipe = mknodat(CWD, &shared, FileType::Fifo, Mode::RUSR | Mode::WUSR, 0).is_ok();
    let mut pipe = File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(&shared).ok();
    let (mut log, mut told) = (Vec::new(), 0);
    let keep_up = || {
        // This ends with "would block", and keeps what it read.
        let _ = pipe.as_mut().map(|pipe| pipe.read_to_end(&mut log));
        log.truncate(LARGEST_SHARED_LOG);
        let whole_lines = memchr::memrchr(b'\n', &log).unwrap_or(0);
        loaded_in(&String::from_utf8_lossy(&log[told..whole_lines])).for_each(&mut on_load);
        told = whole_lines;
    };
    // Each has a thread of its own, as `on_load` may wait for a disk.
    let outcome = meanwhile(TURN, || move_fresh_files_aside(folder), || meanwhile(TURN, keep_up, work));
    let log = if is_pipe { String::from_utf8_lossy(&log).into() } else { machine::text(&shared) };
    let _ = fs::remove_file(&shared);
    split_shared_log(folder, &log);
    outcome
}

/// After an `exec` Valgrind starts again with the same process id, and would overwrite what it had found so far.
/// So each file is moved, still open, soon after it appears. Starting again takes far longer than a turn here.
fn move_fresh_files_aside(folder: &Path) {
    for entry in children(folder) {
        let name = entry.file_name();
        let Some((stem, extension)) = name.to_str().and_then(|name| name.strip_suffix(FRESH)?.rsplit_once('.')) else {
            continue;
        };
        let free = (1..).map(|image| folder.join(format!("{stem}.{image}.{extension}"))).find(|path| !path.exists());
        let _ = free.map(|free| fs::rename(entry.path(), free));
    }
}

/// Lines start with `==PID==` or `--PID--`. One without belongs with the line before it.
fn split_shared_log(folder: &Path, log: &str) {
    let mut by_process: BTreeMap<u32, Vec<String>> = BTreeMap::new();
    let mut pid = 0;
    for line in log.split_inclusive('\n') {
        pid = line
            .split(['=', '-'])
            .nth(2)
            .and_then(|digits| digits.parse().ok())
            .filter(|_| line.starts_with(['=', '-']))
            .unwrap_or(pid);
        let programs = by_process.entry(pid).or_default();
        match programs.last_mut() {
            Some(text) if !(line.ends_with("-- Valgrind options:\n") && text.contains("-- Valgrind options:\n")) => {
                *text += line
            }
            _ => programs.push(line.into()),
        }
    }
    let mut reports: BTreeMap<u32, (usize, &str)> = BTreeMap::new();
    for tool in XML_TOOLS {
        for (pid, _) in outputs(folder, &format!("{tool}."), 0).iter().filter_map(|name| pid_and_number(name)) {
            reports.entry(pid).or_insert((0, tool)).0 += 1;
            by_process.entry(pid).or_default();
        }
    }
    for (pid, programs) in by_process {
        let (count, tool) = reports.get(&pid).copied().unwrap_or_default();
        if count < programs.len() {
            // We were held up, and a report was overwritten. The last program's never is.
            let [moved, last] = [count, programs.len()].map(|number| folder.join(format!("{tool}.{pid}.{number}.xml")));
            let _ = fs::rename(moved, last);
        }
        // A forked process has a report, and may have no start of its own in the log.
        let silent = count.saturating_sub(programs.len());
        for (text, number) in std::iter::repeat_n(String::new(), silent).chain(programs).zip(1..) {
            let _ = fs::write(folder.join(format!("{LOG_PREFIX}{pid}.{number}.log")), text);
        }
    }
}

/// The files in `folder` whose names start with `prefix`, the first process's first.
pub fn outputs(folder: &Path, prefix: &str, first_pid: u32) -> Vec<String> {
    let mut names = files_starting(folder, prefix);
    let numbers = |name: &str| name.split('.').filter_map(|part| part.parse().ok()).collect::<Vec<u32>>();
    // The kernel's process ids wrap around.
    names.sort_by_cached_key(|name| (numbers(name).first().map(|pid| pid.wrapping_sub(first_pid)), numbers(name)));
    names
}
