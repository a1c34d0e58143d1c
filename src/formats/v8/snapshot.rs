//! `.heapsnapshot`: flat lists of numbers, whose fields the header names.
//!
//! ```text
//! {"snapshot":{"meta":{"node_fields":["type","name",…],…}},"nodes":[9,1,…],"edges":[1,1,7,…],"strings":["",…]}
//! ```
//!
//! The lists are scanned here, as serde takes three times as long over them. Our agent for Python writes this form too,
//! with `places` for `locations`.

use std::io::{self, BufRead};
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::error::{Error, IoContext, Result};
use crate::formats::{limits, text};
use crate::model::heap_graph::{HeapGraph, ObjectKind, ReferenceKind};

const MOST_OBJECTS: usize = 50_000_000;
const MOST_REFERENCES: usize = 200_000_000;
/// Of a header or a name, no more is kept.
const LONGEST_TEXT: usize = 1 << 16;

pub fn recognises(head: &str) -> bool {
    regex::regex!(r#"^\s*\{\s*"snapshot"\s*:"#).is_match(head) && head.contains("\"node_fields\"")
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Header {
    meta: Meta,
    node_count: usize,
    edge_count: usize,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Meta {
    node_fields: Vec<String>,
    node_types: Vec<Value>,
    edge_fields: Vec<String>,
    edge_types: Vec<Value>,
    location_fields: Vec<String>,
}

fn damaged() -> io::Error {
    io::ErrorKind::InvalidData.into()
}

fn check_size(objects: usize, references: usize) -> io::Result<()> {
    let fits = objects <= MOST_OBJECTS && references <= MOST_REFERENCES;
    if fits { Ok(()) } else { Err(limits::exceeded("it has more than 50 million objects or 200 million references")) }
}

fn columns<const N: usize>(fields: &[String], wanted: [&str; N]) -> io::Result<[usize; N]> {
    let found = wanted.map(|name| fields.iter().position(|it| it == name));
    if found.contains(&None) { Err(damaged()) } else { Ok(found.map(Option::unwrap_or_default)) }
}

fn kinds<T>(types: &[Value], kind: impl Fn(&str) -> T) -> Vec<T> {
    let names = types.first().and_then(Value::as_array).into_iter().flatten();
    names.map(|it| kind(it.as_str().unwrap_or_default())).collect()
}

fn object_kind(name: &str) -> ObjectKind {
    match name {
        "object" | "native" => ObjectKind::Object,
        "closure" => ObjectKind::Function,
        "synthetic" => ObjectKind::Root,
        "hidden" | "array" | "code" | "object shape" => ObjectKind::Internal,
        "regexp" => ObjectKind::Value("RegExp"),
        "number" | "bigint" => ObjectKind::Value("number"),
        _ if name.contains("string") => ObjectKind::Value("string"),
        _ => ObjectKind::Value("value"),
    }
}

fn reference_kind(name: &str) -> ReferenceKind {
    match name {
        "element" | "hidden" => ReferenceKind::Item,
        "context" => ReferenceKind::Variable,
        "property" => ReferenceKind::Property,
        "weak" => ReferenceKind::Weak,
        _ => ReferenceKind::Internal,
    }
}

struct Scanner<R>(R);

impl<R: BufRead> Scanner<R> {
    /// Hands bytes to `take` until that says that it has had its last.
    fn scan(&mut self, mut take: impl FnMut(u8) -> io::Result<bool>) -> io::Result<()> {
        loop {
            let (buffer, mut used, mut is_done) = (self.0.fill_buf()?, 0, false);
            while !is_done && used < buffer.len() {
                (is_done, used) = (take(buffer[used])?, used + 1);
            }
            self.0.consume(used);
            if is_done || used == 0 {
                return if is_done { Ok(()) } else { Err(damaged()) };
            }
        }
    }

    /// Goes past the first of these, and returns it.
    fn past(&mut self, wanted: &[u8]) -> io::Result<u8> {
        let mut last = 0;
        self.scan(|byte| Ok(wanted.contains(&(last = byte, byte).1))).map(|()| last)
    }

    /// Reads the rest of the string, object or list that `first` has opened.
    fn value(&mut self, first: u8, text: &mut Vec<u8>) -> io::Result<()> {
        let (mut depth, mut is_in_string, mut is_escaped) = (i64::from(first != b'"'), first == b'"', false);
        text.splice(.., [first]);
        self.scan(|byte| {
            text.extend((text.len() < LONGEST_TEXT).then_some(byte));
            is_in_string ^= byte == b'"' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
            depth += i64::from(!is_in_string) * (i64::from(b"[{".contains(&byte)) - i64::from(b"]}".contains(&byte)));
            Ok(depth <= 0 && !is_in_string)
        })
    }

    /// Visits the rest of a list of numbers, `width` at a time.
    fn rows(&mut self, width: usize, mut visit: impl FnMut(&[u64]) -> io::Result<()>) -> io::Result<()> {
        let (mut row, mut number) = (Vec::new(), None::<u64>);
        self.scan(|byte| {
            if byte.is_ascii_digit() {
                number = Some(number.unwrap_or(0).saturating_mul(10).saturating_add(u64::from(byte - b'0')));
            } else if let Some(number) = number.take() {
                row.push(number);
                if row.len() >= width {
                    visit(&row)?;
                    row.clear();
                }
            }
            Ok(byte == b']')
        })
    }
}

fn small(number: u64) -> u32 {
    number.try_into().unwrap_or(u32::MAX)
}

fn parse(mut input: Scanner<impl BufRead>) -> io::Result<HeapGraph> {
    let (mut graph, mut meta, mut text) = (HeapGraph::default(), Meta::default(), Vec::new());
    while input.past(b"\"}")? == b'"' {
        input.value(b'"', &mut text)?;
        let (key, first, width) = (text.clone(), input.past(b"\"[{")?, meta.node_fields.len().max(1) as u64);
        match &key[1..key.len() - 1] {
            b"snapshot" => {
                input.value(first, &mut text)?;
                let header: Header = serde_json::from_slice(&text).map_err(|_| damaged())?;
                check_size(header.node_count, header.edge_count)?;
                meta = header.meta;
            }
            b"nodes" => {
                let [kind, name, size, count] =
                    columns(&meta.node_fields, ["type", "name", "self_size", "edge_count"])?;
                let kinds = kinds(&meta.node_types, object_kind);
                input.rows(meta.node_fields.len(), |row| {
                    let end = graph.ends.last().unwrap_or(&0).saturating_add(small(row[count]));
                    graph.kinds.push(*kinds.get(row[kind] as usize).ok_or_else(damaged)?);
                    graph.names.push(small(row[name]));
                    graph.sizes.push(small(row[size]));
                    graph.ends.push(end);
                    check_size(graph.ends.len(), end as usize)
                })?;
            }
            b"edges" => {
                let [kind, name, target] = columns(&meta.edge_fields, ["type", "name_or_index", "to_node"])?;
                let (kinds, objects) = (kinds(&meta.edge_types, reference_kind), graph.ends.len() as u32);
                input.rows(meta.edge_fields.len(), |row| {
                    graph.reference_kinds.push(*kinds.get(row[kind] as usize).ok_or_else(damaged)?);
                    graph.reference_names.push(small(row[name]));
                    graph
                        .targets
                        .push(Some(small(row[target]) / width as u32).filter(|&it| it < objects).ok_or_else(damaged)?);
                    check_size(0, graph.targets.len())
                })?;
            }
            b"locations" if !meta.location_fields.is_empty() => {
                let [object, line] = columns(&meta.location_fields, ["object_index", "line"])?;
                input.rows(meta.location_fields.len(), |row| {
                    let object = small(row[object] / width);
                    let is_function = graph.kinds.get(object as usize) == Some(&ObjectKind::Function);
                    graph.places.extend(is_function.then_some((object, (None, small(row[line]).saturating_add(1)))));
                    Ok(())
                })?;
            }
            b"places" => input.rows(3, |row| {
                graph.places.insert(small(row[0] / width), (Some(small(row[1])), small(row[2])));
                Ok(())
            })?,
            b"strings" => read_names(&mut input, &mut graph)?,
            _ => input.value(first, &mut text)?,
        }
    }
    let is_whole = graph.ends.last().is_some_and(|&end| end as usize == graph.targets.len()) && !graph.texts.is_empty();
    if is_whole { Ok(graph) } else { Err(damaged()) }
}

/// Most strings are the program's values, which are passed over.
fn read_names(input: &mut Scanner<impl BufRead>, graph: &mut HeapGraph) -> io::Result<()> {
    let objects = graph.names.iter().zip(&graph.kinds).filter(|(_, kind)| !matches!(kind, ObjectKind::Value(_)));
    let references =
        graph.reference_names.iter().zip(&graph.reference_kinds).filter(|(_, it)| **it != ReferenceKind::Item);
    let files = graph.places.values().filter_map(|(file, _)| file.as_ref());
    let (mut is_name, mut text) =
        (vec![false; graph.names.len() + graph.targets.len() + 2 * graph.places.len() + 1024], Vec::new());
    for &index in objects.map(|it| it.0).chain(references.map(|it| it.0)).chain(files) {
        is_name.get_mut(index as usize).into_iter().for_each(|it| *it = true);
    }
    for index in 0.. {
        if input.past(b"\"]")? == b']' {
            break;
        }
        input.value(b'"', &mut text)?;
        let name = is_name.get(index).is_some_and(|it| *it).then(|| serde_json::from_slice::<Box<str>>(&text).ok());
        graph.texts.extend(name.flatten().map(|name| (index as u32, name)));
    }
    Ok(())
}

pub fn read(path: &Path) -> Result<HeapGraph> {
    match parse(Scanner(text::open(path)?)) {
        Err(error) if error.kind() == io::ErrorKind::InvalidData => Err(Error::format(
            path,
            "this heap snapshot is cut short, or its lists are not in V8's order. Save it again.",
        )),
        other => other.doing("read", path),
    }
}
