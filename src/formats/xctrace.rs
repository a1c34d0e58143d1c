//! A profile table as `xctrace export` writes it. Nearly any element may be a `ref` to an earlier one's `id`.

use std::io::BufRead;
use std::path::Path;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::frames::Frames;
use super::{text, xml};
use crate::error::{Error, Result};
use crate::model::profile::*;
use crate::model::units::Unit;

pub const XPATH: &str = r#"/trace-toc/run/data/table[@schema="time-profile"]"#;

pub fn recognises(head: &str) -> bool {
    head.contains("<trace-query-result") || head.contains("<trace-toc>")
}

pub fn read(path: &Path) -> Result<Profile> {
    parse(path, text::open(path)?)
}

/// What is kept of an element once it has closed.
#[derive(Clone)]
enum Value {
    Time(u64),
    Pid(u32),
    Tid(u32),
    Thread(ThreadId),
    Weight(&'static str, f64),
    IsRunning(bool),
    Binary(Rc<str>),
    Path(Rc<str>),
    Source(Rc<str>, u32),
    Frame(LocationId),
    Addresses(Rc<[u64]>),
    Stack(NodeId),
}

type Element = xml::Element<Value>;

macro_rules! child {
    ($element:expr, $pattern:pat => $value:expr) => {
        $element.children.iter().find_map(|child| if let $pattern = child { Some($value) } else { None })
    };
}

#[derive(Default)]
struct Parser {
    frames: Frames,
    known: FxHashMap<u64, Value>,
    series: Vec<Series>,
    has_waiting: bool,
    rows: u64,
}

fn parse(path: &Path, input: impl BufRead) -> Result<Profile> {
    let (mut parser, mut is_profile, mut is_whole) = (Parser::default(), false, false);
    xml::read(input, &xml::XCTRACE, |element, _| {
        is_whole |= element.name == xml::END;
        is_profile |= element.name == "schema" && element.get("name").is_some_and(|it| it.ends_with("-profile"));
        if is_whole { None } else { parser.close(&element) }
    });
    if parser.series.is_empty() && (parser.rows > 0 || (is_whole && !is_profile)) {
        let problem =
            format!("it is from xctrace, but no table of weighted samples. Export it with --xpath '{XPATH}'.");
        return Err(Error::format(path, problem));
    }
    Ok(Profile { partial: !is_whole, ..parser.finish() })
}

impl Parser {
    fn close(&mut self, element: &Element) -> Option<Value> {
        if let Some(id) = element.get("ref") {
            return self.known.get(&id.parse().ok()?).cloned();
        }
        let value = self.evaluate(element)?;
        self.known.extend(element.get("id").and_then(|id| id.parse().ok()).map(|id| (id, value.clone())));
        Some(value)
    }

    fn evaluate(&mut self, element: &Element) -> Option<Value> {
        let text = element.text.trim();
        let weight = |metric| Some(Value::Weight(metric, text.parse::<u64>().ok()? as f64));
        Some(match element.name.as_str() {
            "sample-time" => Value::Time(text.parse().ok()?),
            "pid" => Value::Pid(text.parse().ok()?),
            "tid" => Value::Tid(text.parse::<u64>().ok()? as u32),
            "process" => Value::Pid(child!(element, Value::Pid(pid) => *pid)?),
            "thread" => {
                // `Main Thread  0xe7716 (java, pid: 23369)`, or with the id in brackets.
                let name = element.get("fmt").unwrap_or_default().split("0x").next().unwrap_or_default();
                let pid = child!(element, Value::Pid(pid) => *pid).unwrap_or(0);
                let tid = child!(element, Value::Tid(tid) => *tid).unwrap_or(0);
                Value::Thread(self.frames.builder.thread(Thread {
                    pid,
                    tid,
                    name: name.trim_end_matches([' ', '(']).into(),
                }))
            }
            "thread-state" => Value::IsRunning(text == "Running"),
            "weight" => weight("cpu-clock")?,
            "cycle-weight" => weight("cycles")?,
            "pmc-event" => weight("events")?,
            "binary" => Value::Binary(element.get("path").or(element.get("name"))?.into()),
            "path" => Value::Path(text.into()),
            "source" => {
                Value::Source(child!(element, Value::Path(path) => path.clone())?, element.get("line")?.parse().ok()?)
            }
            "frame" => {
                let binary = child!(element, Value::Binary(path) => &**path).unwrap_or_default();
                let (file, line) = child!(element, Value::Source(file, line) => (&**file, *line)).unwrap_or_default();
                Value::Frame(self.frame(binary, element.get("name").unwrap_or_default(), file, line))
            }
            "text-addresses" => {
                Value::Addresses(text.split_whitespace().filter_map(|word| word.parse().ok()).collect())
            }
            "backtrace" | "tagged-backtrace" => {
                Value::Stack(child!(element, Value::Stack(inner) => *inner).unwrap_or_else(|| self.stack(element)))
            }
            "row" => return self.row(element).and(None),
            _ => return None,
        })
    }

