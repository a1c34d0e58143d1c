//! Callgrind's format, and Cachegrind's, which is a subset of it.
//!
//! ```text
//! positions: instr line
//! events: Ir Dr
//! fn=(1) main
//! 0x1149 16 20 4
//! cfn=(2) parse
//! calls=3 0x1200 50
//! +5 * 400
//! ```

use std::io::BufRead;
use std::path::Path;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::text::each_line_of;
use crate::binary::names;
use crate::error::{Error, Result};
use crate::model::builder::ProfileBuilder;
use crate::model::profile::*;
use crate::model::units::Unit;

/// An imported file comes without its binaries, so its addresses would say nothing.
pub fn read_imported(path: &Path) -> Result<Profile> {
    let mut reader = Reader { sums_by_line: true, ..Reader::default() };
    reader.add(path, super::text::open(path)?)?;
    Ok(reader.finish().profile)
}

pub fn recognises(head: &str) -> bool {
    // A program's own output may have one of these lines, but hardly both.
    let has = |starts: &[&str]| head.lines().any(|line| starts.iter().any(|start| line.starts_with(start)));
    has(&["# callgrind format"])
        || (has(&["events:"]) && has(&["fn=", "fl=", "cmd:", "positions:", "summary:", "totals:"]))
}

/// An address and a line.
type Position = (Option<u64>, Option<SourceLine>);

/// Static functions of one name are told apart by the file that was compiled, where that is known.
struct Namesake {
    unit: Option<FileId>,
    function: FunctionId,
}

/// Sums any number of files, as each process of a program writes its own.
#[derive(Default)]
pub struct Reader {
    builder: ProfileBuilder,
    /// By module and full name.
    functions: FxHashMap<(ModuleId, String), Vec<Namesake>>,
    /// By function. A file has one function's lines together, so these small tables stay in the processor's cache.
    places: Vec<FxHashMap<Position, NodeId>>,
    sums_by_line: bool,
}

/// The columns of a position.
#[derive(Clone, Copy)]
struct Layout {
    count: usize,
    address: Option<usize>,
    line: Option<usize>,
}

impl Default for Layout {
    fn default() -> Self {
        Self::of("line")
    }
}

impl Layout {
    fn of(kinds: &str) -> Self {
        let kinds = || kinds.split_whitespace().take(3);
        let column = |name: &str| kinds().position(|kind| kind == name);
        Self { count: kinds().count(), address: column("instr"), line: column("line") }
    }
}

/// What a file's earlier lines say about its next.
#[derive(Default)]
struct Cursor {
    /// The series of each cost column.
    columns: Vec<usize>,
    layout: Layout,
    positions: [u64; 3],
    /// Compressed names: objects, files, functions.
    names: [FxHashMap<u64, Rc<str>>; 3],
    object: Rc<str>,
    function_file: Option<FileId>,
    file: Option<FileId>,
    function: Option<FunctionId>,
    callee_object: Option<Rc<str>>,
    callee_file: Option<FileId>,
    /// And whether it is already running.
    callee: Option<(FunctionId, bool)>,
    /// How many, and of which address.
    pending_calls: Option<(u64, Option<u64>)>,
    process: Thread,
    thread: Option<ThreadId>,
    first_column_sum: f64,
    stated_sum: Option<f64>,
    is_by_valgrind: bool,
}

fn number(word: &str) -> Option<u64> {
    match word.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => word.parse().ok(),
    }
}

/// A position may be given as a step from the last.
fn moved(from: u64, word: &str) -> Option<u64> {
    match word.as_bytes().first()? {
        b'*' => Some(from),
        b'+' => Some(from.wrapping_add(number(&word[1..])?)),
        b'-' => Some(from.wrapping_sub(number(&word[1..])?)),
        _ => number(word),
    }
}

impl Cursor {
    /// `(3) name` defines a number, and `(3)` uses it. `(below main)` is just a name.
    fn name(&mut self, table: usize, text: &str) -> Rc<str> {
        let compressed = text
            .strip_prefix('(')
            .and_then(|rest| rest.split_once(')'))
            .and_then(|(id, name)| Some((id.parse().ok()?, name.trim())));
        match compressed {
            Some((id, "")) => self.names[table].get(&id).cloned().unwrap_or_else(|| "???".into()),
            Some((id, name)) => self.names[table].entry(id).insert_entry(name.into()).get().clone(),
            None => text.into(),
        }
    }
}

impl Reader {
    pub fn add(&mut self, path: &Path, input: impl BufRead) -> Result<()> {
        let mut cursor = Cursor::default();
        let mut is_damaged = false;
        each_line_of(path, input, |line| is_damaged |= self.add_line(&mut cursor, line).is_none())?;
        if cursor.columns.is_empty() {
            return Err(Error::format(
                path,
                "it has no `events:` line. Pass a file that Callgrind or Cachegrind wrote.",
            ));
        }
        let lacks_its_end =
            cursor.stated_sum.map_or(cursor.is_by_valgrind, |stated| stated > cursor.first_column_sum * 1.001);
        self.builder.profile.partial |= lacks_its_end || is_damaged;
        Ok(())
    }

