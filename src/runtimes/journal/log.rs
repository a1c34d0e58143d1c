//! The agents' journals. Fields are parted by tabs, ids count for one file, and times are on the monotonic clock.
//!
//! ```text
//! S  ID  LINE COLUMN FIRST_LINE FIRST_COLUMN NAME FILE  ...   a stack, from the inside out
//! T  ID  KIND  TEXT                                           \x1f stands for a line end
//! E  ID  TEXT_ID  STACK_ID  THREAD  UNIT  START  END          a span; an end of 0 is yet to come
//! =  ID  END                                                  it ended later
//! +  ID  NANOSECONDS                                          it took this much more
//! ```

use std::io::{self, BufRead};

use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::de::IntoDeserializer;
use serde::de::value::Error;
use serde::{Deserialize, Serialize};

use super::address::{self, Address, Vocabulary};
use super::statement;
use crate::model::builder::intern;
use crate::model::journal::{SpanKind, Subject};
use crate::model::language::Language;
use crate::model::ownership::is_agents;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    pub language: Language,
    pub name: String,
    pub file: String,
    /// Lines and columns, from 1: of the call, and of its function.
    pub at: (u32, u32),
    pub start: (u32, u32),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub subject: u32,
    pub stack: usize,
    pub tid: u32,
    pub unit: u64,
    pub start: u64,
    pub end: u64,
}

/// Its texts are as the program gave them.
#[derive(Default)]
pub struct Log {
    texts: Vec<Subject>,
    stacks: Vec<Vec<Frame>>,
    stack_ids: FxHashMap<Vec<Frame>, usize>,
    spans: Vec<Entry>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Cleaned {
    pub subjects: Vec<Subject>,
    pub stacks: Vec<Vec<Frame>>,
    pub spans: Vec<Entry>,
}

/// From the ids of one file to indexes.
#[derive(Default)]
struct Ids {
    texts: FxHashMap<u64, usize>,
    stacks: FxHashMap<u64, usize>,
    spans: FxHashMap<u64, usize>,
}

impl Log {
    /// A mapped file has zeros after its last line.
    pub fn add(&mut self, mut file: impl BufRead, language: Language) -> io::Result<()> {
        let (mut ids, mut written) = (Ids::default(), Vec::new());
        file.read_until(0, &mut written)?;
        ids.stacks.insert(0, intern(&mut self.stack_ids, &mut self.stacks, Vec::new(), |at| at));
        for line in String::from_utf8_lossy(&written).split_inclusive('\n').filter_map(|it| it.strip_suffix('\n')) {
            self.add_line(line, language, &mut ids);
        }
        Ok(())
    }

    fn add_line(&mut self, line: &str, language: Language, ids: &mut Ids) -> Option<()> {
        let mut fields = line.splitn(3, '\t');
        let (tag, id, rest) = (fields.next()?, fields.next()?.parse().ok()?, fields.next().unwrap_or_default());
        match tag {
            "S" => {
                let frame = |(line, column, first_line, first_column, name, file): (_, _, _, _, &str, &str)| {
                    let [line, column, first_line, first_column] =
                        [line, column, first_line, first_column].map(|it| str::parse(it).unwrap_or(0));
                    let (at, start) = ((line, column), (first_line, first_column));
                    Frame { language, name: name.into(), file: file.into(), at, start }
                };
                let frames = rest.split('\t').tuples().map(frame).filter(|it| !is_agents(&it.file)).collect();
                ids.stacks.insert(id, intern(&mut self.stack_ids, &mut self.stacks, frames, |at| at));
            }
            "T" => {
                let (kind, text) = rest.split_once('\t')?;
                let kind = SpanKind::deserialize(IntoDeserializer::<Error>::into_deserializer(kind)).ok()?;
                ids.texts.insert(id, self.texts.len());
                self.texts.push(Subject { kind, text: text.replace('\x1f', "\n") });
            }
            "E" => {
                let numbers = rest.split('\t').map_while(|it| it.parse::<u64>().ok());
                let [text, stack, tid, unit, start, end] = numbers.collect_array()?;
                let (subject, stack) = (*ids.texts.get(&text)? as u32, *ids.stacks.get(&stack)?);
                ids.spans.insert(id, self.spans.len());
                self.spans.push(Entry { subject, stack, tid: tid as u32, unit, start, end });
            }
            _ => {
                let (end, time) = (&mut self.spans[*ids.spans.get(&id)?].end, rest.parse().ok()?);
                *end = if tag == "+" { end.saturating_add(time) } else { time };
            }
        }
        Some(())
    }

