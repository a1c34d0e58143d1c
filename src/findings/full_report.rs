//! `report.txt`: the question, the answer and the gate's record, then the findings, then how they were measured.

use serde_json::{Value, json};

use crate::model::units::command_line;
use crate::report::table::{printable, printable_lines};
use crate::report::{budget, text};
use crate::store::record::Record;

pub fn heading(title: &str) -> String {
    format!("\n{}\n{}\n", printable(title), "=".repeat(title.chars().count().min(100)))
}

/// `body` takes the place of the result's own lists.
pub fn render(record: &Record, result: Value, body: Option<String>) -> String {
    let mut result = budget::whole(result);
    let mut closing = json!({});
    if let Some(fields) = result.as_object_mut() {
        for key in ["next", "saved"] {
            closing[key] = fields.shift_remove(key).unwrap_or_default();
        }
        fields.retain(|key, value| {
            !matches!(key.as_str(), "tool" | "name" | "omitted")
                && (body.is_none() || key == "warnings" || !value.is_array())
        });
        let position = fields.keys().position(|key| key == "gate").unwrap_or(0);
        fields.shift_insert(position, "estimate".into(), record.estimate().map(Value::to_string).into());
    }
    let mut out = heading(&format!("fermiscope {}: {}", record.tool(), record.name)).trim_start().to_owned();
    if let Some(question) = &record.question {
        out += &format!("Question: {}\n", printable(question));
    }
    out += &format!("\n{}", text::render(&result));
    out += &body.unwrap_or_default();
    out += &heading("Measurement");
    out += &text::render(&measurement(record));
    printable_lines(&(out + &text::render(&closing)))
}

pub fn measurement(record: &Record) -> Value {
    let built = record.binaries.iter().filter(|binary| !binary.build.compilers.is_empty());
    json!({
        "started": record.started_at,
        "command": record.command.as_ref().map(|command| command_line(&command.argv)),
        "cwd": record.command.as_ref().map(|command| &command.cwd),
        "env": record.command.as_ref().map(|command| {
            let plain = command.env.iter().map(|(name, value)| format!("{name}={value}"));
            plain.chain(command.secret_env.iter().map(|name| format!("{name}=***"))).collect::<Vec<_>>()
        }),
        "capture": record.imported.as_ref().map(|file| &file.path),
        "profiler": record.profiler.as_ref().map(|profiler| format!("{} {}", profiler.name, profiler.version)),
        "git": record.git,
        (if record.imported.is_some() { "read_on" } else { "machine" }): record.machine,
        "inputs": record.inputs,
        "binaries": built.take(8).map(|binary| json!({"path": binary.path, "build_id": binary.build.build_id, "compiler": binary.build.compilers[0]})).collect::<Vec<_>>(),
    })
}
