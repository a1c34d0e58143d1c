//! The reports of ASan, LSan, TSan, UBSan and MSan, among any other output.
//!
//! ```text
//! ==7596==ERROR: AddressSanitizer: heap-use-after-free on address 0x604000000014 at pc 0x563ba028e602
//! READ of size 4 at 0x604000000014 thread T0
//!     #0 0x563ba028e601 in parse /p/a.c:26:17
//! freed by thread T0 here:
//!     #0 0x563ba0252ea2 in free (/p/app+0xa3ea2)
//! ```

mod frame;
mod wording;

use std::collections::BTreeSet;
use std::path::Path;

use super::addresses::{Address, Addresses, Finder, Ticket};
use super::benchmarks::without_colours;
use super::frames::Frames;
use super::text;
use crate::binary::catalog::Origin;
use crate::error::Result;
use crate::model::memory::{Fault, FaultKind, Leak, LeakKind, Part, Sanitizer};
use crate::model::ownership::SANITIZER;
use crate::model::profile::{LocationId, NodeId};
use crate::model::units::clip;
use frame::Frame;
use wording::Line;

const MOST_REPORTS: usize = 100_000;
const MOST_FRAMES: usize = 256;

pub fn recognises(text: &str) -> bool {
    let is_sign = |line: &str| {
        matches!(wording::parse(&without_colours(line)), Some(Line::Title(..) | Line::Undefined(..)))
            || wording::trouble(line).is_some()
    };
    text.lines().any(|line| may_begin_report(line) && is_sign(line))
}

/// A report may come after any amount of other output.
pub fn is_in(path: &Path) -> Result<bool> {
    let mut is_found = false;
    text::each_line(path, |line| is_found = is_found || recognises(line))?;
    Ok(is_found)
}

fn may_begin_report(line: &str) -> bool {
    ["Sanitizer", "runtime error", "ASan", "hadow", " leak of "].iter().any(|sign| line.contains(sign))
}

#[derive(Debug, Default)]
pub struct Log {
    pub faults: Vec<Fault>,
    pub leaks: Vec<Leak>,
    /// What the summaries state beyond those.
    pub unlisted_bytes: u64,
    /// Those that reported.
    pub sanitizers: BTreeSet<Sanitizer>,
    pub troubles: BTreeSet<&'static str>,
    /// A process was ended at its first fault.
    pub has_stopped: bool,
    /// Known only with the option `log_threads`, or if leaks were found.
    pub has_checked_leaks: bool,
    pub is_cut_short: bool,
}

enum Subject {
    Title(String),
    /// With its place.
    Undefined(String, String),
    Leak(LeakKind, u64, u64),
}

struct Report {
    subject: Subject,
    access: Option<String>,
    whereabouts: Option<String>,
    /// The first is the report's own. The others come with the line that introduces them.
    stacks: Vec<(String, Vec<Frame>)>,
}

#[derive(Default)]
struct Parser {
    log: Log,
    reports: Vec<Report>,
    is_open: bool,
    caption: String,
    /// Where the current list of leaks starts among the reports.
    first_leak: usize,
    summaries: Vec<(String, String)>,
    has_announced_leaks: bool,
}

impl Parser {
    fn begin(&mut self, subject: Subject) {
        self.is_open = self.reports.len() < MOST_REPORTS;
        self.log.is_cut_short |= !self.is_open;
        let report = Report { subject, access: None, whereabouts: None, stacks: Vec::new() };
        self.reports.extend(self.is_open.then_some(report));
    }

    fn add(&mut self, line: &str) {
        self.log.has_checked_leaks |= line.contains("==Processing thread ");
        self.log.has_stopped |= line.contains("==ABORTING");
        if !self.is_open && !may_begin_report(line) {
            return;
        }
        let line = &*without_colours(line);
        self.log.troubles.extend(wording::trouble(line));
        let open = self.reports.last_mut().filter(|_| self.is_open);
        match (frame::parse(line), open) {
            (Some((0, frame)), Some(report)) => report.stacks.push((std::mem::take(&mut self.caption), vec![frame])),
            (Some((number, frame)), Some(report)) => {
                let stack = report.stacks.last_mut().map(|(_, frames)| frames);
                stack
                    .filter(|it| it.len() == number && number < MOST_FRAMES)
                    .into_iter()
                    .for_each(|it| it.push(frame.clone()));
            }
            _ => self.add_words(line),
        }
    }

