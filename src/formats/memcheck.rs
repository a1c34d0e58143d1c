//! The XML of Memcheck and Helgrind, protocols 4 to 6. A document may end anywhere: `exec` and SIGKILL leave it open.
//!
//! ```xml
//! <error><unique>0x1</unique><kind>InvalidWrite</kind><what>Invalid write of size 4</what>
//!   <stack><frame><ip>0x109153</ip><fn>main</fn><dir>/p</dir><file>a.c</file><line>7</line></frame></stack></error>
//! ```

use std::io::BufRead;

use rustc_hash::FxHashMap;

use super::frames::Frames;
use super::valgrind_frames::Described;
use super::xml;
use crate::model::memory::{Fault, FaultKind, Leak, LeakKind};
use crate::model::profile::NodeId;

const VALGRIND: xml::Dialect = xml::Dialect { roots: &["valgrindoutput"], is_sloppy: true };

pub fn recognises(head: &str) -> bool {
    head.contains("<valgrindoutput>")
}

/// What one process reported.
#[derive(Debug, Default)]
pub struct Report {
    pub tool: String,
    pub pid: u32,
    pub parent_pid: u32,
    pub program: String,
    pub faults: Vec<Fault>,
    pub leaks: Vec<Leak>,
    /// Valgrind's own totals, which may come without records.
    pub leak_totals: Vec<(LeakKind, u64)>,
    pub suppressed: u64,
    pub fatal_signal: Option<(String, NodeId)>,
    /// The program ended, and Valgrind then wrote all that it had.
    pub is_whole: bool,
    /// Whether leaks were looked for, as far as the recorded options tell.
    pub checks_leaks: bool,
    /// Older versions list open descriptors in the text log, and only their stacks here.
    pub loose_stacks: Vec<NodeId>,
}

type Element = xml::Element<Child>;
struct Child(Element);

impl Element {
    fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Element> {
        self.children.iter().map(|child| &child.0).filter(move |child| child.name == name)
    }

    fn text(&self, path: &str) -> &str {
        let found = path.split('/').try_fold(self, |element, name| element.all(name).next());
        found.map_or("", |element| element.text.trim())
    }

    fn number(&self, path: &str) -> u64 {
        number(self.text(path))
    }
}

/// Protocol 6 writes `64,146`.
fn number(text: &str) -> u64 {
    text.replace(',', "").parse().unwrap_or(0)
}

pub fn read(input: impl BufRead, frames: &mut Frames) -> Report {
    let mut parser = Parser {
        frames,
        report: Report { checks_leaks: true, ..Report::default() },
        by_id: FxHashMap::default(),
        has_finished: false,
        indirect: Vec::new(),
    };
    xml::read(input, &VALGRIND, |element, is_outermost| {
        if is_outermost {
            parser.add(&element);
        }
        Some(Child(element))
    });
    parser.finish()
}

struct Parser<'a> {
    frames: &'a mut Frames,
    report: Report,
    by_id: FxHashMap<String, usize>,
    has_finished: bool,
    /// As the definite leaks state it, for a file that has no records of them.
    indirect: Vec<Leak>,
}

