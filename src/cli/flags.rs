//! A tool's flags, made from its schema, and its arguments, made from those flags.

use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use serde_json::{Map, Value, json};

use crate::error::{Error, Result};
use crate::tools::schema::{description, is_required, properties};
use crate::tools::tool::Tool;

pub const REPORT_COPY: &str = "report-copy";
pub const STRICT: &str = "strict";
/// Commands besides the main one. Each can be given as one quoted word.
const SIDE_COMMANDS: [&str; 4] = ["build", "load", "prepare", "check"];

pub fn subcommand(tool: &'static Tool) -> Command {
    Command::new(tool.name.replace('_', "-")).about(tool.description).defer(add_flags)
}

/// Put off until the subcommand is chosen, so that starting the server builds no schema.
fn add_flags(mut command: Command) -> Command {
    let Ok(tool) = crate::tools::find(&command.get_name().replace('-', "_")) else { return command };
    let schema = (tool.input_schema)();
    // What follows `--` must be the last positional argument.
    let (commands, others): (Vec<_>, Vec<_>) = properties(&schema).partition(|(name, _)| *name == "command");
    for (name, property) in others.into_iter().chain(commands) {
        let unflagged = Arg::new(name.clone()).value_name(name.to_uppercase()).help(description(property));
        command = match name.as_str() {
            "estimate" => command
                .args(properties(property).map(|(member, inner)| {
                    flag(&format!("estimate.{member}"), member, inner).help_heading("Estimate")
                })),
            "command" => command.arg(unflagged.num_args(1..).last(true).required(is_required(&schema, name))),
            _ if tool.positional == Some(name) => command
                .arg(unflagged)
                .arg(flag(&format!("--{name}"), name, property).conflicts_with(name.clone()).hide(true)),
            _ => command.arg(flag(name, name, property)),
        };
    }
    let copy = Arg::new(REPORT_COPY).short('o').long("output").value_name("FILE").value_parser(value_parser!(PathBuf));
    let strict = Arg::new(STRICT)
        .long(STRICT)
        .action(ArgAction::SetTrue)
        .help("Exit with 5 if the verdict is inconclusive, or a gain's answer could not be checked");
    command = command.args((tool.name == crate::tools::measuring::COMPARE.name).then_some(strict));
    command.args(tool.example_estimate().is_some().then(|| copy.help("Also write the full report to this file")))
}

fn flag(id: &str, name: &str, schema: &Value) -> Arg {
    let mut flag = Arg::new(id.to_owned()).long(name.replace('_', "-")).help(description(schema));
    flag = match name {
        "hot_functions" => flag.visible_alias("hot").value_delimiter(','),
        "top" => flag.short('n'),
        _ => flag,
    };
    if let Some(choices) = schema["enum"].as_array() {
        return flag
            .value_name("CHOICE")
            .value_parser(PossibleValuesParser::new(choices.iter().filter_map(Value::as_str).map(str::to_owned)));
    }
    match schema["type"].as_str().unwrap_or_default() {
        "boolean" => flag.value_name("BOOL").num_args(0..=1).require_equals(true).default_missing_value("true"),
        "object" => flag.value_name("NAME=VALUE").action(ArgAction::Append),
        "array" if schema["items"]["type"] == "object" => flag.value_name("NAME=VALUE").action(ArgAction::Append),
        "array" => flag.value_name("ITEM").action(ArgAction::Append).allow_hyphen_values(true),
        "string" => flag.value_name("TEXT"),
        _ => flag.value_name("NUMBER").allow_negative_numbers(true),
    }
}

pub fn arguments(tool: &Tool, matches: &ArgMatches) -> Result<Value> {
    let schema = (tool.input_schema)();
    let mut arguments = Map::new();
    for (name, property) in properties(&schema) {
        let value = match name.as_str() {
            "estimate" => estimate(tool, &schema, matches)?,
            _ => value_of(matches, name, property)?.or(value_of(matches, &format!("--{name}"), property)?),
        };
        arguments.extend(value.map(|value| (name.clone(), value)));
    }
    Ok(arguments.into())
}

