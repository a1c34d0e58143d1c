//! `report.txt`: the question, the answer and the gate's record, then the findings, then how they were measured.

use super::result::RunResult;
use crate::model::style::{Bytes, Style, Verbatim};
use crate::model::units::command_line;
use crate::report::fields::{Content, Field, Group, name, names};
use crate::report::table::{printable, printable_lines};
use crate::report::text::{self, Writer, heading};
use crate::store::record::{BinaryRecord, FileRecord, GitRecord, Record};

/// `body` takes the place of the result's own lists.
pub fn render(record: &Record, result: &RunResult, body: Option<String>) -> String {
    let mut document = result.document();
    let (next, fields) = (document.next.take().unwrap_or_default(), &mut document.fields);
    document.omitted.clear();
    let saved = Group(Vec::from_iter(fields.remove(name!(RunResult, saved))));
    fields.remove_all(&names!(RunResult: tool, name));
    fields.0.retain(|it| body.is_none() || it.style == Style::Notices || !matches!(it.content, Content::List(_)));
    let gate = fields.0.iter().position(|field| field.name == name!(RunResult, gate)).unwrap_or(0);
    fields.0.splice(gate..gate, Field::new("estimate", record.estimate().map(ToString::to_string)));
    let mut out = heading(&format!("fermiscope {}: {}", record.tool(), record.name)).trim_start().to_owned();
    if let Some(question) = &record.question {
        out += &format!("Question: {}\n", printable(question));
    }
    out += &format!("\n{}", text::render(&document));
    out += &body.unwrap_or_default();
    out += &heading("Measurement");
    out += &text::of_group(&measurement(record, true));
    printable_lines(&(out + &Writer::default().next(&next).group(&saved).finish()))
}

pub fn measurement(record: &Record, with_command: bool) -> Group {
    let (new, command) = (Group::default, record.command.as_ref().filter(|_| with_command));
    let env = record.command.as_ref().map(|command| {
        let plain = command.env.iter().map(|(name, value)| format!("{name}={value}"));
        plain.chain(command.secret_env.iter().map(|name| format!("{name}=***"))).collect::<Vec<_>>()
    });
    let git = |git: &GitRecord| new().with("commit", Verbatim(&git.commit)).with("dirty", git.dirty);
    let input = |FileRecord { path, bytes, sha256 }: &FileRecord| {
        new().with("path", Verbatim(path)).with("bytes", Bytes(bytes)).with("sha256", sha256)
    };
    let built = |BinaryRecord { path, build, .. }: &BinaryRecord| {
        let binary = new().with("path", Verbatim(path)).with("build_id", Verbatim(&build.build_id));
        Some(binary.with("compiler", build.compilers.first()?))
    };
    new()
        .with("started", &record.started_at)
        .with("command", command.map(|command| command_line(&command.argv)))
        .with("cwd", command.map(|command| &command.cwd))
        .with("env", env)
        .with("capture", record.imported.as_ref().map(|file| &file.path))
        .with("profiler", record.profiler.as_ref().map(|profiler| format!("{} {}", profiler.name, profiler.version)))
        .with("git", record.git.as_ref().map(git))
        .with(if record.imported.is_some() { "read_on" } else { "machine" }, &record.machine)
        .with("inputs", Vec::from_iter(record.inputs.iter().map(input)))
        .with("binaries", Vec::from_iter(record.binaries.iter().filter_map(built).take(8)))
}
