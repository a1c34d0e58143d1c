//! Valgrind's own messages: the only sign that a run checked less than it seems to.

use std::path::Path;

use super::files::{LOG_PREFIX, outputs};
use super::images::{self, Image};
use crate::binary::source_frames::has_split_dwarf;
use crate::model::execution::Execution;
use crate::model::units::{Unit, clip};
use crate::process::machine;
use crate::profilers::packages::System;

#[derive(Default)]
pub struct Logs {
    /// Something that kept Valgrind from running the program to its end, with the remedy.
    pub trouble: Option<String>,
    /// It ran, but could not read some debug information: why, and the remedy.
    pub misreading: Option<String>,
    /// Where the program did not run as it does alone.
    pub limits: Vec<String>,
    /// The first process replaced itself with another program.
    pub first_process_did_exec: bool,
    /// Known only for the memory tools.
    pub images: Vec<Image>,
}

impl Logs {
    pub fn read(folder: &Path, execution: &Execution) -> Self {
        let names = outputs(folder, LOG_PREFIX, execution.pid);
        let logs: Vec<(&str, String)> =
            names.iter().map(|name| (name.as_str(), machine::text(folder.join(name)))).collect();
        // The lines that repeat the command are the user's text, and no sign of anything.
        let is_valgrinds = |line: &&str| !line.contains("== Command: ") && !line.contains("--    --");
        let mut text: String =
            logs.iter().flat_map(|(_, log)| log.split_inclusive('\n')).filter(is_valgrinds).collect();
        // What goes wrong before the log is open is said on stderr.
        text.extend(
            execution
                .stderr
                .tail
                .lines()
                .filter(|line| line.starts_with("valgrind: ") || line.contains("==ASan runtime"))
                .map(|line| format!("{line}\n")),
        );
        Self {
            images: images::of(folder, &logs, execution.pid),
            trouble: diagnose(&text),
            misreading: why_misread(&text),
            limits: limits_met(&text),
            first_process_did_exec: names.contains(&format!("{LOG_PREFIX}{}.2.log", execution.pid)),
        }
    }

    /// The program that wrote the capture `TOOL.PID.N.…`, or `TOOL.PID.…` at its process's end.
    pub fn image_of(&self, capture: &str) -> Option<&Image> {
        let (pid, number) = images::pid_and_number(capture)?;
        self.images.iter().rfind(|image| image.pid == pid && number.is_none_or(|number| number == image.number))
    }

    /// A program that started another, whose report then took the place of its own.
    pub fn overwritten(&self, captures: &[String]) -> Option<&Image> {
        let is_kept =
            |it: &Image| captures.iter().any(|name| images::pid_and_number(name) == Some((it.pid, Some(it.number))));
        let has_next = |it: &Image| self.images.iter().any(|next| next.pid == it.pid && next.number > it.number);
        self.images.iter().find(|it| !it.is_ignored && !it.is_fork && has_next(it) && !is_kept(it))
    }

    pub fn ignored_programs(&self) -> Vec<String> {
        let ignored = self.images.iter().filter(|image| image.is_ignored).map(|image| image.name().to_owned());
        ignored.collect::<std::collections::BTreeSet<_>>().into_iter().take(10).collect()
    }
}

fn why_misread(log: &str) -> Option<String> {
    let failed = log.split_once("for image:").and_then(|(_, rest)| rest.split('"').nth(1));
    if log.contains("abbv_code not found") || failed.is_some_and(has_split_dwarf) {
        return Some("It cannot read split DWARF. Rebuild without -gsplit-dwarf, or use a newer Valgrind.".into());
    }
    let causes = [
        ("Compression type is unsupported", "It cannot read sections compressed with zstd. Link with -gz=zlib."),
        (
            "unhandled dwarf2",
            "It cannot read clang's DWARF 5. Rebuild with -gdwarf-4, or install Valgrind 3.20 or newer.",
        ),
    ];
    let known = causes.iter().find(|(sign, _)| log.contains(sign)).map(|(_, cause)| (*cause).to_owned());
    let said =
        || log.lines().skip_while(|it| !it.contains("When reading debug info from")).nth(1)?.rsplit("-- ").next();
    known.or_else(|| Some(format!("It says: {}. A newer Valgrind may read it.", clip(said()?.trim(), 120))))
}

fn limits_met(log: &str) -> Vec<String> {
    let after = |sign: &str| log.split_once(sign)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u64>().ok();
    let call = after("-linux syscall: ").map(|number| {
        format!(
            "Valgrind does not know system call {number}, and failed it with ENOSYS, so the program may not have run as \
             it does alone. Use a newer Valgrind, or a sanitizer."
        )
    });
    let stack =
        after("stack size used in this run was ").filter(|_| log.contains("Stack overflow in thread #1")).map(|size| {
            format!(
                "The main thread overflowed its stack of {}, which Valgrind cannot enlarge once it has started. If the \
             program runs alone, start fermiscope under a larger `ulimit -s`; if not, it recurses too deeply.",
                Unit::Bytes.show(size as f64)
            )
        });
    stack.into_iter().chain(call).collect()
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
        let why = why_misread(log).unwrap_or("It may be damaged: rebuild, or try a newer Valgrind.".into());
        format!("Valgrind gave up on the program's debug information. {why}")
    } else if mentions(&["ASan runtime", "Shadow memory range"]) {
        "The program was built with a sanitizer, which cannot run under Valgrind. Rebuild without -fsanitize, or call `memcheck` with no `profiler`.".into()
    } else if mentions(&["must-be-redirected"]) {
        format!("Valgrind needs the C library's debug symbols: `{}`.", System::here().c_library_symbols())
    } else if mentions(&["Max number of threads"]) {
        "The program has more threads than Valgrind allows (500). Run it with fewer.".into()
    } else {
        format!(
            "Valgrind failed: {}. Its log is in the run's folder; a newer Valgrind may help.",
            clip(own_error?.trim_end_matches('.'), 200)
        )
    })
}