fn estimate(tool: &Tool, schema: &Value, matches: &ArgMatches) -> Result<Option<Value>> {
    let property = &schema["properties"]["estimate"];
    let mut members = Map::new();
    for (member, inner) in properties(property) {
        members.extend(value_of(matches, &format!("estimate.{member}"), inner)?.map(|value| (member.clone(), value)));
    }
    if members.is_empty() {
        let runs_something = is_required(schema, "estimate")
            || ["command", "pid"].iter().any(|id| matches.try_contains_id(id).unwrap_or(false));
        return tool
            .example_estimate()
            .filter(|_| runs_something)
            .map_or(Ok(None), |example| Err(missing_estimate(example)));
    }
    // No `--hot` means "no idea".
    if is_required(property, "hot_functions") {
        members.entry("hot_functions").or_insert(json!([]));
    }
    Ok(Some(members.into()))
}

fn missing_estimate(example: &str) -> Error {
    let example: Map<String, Value> = serde_json::from_str(example).unwrap_or_default();
    let flags = example.iter().map(|(name, value)| {
        let value = value.get(0).unwrap_or(value).to_string();
        format!("--{} {}", name.replace("hot_functions", "hot").replace('_', "-"), value.trim_matches('"'))
    });
    let flags = flags.collect::<Vec<_>>().join(" ");
    Error::argument(
        "estimate",
        format!("a run needs a Fermi estimate first, so nothing was started. Give your own figures, like `{flags}`."),
    )
}

fn value_of(matches: &ArgMatches, id: &str, schema: &Value) -> Result<Option<Value>> {
    let Ok(Some(words)) = matches.try_get_many::<String>(id) else { return Ok(None) };
    let words: Vec<&String> = words.collect();
    // What does not parse stays text, and the tool's own check then names the field.
    let typed = |word: &str, schema: &Value| {
        // JSON has no `.2`, `2.` or `007`.
        let whole = || word.parse::<i64>().ok().map(Value::from);
        let number = || whole().or(word.parse().ok().and_then(serde_json::Number::from_f64).map(Value::from));
        let parsed = serde_json::from_str(word).ok().or_else(number);
        parsed.filter(|_| schema["type"] != "string").unwrap_or(word.into())
    };
    let split = |word: &'_ String| {
        let (name, value) = word
            .split_once('=')
            .ok_or_else(|| Error::argument(id, format!("expected NAME=VALUE, and got {word:?}.")))?;
        Ok((name.to_owned(), value.to_owned()))
    };
    let items = &schema["items"];
    Ok(Some(match schema["type"].as_str().unwrap_or_default() {
        "object" => {
            let member = |(name, value): (String, String)| {
                let value = typed(&value, schema["properties"].get(&name).unwrap_or(&schema["additionalProperties"]));
                (name, value)
            };
            words.into_iter().map(|word| split(word).map(member)).collect::<Result<Map<_, _>>>()?.into()
        }
        // Rows of two fields, like a function and its count.
        "array" if items["type"] == "object" => {
            let row = |(first, second): (String, String)| -> Value {
                properties(items)
                    .zip([first, second])
                    .map(|((name, field), word)| (name.clone(), typed(&word, field)))
                    .collect::<Map<_, _>>()
                    .into()
            };
            words.into_iter().map(|word| split(word).map(row)).collect::<Result<Vec<_>>>()?.into()
        }
        "array" if SIDE_COMMANDS.contains(&id) && words.len() == 1 && !std::path::Path::new(words[0]).exists() => {
            shlex::split(words[0]).unwrap_or(vec![words[0].clone()]).into()
        }
        "array" => words.iter().map(|word| typed(word, items)).collect(),
        _ => typed(words[0], schema),
    }))
}