impl Parser<'_> {
    fn add(&mut self, element: &Element) {
        let report = &mut self.report;
        match element.name.as_str() {
            xml::END => report.is_whole = self.has_finished,
            "protocoltool" => report.tool = element.text.trim().into(),
            "pid" => report.pid = number(element.text.trim()) as u32,
            "ppid" => report.parent_pid = number(element.text.trim()) as u32,
            "args" => {
                report.program = element.text("argv/exe").into();
                report.checks_leaks = !element
                    .all("vargv")
                    .flat_map(|options| options.all("arg"))
                    .any(|option| option.text == "--leak-check=no");
            }
            "status" => self.has_finished |= element.text("state") == "FINISHED",
            "errorcounts" => {
                for pair in element.all("pair") {
                    self.by_id
                        .get(pair.text("unique"))
                        .into_iter()
                        .for_each(|&index| report.faults[index].count = pair.number("count"));
                }
            }
            "suppcounts" => {
                report.suppressed = element.all("pair").map(|pair| pair.number("count")).fold(0, u64::saturating_add)
            }
            "leak_summary" => {
                let kinds = [
                    ("definitely_lost", LeakKind::Definite),
                    ("indirectly_lost", LeakKind::Indirect),
                    ("possibly_lost", LeakKind::Possible),
                    ("still_reachable", LeakKind::Reachable),
                ];
                report.leak_totals = kinds.map(|(name, kind)| (kind, element.number(&format!("{name}/bytes")))).into();
            }
            "fatal_signal" => {
                self.report.fatal_signal =
                    Some((element.text("signame").into(), self.stack(element.all("stack").next())))
            }
            "stack" if self.has_finished => {
                let stack = self.stack(Some(element));
                self.report.loose_stacks.push(stack);
            }
            "error" => self.add_error(element),
            _ => {}
        }
    }

    fn stack(&mut self, stack: Option<&Element>) -> NodeId {
        let location = |frame: &Element| {
            let file = std::path::Path::new(frame.text("dir")).join(frame.text("file"));
            self.frames.of_valgrind(Described {
                address: Described::address(frame.text("ip")),
                object: frame.text("obj"),
                function: frame.text("fn"),
                file: &file.to_string_lossy(),
                line: frame.number("line") as u32,
            })
        };
        let locations: Vec<_> = stack.into_iter().flat_map(|stack| stack.all("frame")).flat_map(location).collect();
        self.frames.stack(&locations)
    }

    fn add_error(&mut self, error: &Element) {
        let what = [error.text("what"), error.text("xwhat/text")].concat();
        let stack = self.stack(error.all("stack").next());
        let suppression = Some(error.text("suppression/rawtext").to_owned()).filter(|text| !text.is_empty());
        let kind = match error.text("kind") {
            "Leak_DefinitelyLost" => LeakKind::Definite,
            "Leak_IndirectlyLost" => LeakKind::Indirect,
            "Leak_PossiblyLost" => LeakKind::Possible,
            "Leak_StillReachable" => LeakKind::Reachable,
            kind => {
                let mut details: Vec<(String, Option<NodeId>)> = Vec::new();
                for Child(child) in &error.children {
                    match (child.name.as_str(), details.last_mut()) {
                        ("auxwhat" | "xauxwhat", _) => {
                            details.push(([child.text.trim(), child.text("text")].concat(), None))
                        }
                        ("stack", Some((_, stack @ None))) => *stack = Some(self.stack(Some(child))),
                        _ => {}
                    }
                }
                self.by_id.insert(error.text("unique").into(), self.report.faults.len());
                let fault = Fault { details, suppression, ..Fault::new(FaultKind::named(kind), what, stack) };
                return self.report.faults.push(fault);
            }
        };
        // `1,040 (16 direct, 1,024 indirect) bytes in 1 blocks are definitely lost`
        let indirect =
            what.split_once(" indirect)").and_then(|(before, _)| before.rsplit(' ').next()).map_or(0, number);
        let (bytes, blocks) =
            (error.number("xwhat/leakedbytes").saturating_sub(indirect), error.number("xwhat/leakedblocks"));
        self.report.leaks.push(Leak { kind, bytes, blocks, stack, suppression });
        self.indirect.extend((indirect > 0).then_some(Leak {
            kind: LeakKind::Indirect,
            bytes: indirect,
            blocks: 0,
            stack,
            suppression: None,
        }));
    }

    fn finish(mut self) -> Report {
        if !self.report.leaks.iter().any(|leak| leak.kind == LeakKind::Indirect) {
            self.report.leaks.append(&mut self.indirect);
        }
        self.report
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DOCUMENT: &str = "<?xml version=\"1.0\"?>\n<valgrindoutput><protocoltool>memcheck</protocoltool><pid>7</pid>\
        <args><argv><exe>./app</exe><arg>\u{1}</arg></argv></args>\
        <error><unique>0x0</unique><kind>InvalidRead</kind><what>Invalid read of size 4</what>\
        <stack><frame><ip>0x1</ip><fn>Box&lt;int&gt;::get()</fn><dir>/p</dir><file>a.cpp</file><line>7</line></frame><frame><ip>0x2</ip></frame></stack>\
        <auxwhat>Address 0x4 is not stack'd</auxwhat></error>\
        <status><state>FINISHED</state></status>\
        <error><unique>0x1</unique><kind>Leak_DefinitelyLost</kind><xwhat><text>1,040 (16 direct, 1,024 indirect) bytes in 1 blocks</text>\
        <leakedbytes>1,040</leakedbytes><leakedblocks>1</leakedblocks></xwhat><stack><frame><ip>0x3</ip><fn>malloc</fn></frame></stack></error>\
        <errorcounts><pair><count>3</count><unique>0x0</unique></pair></errorcounts></valgrindoutput>";

    #[test]
    fn errors_get_their_counts_and_no_leaked_byte_counts_twice() {
        let mut frames = Frames::default();
        let report = read(DOCUMENT.as_bytes(), &mut frames);
        let names: Vec<String> = frames.finish().functions.into_iter().map(|function| function.name).collect();
        insta::assert_debug_snapshot!((report, names));
    }

    #[test]
    fn a_document_cut_anywhere_is_not_whole() {
        assert!((0..DOCUMENT.len()).all(|end| !read(&DOCUMENT.as_bytes()[..end], &mut Frames::default()).is_whole));
    }
}