    fn add_words(&mut self, line: &str) {
        if Part::of(line).is_some() || line.contains(" created by ") {
            self.caption = clip(line.trim(), 300);
        } else if line.contains("failed to restore the stack") {
            self.caption.clear();
        }
        match (wording::parse(line), self.reports.last_mut().filter(|_| self.is_open)) {
            (Some(Line::Title(sanitizer, title)), _) => {
                self.log.sanitizers.insert(sanitizer);
                self.log.has_stopped |= sanitizer == Sanitizer::Memory && title.contains("uninitialized");
                if title.starts_with("detected memory leaks") {
                    (self.log.has_checked_leaks, self.first_leak) = (true, self.reports.len());
                    self.has_announced_leaks = true;
                } else if !title.starts_with("memory layout") {
                    self.begin(Subject::Title(title.into()));
                }
            }
            (Some(Line::Undefined(place, message)), _) => {
                self.log.sanitizers.insert(Sanitizer::Undefined);
                self.begin(Subject::Undefined(place.into(), message.into()));
            }
            (Some(Line::UndefinedSummary(place, check)), open) => {
                self.summaries.extend(open.is_none().then(|| (place.into(), check.into())));
                self.is_open = false;
            }
            (Some(Line::Leak(kind, bytes, blocks)), _) => self.begin(Subject::Leak(kind, bytes, blocks)),
            (Some(Line::Access(access)), Some(report)) => _ = report.access.get_or_insert(access),
            (Some(Line::Whereabouts(text)), Some(report)) => _ = report.whereabouts.get_or_insert(text),
            (Some(Line::End(leaked)), _) => {
                self.log.unlisted_bytes = self.log.unlisted_bytes.saturating_add(leaked);
                self.end();
            }
            _ => {}
        }
    }

    fn end(&mut self) {
        self.is_open = false;
        let first = std::mem::replace(&mut self.first_leak, self.reports.len());
        // Every block of a cycle hangs from another, so none is listed as direct.
        let leaks = &mut self.reports[first..];
        if !leaks.iter().any(|it| matches!(it.subject, Subject::Leak(LeakKind::Definite, ..))) {
            for report in leaks {
                if let Subject::Leak(kind, ..) = &mut report.subject {
                    *kind = LeakKind::Definite;
                }
            }
        }
    }

    fn end_file(&mut self) {
        let open = self.reports.last().filter(|_| self.is_open);
        // GCC's UBSan writes no summary unless it is asked to.
        self.log.is_cut_short |= open.is_some_and(|report| !matches!(report.subject, Subject::Undefined(..)));
        self.end();
    }
}

/// A frame that the sanitizer has named, or one that we have to.
enum Pending {
    Named(LocationId),
    Unnamed(Ticket),
}

fn pending(stack: &[Frame], addresses: &mut Addresses, frames: &mut Frames) -> Vec<Pending> {
    // clang's runtime lies in the program, with no lines.
    let interceptors = stack.iter().position(|frame| frame.line > 0).filter(|&count| count <= 2).unwrap_or(0);
    let pend = |(index, frame): (usize, &Frame)| match &frame.module {
        _ if frame.is_the_sanitizers() || index < interceptors => {
            Pending::Named(frames.location(SANITIZER, &frame.function, "", 0))
        }
        Some((image, address)) if frame.function.is_empty() => {
            Pending::Unnamed(addresses.add(image, Address::Stated(*address)))
        }
        module => {
            let path = module.as_ref().map_or("", |(image, _)| &image.path);
            Pending::Named(frames.printed(path, &frame.function, (&frame.file, frame.line)))
        }
    };
    stack.iter().enumerate().map(pend).collect()
}

fn titled(title: &str, report: &Report, stack: NodeId) -> Fault {
    let parts: Vec<&str> = report.access.iter().chain(&report.whereabouts).map(String::as_str).collect();
    let what = if parts.is_empty() { title.into() } else { format!("{title}: {}", parts.join(", ")) };
    Fault::new(wording::kind(title, report.access.as_deref().unwrap_or_default()), what, stack)
}