    pub fn without_values(self) -> Cleaned {
        let Self { texts, stacks, mut spans, .. } = self;
        let used = spans.iter().map(|it| (it.stack, it.subject as usize)).unique().collect_vec();
        let mut cleaned: FxHashMap<(usize, usize), String> = FxHashMap::default();
        let addresses = used.iter().filter(|(_, text)| texts[*text].kind == SpanKind::Http);
        let alike = addresses.map(|&(stack, text)| (stack, (text, Address::of(&texts[text].text))));
        let mut vocabulary = Vocabulary::default();
        for ((stack, _), group) in alike.into_group_map_by(|(stack, (_, address))| (*stack, address.shape())) {
            let files = stacks[stack].iter().map(|it| &*it.file);
            let text = address::common(group.iter().map(|(_, (_, it))| it), |word| vocabulary.has(files.clone(), word));
            cleaned.extend(group.iter().map(|(_, (index, _))| ((stack, *index), text.clone())));
        }
        let (mut subjects, mut ids) = (Vec::new(), FxHashMap::default());
        let mut subject_of = |(stack, index): (usize, usize)| {
            let Subject { kind, text } = &texts[index];
            let text = match kind {
                SpanKind::Http => cleaned.remove(&(stack, index)).unwrap_or_default(),
                SpanKind::Redis => command_name(text),
                SpanKind::Process => program_name(text),
                SpanKind::Await | SpanKind::Hold => String::new(),
                SpanKind::Sqlite | SpanKind::Postgresql | SpanKind::Mysql => statement::without_values(text, *kind),
            };
            intern(&mut ids, &mut subjects, Subject { kind: *kind, text }, |at| at as u32)
        };
        let renumbered: FxHashMap<_, _> = used.into_iter().map(|key| (key, subject_of(key))).collect();
        spans.iter_mut().for_each(|it| it.subject = renumbered[&(it.stack, it.subject as usize)]);
        Cleaned { subjects, stacks, spans }
    }
}

/// A key is a value too.
fn command_name(command: &str) -> String {
    let name = command.trim_start_matches("b'").split(|c: char| !c.is_ascii_alphabetic() && c != '.').next();
    name.unwrap_or_default().to_uppercase()
}

/// Of a path, or of a shell's command.
fn program_name(command: &str) -> String {
    // The first word after plain assignments. Of anything more involved, no part is sure to be a program.
    let first = regex::regex!(r#"^\s*(?:\w+=(?:'[^']*'|[^\s;&|()`<>'"\\]*)\s+)*([\w./+-]+)(?:[\s;&|]|$)"#);
    let is_file = std::path::Path::new(command).is_file();
    let program =
        if is_file { Some(command) } else { first.captures(command).and_then(|it| Some(it.get(1)?.as_str())) };
    program.and_then(|it| it.rsplit('/').next()).unwrap_or("?").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_argument_of_a_shell_command_passes_for_its_program() {
        let commands = [
            "A=1;true -psecret",
            "H=x&&true a:secret@h",
            "PW=$(echo secret | base64) true",
            "A=\"a secret\" b",
            "ls|wc",
        ];
        assert_eq!(commands.map(program_name), ["?", "?", "?", "?", "ls"]);
    }

    #[test]
    fn spans_are_joined_to_their_texts_and_no_value_is_left() {
        let mut log = Log::default();
        log.add(&include_bytes!("../../../fuzz/inputs/journal/seed")[..], Language::Python).unwrap();
        let Cleaned { subjects, stacks, spans } = log.without_values();
        let describe = |it: &Entry| {
            let Subject { kind, text } = &subjects[it.subject as usize];
            let frames = stacks[it.stack].iter().map(|it| format!("{}:{}", it.name, it.at.0)).join(" < ");
            format!("{kind:?} {text:?} {}..{} in unit {} at {frames}", it.start, it.end, it.unit)
        };
        insta::assert_snapshot!(spans.iter().map(describe).join("\n"));
    }
}