    /// An address is no name, and all such code in a module counts as one.
    fn frame(&mut self, binary: &str, name: &str, file: &str, line: u32) -> LocationId {
        let is_cpp = name.contains("::") && !name.contains(" in ");
        match name {
            _ if name.starts_with("0x") => self.frames.location(binary, "", "", 0),
            _ if is_cpp || name.starts_with("_Z") || name.starts_with("_R") => {
                self.frames.location(binary, name, file, line)
            }
            // Objective-C and Swift need their brackets.
            _ => self.frames.literal(binary, name, file, line),
        }
    }

    fn stack(&mut self, element: &Element) -> NodeId {
        let frame = |child: &Value| if let Value::Frame(location) = child { Some(*location) } else { None };
        let mut frames: Vec<LocationId> = element.children.iter().filter_map(frame).collect();
        // Xcode 12 lists addresses, and names only the leaf: `fstatat ← (7 other frames)`.
        if let Some(addresses) =
            child!(element, Value::Addresses(addresses) => addresses).filter(|it| frames.is_empty() && !it.is_empty())
        {
            let leaf = element.get("fmt").and_then(|text| text.split(" ← ").next()).unwrap_or_default();
            frames.push(self.frame("", leaf, "", 0));
            frames.extend((addresses.len() > 1 || element.children.len() > 2).then(|| self.frame("", "", "", 0)));
        }
        self.frames.stack(&frames)
    }

    fn row(&mut self, row: &Element) -> Option<()> {
        self.rows += 1;
        let (metric, weight) = child!(row, Value::Weight(metric, weight) => (*metric, *weight))?;
        let sample = Sample {
            node: child!(row, Value::Stack(node) => *node).unwrap_or_else(|| self.frames.stack(&[])),
            thread: child!(row, Value::Thread(id) => *id)
                .unwrap_or_else(|| self.frames.builder.thread(Thread::default())),
            time: child!(row, Value::Time(time) => *time).unwrap_or(0),
            weight,
        };
        self.has_waiting |= child!(row, Value::IsRunning(false) => ()).is_some();
        let index = self.series.iter().position(|series| series.metric.name == metric).unwrap_or_else(|| {
            let unit = if metric == "cpu-clock" { Unit::Nanoseconds } else { Unit::Count };
            self.series.push(Series::sampled(Metric::new(metric, unit)));
            self.series.len() - 1
        });
        self.series[index].samples.push(sample);
        Some(())
    }

    fn finish(mut self) -> Profile {
        let start = self.series.iter().flat_map(|series| &series.samples).map(|sample| sample.time).min().unwrap_or(0);
        for series in &mut self.series {
            series.samples.iter_mut().for_each(|sample| sample.time -= start);
            if self.has_waiting && series.metric.unit == Unit::Nanoseconds {
                series.metric.name = "thread time".into();
            }
        }
        Profile { series: self.series, ..self.frames.finish() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_layout_of_a_stack_is_read_through_references() {
        let stacks = [
            r#"<backtrace id="10" fmt="read ← (2 other frames)"><process ref="4"/><text-addresses id="11">7 8 0</text-addresses></backtrace>"#,
            r#"<backtrace id="12"><frame id="13" name="geo::area&lt;int&gt;(int) const" addr="0x10"><binary id="14" name="app" path="/p/app"/><source line="7"><path id="15">/p/a&amp;b.cpp</path></source></frame><frame id="16" name="-[Shape draw:]"><binary ref="14"/></frame></backtrace>"#,
            r#"<tagged-backtrace id="17"><backtrace id="18"><frame id="19" name="0x1040"><binary ref="14"/></frame><frame ref="16"/></backtrace><uint64 id="20">0</uint64></tagged-backtrace>"#,
            r#"<tagged-backtrace id="21"><frame ref="13"/></tagged-backtrace>"#,
            r#"<tagged-backtrace ref="17"/>"#,
            "<sentinel/>",
        ];
        let first = r#"<thread id="2" fmt="Main Thread (0x2a) (app, pid: 9)"><tid id="3">42</tid><process id="4"><pid id="5">9</pid></process></thread><weight id="6">1000000</weight>"#;
        let row = |(index, stack)| {
            format!("<row>{}{stack}</row>\n", if index == 0 { first } else { r#"<thread ref="2"/><weight ref="6"/>"# })
        };
        let rows: String = stacks.into_iter().enumerate().map(row).collect();
        let text =
            format!(r#"<trace-query-result><node><schema name="time-profile"/>{rows}</node></trace-query-result>"#);
        insta::assert_snapshot!(crate::model::builder::outline(&parse(Path::new(""), text.as_bytes()).unwrap()));
        assert!(parse(Path::new(""), &text.as_bytes()[..text.len() - 40]).unwrap().partial);
        assert!(parse(Path::new(""), &b"<trace-toc><run/></trace-toc>"[..]).is_err());
    }
}