    fn add_line(&mut self, cursor: &mut Cursor, line: &str) -> Option<()> {
        if line.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '*')) {
            return if cursor.function.is_some() && !line.starts_with("--") {
                self.add_costs(cursor, line)
            } else {
                Some(())
            };
        }
        let Some((key, value)) = line.split_once(['=', ':']).map(|(key, value)| (key, value.trim())) else {
            return Some(());
        };
        match key {
            "events" => cursor.columns = value.split_whitespace().map(|event| self.series(event)).collect(),
            "positions" if !value.is_empty() => cursor.layout = Layout::of(value),
            "creator" => cursor.is_by_valgrind = value.starts_with("callgrind-3"),
            "pid" => {
                (cursor.process.pid, cursor.process.tid, cursor.thread) =
                    (value.parse().ok()?, value.parse().ok()?, None)
            }
            "cmd" => cursor.process.name = value.split(' ').next()?.rsplit('/').next()?.into(),
            // `summary` can be wrong, and `totals` cannot.
            "totals" => {
                *cursor.stated_sum.get_or_insert(0.0) += value.split(' ').next()?.parse::<f64>().ok()?;
                cursor.function = None;
            }
            // Cachegrind ends with this. Numbers below the end are the program's own output.
            "summary" => cursor.function = None,
            "ob" => cursor.object = cursor.name(0, value),
            "cob" => cursor.callee_object = Some(cursor.name(0, value)),
            "fl" | "fi" | "fe" => {
                cursor.file = self.file(cursor, value);
                cursor.function_file = if key == "fl" { cursor.file } else { cursor.function_file };
            }
            "cfi" | "cfl" => cursor.callee_file = self.file(cursor, value),
            "jfi" => drop(cursor.name(1, value)),
            "jfn" => drop(cursor.name(2, value)),
            "fn" => {
                let name = cursor.name(2, value);
                let (function, _) = self.function(&cursor.object, cursor.function_file, &name);
                (cursor.function, cursor.file) = (Some(function), cursor.function_file);
            }
            "cfn" => {
                let (name, object) = (cursor.name(2, value), cursor.callee_object.take());
                let file = cursor.callee_file.take().or(cursor.file);
                cursor.callee = Some(self.function(object.as_ref().unwrap_or(&cursor.object), file, &name));
            }
            "calls" => {
                let mut words = value.split(' ');
                let count = number(words.next()?)?;
                let from = (cursor.layout.address == Some(0)).then_some(cursor.positions[0]);
                cursor.pending_calls = Some((count, from.zip(words.next()).and_then(|(from, word)| moved(from, word))));
            }
            _ => {}
        }
        Some(())
    }

    fn series(&mut self, event: &str) -> usize {
        let all = &mut self.builder.profile.series;
        all.iter().position(|series| series.metric.name == event).unwrap_or_else(|| {
            all.push(Series::exact(Metric::new(event, Unit::Count)));
            all.len() - 1
        })
    }

    fn file(&mut self, cursor: &mut Cursor, text: &str) -> Option<FileId> {
        let name = cursor.name(1, text);
        (&*name != "???").then(|| self.builder.file(&names::tidy_path(&name)))
    }

    /// Also whether it is deeper in its recursion, as `fib'2` is.
    fn function(&mut self, object: &str, file: Option<FileId>, marked: &str) -> (FunctionId, bool) {
        let builder = &mut self.builder;
        let module = builder.module(if object == "???" { "" } else { object });
        let name = marked.rsplit_once('\'').filter(|(_, depth)| depth.parse::<u32>().is_ok()).map_or(marked, |it| it.0);
        // Code from a header may have been inlined into any of them.
        let unit =
            file.filter(|&it| [".c", ".cc", ".cpp", ".cxx"].iter().any(|end| builder.profile[it].ends_with(end)));
        let namesakes = self.functions.entry((module, name.into())).or_default();
        let function = match namesakes.iter_mut().find(|it| it.unit == unit || it.unit.is_none() || unit.is_none()) {
            Some(known) => {
                known.unit = known.unit.or(unit);
                known.function
            }
            None => {
                let function = super::frames::add_symbol(builder, module, name);
                namesakes.push(Namesake { unit, function });
                function
            }
        };
        (function, name.len() < marked.len())
    }

    fn place(&mut self, function: FunctionId, address: Option<u64>, source: Option<SourceLine>) -> NodeId {
        let profile = &mut self.builder.profile;
        self.places.resize_with(profile.functions.len(), Default::default);
        *self.places[function.index()].entry((address, source)).or_insert_with(|| {
            profile.locations.push(Location { address, source, ..Location::in_function(function) });
            profile.nodes.push(Node { parent: None, location: LocationId::at(profile.locations.len() - 1) });
            NodeId::at(profile.nodes.len() - 1)
        })
    }

    fn add_costs(&mut self, cursor: &mut Cursor, line: &str) -> Option<()> {
        let mut words = line.split_ascii_whitespace();
        for position in cursor.positions.iter_mut().take(cursor.layout.count) {
            *position = moved(*position, words.next()?)?;
        }
        let line = cursor.layout.line.and_then(|at| u32::try_from(cursor.positions[at]).ok()).filter(|&line| line > 0);
        let source = cursor.file.zip(line).map(|(file, line)| SourceLine { file, line });
        let address = cursor.layout.address.filter(|_| !self.sums_by_line).map(|at| cursor.positions[at]);
        let node = self.place(cursor.function?, address, source);
        let location = self.builder.profile[node].location;
        let mut costs = words.map(|word| number(word).map_or(0.0, |cost| cost as f64));
        // The line after `calls=` holds the callee's whole cost, and none of the caller's own.
        if let Some((calls, target)) = cursor.pending_calls.take() {
            for &column in &cursor.columns {
                let (callee, reenters) = cursor.callee?;
                let edge =
                    Edge { call_site: location, callee, calls, weight: costs.next().unwrap_or(0.0), reenters, target };
                self.builder.profile.series[column].edges.push(edge);
            }
            self.builder.profile.calls = Calls::Edges;
            return Some(());
        }
        let thread = *cursor.thread.get_or_insert_with(|| self.builder.thread(cursor.process.clone()));
        for (index, (&column, weight)) in
            cursor.columns.iter().zip(costs).enumerate().filter(|(_, (_, weight))| *weight != 0.0)
        {
            cursor.first_column_sum += if index == 0 { weight } else { 0.0 };
            let samples = &mut self.builder.profile.series[column].samples;
            match samples.last_mut().filter(|last| (last.node, last.thread) == (node, thread)) {
                Some(last) => last.weight += weight,
                None => samples.push(Sample { node, thread, time: 0, weight }),
            }
        }
        Some(())
    }

    pub fn finish(mut self) -> ProfileBuilder {
        names::make_unique(&mut self.builder.profile);
        self.builder
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::costs::Costs;

    const CAPTURE: &str = "# callgrind format\ncreator: callgrind-3.19.0\npositions: instr line\nevents: Ir Dr\nsummary: 0\n\
        ob=(1) /p/app\nfl=(1) /p/a.c\nfn=(1) (below main)\n0x10 3 1\ncfn=(2) fib(int)\ncalls=1 0x40 9\n+2 * 60 6\n\
        fn=(2)\n0x40 9 20 2\nfi=(2) /p/inline.h\n+4 -2 10\ncfn=(3) fib(int)'2\ncalls=2 0x40 9\n* * 30 4\n\
        fn=(3)\n0x40 9 30 4\ntotals: 61 6\n";

    fn read(text: &str) -> Profile {
        let mut reader = Reader::default();
        reader.add(Path::new("test"), text.as_bytes()).unwrap();
        reader.finish().profile
    }

    #[test]
    fn mutual_recursion_counts_once_whether_or_not_its_depth_is_marked() {
        let marked = "events: Ir\nfn=main\n1 60\ncfn=a\ncalls=1 1\n1 40\nfn=a\n1 10\ncfn=b\ncalls=1 1\n1 30\n\
            fn=b\n1 10\ncfn=a'2\ncalls=1 1\n1 20\nfn=a'2\n1 10\ncfn=b'2\ncalls=1 1\n1 10\nfn=b'2\n1 10\n";
        for (text, expected) in
            [(marked.to_owned(), [100.0, 40.0, 30.0]), (marked.replace("'2", ""), [100.0, 40.0, 40.0])]
        {
            let profile = read(&text);
            assert_eq!(
                Vec::from_iter(Costs::new(&profile, &profile.series[0]).functions().iter().map(|it| it.total)),
                expected
            );
        }
    }

    #[test]
    fn costs_are_summed_by_function_and_calls_are_kept_apart() {
        let profile = read(CAPTURE);
        let mut lines = Vec::new();
        for series in &profile.series {
            let rows = Costs::new(&profile, series).functions();
            lines.extend(rows.iter().map(|row| {
                format!("{} {}: self {}, total {}", series.metric.name, profile[row.function].name, row.own, row.total)
            }));
        }
        lines.extend(profile.locations.iter().map(|at| {
            format!("{:#x} {}:{}", at.address.unwrap(), profile[at.source.unwrap().file], at.source.unwrap().line)
        }));
        insta::assert_snapshot!(lines.join("\n"));
        assert!(!profile.partial && read(&CAPTURE[..CAPTURE.len() - 25]).partial);
    }
}