/// Reads the files of one run.
pub fn read(paths: &[impl AsRef<Path>], finder: &Finder, frames: &mut Frames) -> Result<Log> {
    let (mut parser, mut addresses) = (Parser::default(), Addresses::default());
    for path in paths.iter().map(AsRef::as_ref) {
        text::each_line(path, |line| parser.add(line))?;
        parser.end_file();
    }
    let is_at = |report: &Report, place: &str| matches!(&report.subject, Subject::Undefined(at, _) if at == place);
    for (place, check) in std::mem::take(&mut parser.summaries).into_iter().take(1000) {
        if !parser.reports.iter().any(|report| is_at(report, &place)) {
            parser.log.sanitizers.insert(Sanitizer::Undefined);
            parser.begin(Subject::Undefined(place, check));
        }
    }
    let Parser { mut log, mut reports, has_announced_leaks, .. } = parser;
    for report in reports.iter_mut().filter(|report| report.stacks.is_empty()) {
        let place = if let Subject::Undefined(place, _) = &report.subject { frame::source(place) } else { None };
        let frame = place.map(|(file, line)| Frame { file: file.into(), line, ..Frame::default() });
        report.stacks.push((String::new(), Vec::from_iter(frame)));
    }
    let mut stacks_of = |report: &Report| -> Vec<Vec<Pending>> {
        report.stacks.iter().map(|(_, stack)| pending(stack, &mut addresses, frames)).collect()
    };
    let stacks: Vec<_> = reports.iter().map(&mut stacks_of).collect();
    let origin = paths.iter().map(|path| Origin::of_file(path.as_ref(), true)).max_by_key(|it| it.recorded_at);
    let resolved = addresses.resolve(finder, &origin.unwrap_or_default(), frames);
    for (report, stacks) in reports.iter().zip(stacks) {
        let mut nodes = stacks.iter().map(|stack| {
            let locations = stack.iter().flat_map(|frame| match frame {
                Pending::Named(location) => std::slice::from_ref(location),
                Pending::Unnamed(ticket) => &resolved[*ticket],
            });
            frames.stack(&locations.copied().collect::<Vec<_>>())
        });
        let Some(stack) = nodes.next() else { continue };
        let captions = report.stacks[1..].iter().map(|(caption, _)| caption.clone());
        let details = captions.zip(nodes.map(Some)).filter(|(caption, _)| Part::of(caption).is_some()).collect();
        match &report.subject {
            &Subject::Leak(kind, bytes, blocks) => {
                log.leaks.push(Leak { kind, bytes, blocks, stack, suppression: None })
            }
            Subject::Undefined(_, message) => log.faults.push(Fault::new(FaultKind::UndefinedBehavior, message, stack)),
            Subject::Title(title) => log.faults.push(Fault { details, ..titled(title, report, stack) }),
        }
    }
    log.unlisted_bytes = log.leaks.iter().fold(log.unlisted_bytes, |rest, leak| rest.saturating_sub(leak.bytes));
    if has_announced_leaks && log.leaks.is_empty() && log.unlisted_bytes == 0 {
        log.troubles.insert("LeakSanitizer found leaks, and their list is missing. Pass the whole output.");
    }
    Ok(log)
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOG: &str = include_str!("../../../fuzz/inputs/sanitizer/seed");

    fn outline(text: &str) -> String {
        let (file, mut frames) = (tempfile::NamedTempFile::new().unwrap(), Frames::default());
        std::fs::write(&file, text).unwrap();
        let log = read(&[file.path()], &Finder::default(), &mut frames).unwrap();
        let profile = frames.finish();
        let show = |stack| super::super::tests::stack_text(&profile, stack);
        let parts = [Part::Freed, Part::Allocated, Part::Rival];
        let faults = log.faults.iter().map(|it| {
            format!(
                "{:?} {}\n  {}\n  {:?}",
                it.kind,
                it.what,
                show(it.stack),
                parts.map(|part| it.part(part).map(show))
            )
        });
        let leaks = log.leaks.iter().map(|it| format!("{:?} {} {} {}", it.kind, it.bytes, it.blocks, show(it.stack)));
        faults.chain(leaks).chain([format!("{:?} {}", log.sanitizers, log.is_cut_short)]).collect::<Vec<_>>().join("\n")
    }

    #[test]
    fn a_stack_that_is_lost_is_not_replaced_by_the_next() {
        let race = "WARNING: ThreadSanitizer: data race (pid=1)\n  Write of size 4 at 0x10 by thread T1:\n    #0 add /p/a.c:3 (app+0x1)\n\
            Previous write of size 4 at 0x10 by main thread:\n    [failed to restore the stack]\n\
            Mutex M9 (0x20) created at:\n    #0 set_up /p/a.c:9 (app+0x2)\n";
        assert!(outline(race).contains("add") && !outline(race).contains("set_up"));
    }

    #[test]
    fn reports_read_the_same_behind_timestamps_and_colours() {
        insta::assert_snapshot!(outline(LOG));
        for prefix in ["2026-01-02T03:04:05.678Z ", "#12 3.45 ", "7: \x1b[1m\x1b[31m"] {
            let noisy: String = LOG.lines().map(|line| format!("{prefix}{line}\x1b[0m\r\n")).collect();
            assert!(recognises(&noisy));
            assert_eq!(outline(&noisy), outline(LOG), "{prefix}");
        }
        assert!(!recognises("panic: runtime error: index out of range\nbuilt with AddressSanitizer"));
    }
}
