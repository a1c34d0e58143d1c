//! Checks a call's arguments against the tool's schema, so that every mistake names its field.

use serde_json::Value;

use super::schema::{description, is_required, properties};
use crate::analysis::names::matching::nearest;
use crate::error::{Error, Result};
use crate::model::units::clip;

/// Also drops `null` members, which some clients send for "not given", and turns `3.0` into an integer.
pub fn check(schema: &Value, value: &mut Value, path: &str) -> Result<()> {
    let fail = |problem: String| Err(Error::argument(if path.is_empty() { "arguments" } else { path }, problem));
    let expected = schema["type"].as_str().unwrap_or_default();
    if let Some(whole) =
        value.as_f64().filter(|number| expected == "integer" && value.is_f64() && number.fract() == 0.0)
    {
        *value = (whole as i64).into();
    }
    let shown = clip(&value.to_string(), 80);
    let (fits, wanted) = match expected {
        "object" => (value.is_object(), "an object"),
        "array" if path == "command" => {
            (value.is_array(), "an array of words, like [\"./app\", \"input\"] (no shell splits it)")
        }
        "array" => (value.is_array(), "an array"),
        "string" => (value.is_string(), "a string"),
        "number" => (value.is_number(), "a number"),
        "integer" => (value.is_i64() || value.is_u64(), "a whole number"),
        "boolean" => (value.is_boolean(), "true or false"),
        _ => (true, ""),
    };
    if !fits {
        return fail(format!("expected {wanted}, and got {shown}."));
    }
    if let Some(choices) = schema["enum"].as_array().filter(|choices| !choices.contains(value)) {
        return fail(format!(
            "{shown} is not one of {}.",
            choices.iter().map(Value::to_string).collect::<Vec<_>>().join(", ")
        ));
    }
    let (size, bounds, unit) = match &*value {
        Value::Number(number) => (number.as_f64(), ["minimum", "maximum"], ""),
        Value::Array(items) => (Some(items.len() as f64), ["minItems", "maxItems"], " item(s)"),
        Value::String(text) if text.contains('\0') => return fail("text cannot hold a NUL character.".into()),
        Value::String(text) => (Some(text.chars().count() as f64), ["minLength", "maxLength"], " character(s)"),
        _ => (None, ["", ""], ""),
    };
    if let Some((size, least)) = size.zip(schema[bounds[0]].as_f64()).filter(|(size, least)| size < least) {
        return fail(format!("expected at least {least}{unit}, and got {size}."));
    }
    if let Some((size, most)) = size.zip(schema[bounds[1]].as_f64()).filter(|(size, most)| size > most) {
        return fail(format!("expected at most {most}{unit}, and got {size}."));
    }
    match value {
        Value::Array(items) => items
            .iter_mut()
            .enumerate()
            .try_for_each(|(index, item)| check(&schema["items"], item, &format!("{path}[{index}]"))),
        Value::Object(members) => check_members(schema, members, path),
        _ => Ok(()),
    }
}

fn check_members(schema: &Value, members: &mut serde_json::Map<String, Value>, path: &str) -> Result<()> {
    let path_of = |name: &str| clip(&if path.is_empty() { name.into() } else { format!("{path}.{name}") }, 100);
    members.retain(|_, member| !member.is_null());
    for (name, member) in members.iter_mut() {
        match schema["properties"].get(name).or(schema.get("additionalProperties")) {
            Some(property) => check(property, member, &path_of(name))?,
            None => return Err(Error::argument(path_of(name), unknown(schema, name))),
        }
    }
    // The pipeline refuses a missing estimate itself, with an example.
    let mut absent = properties(schema)
        .filter(|(name, _)| is_required(schema, name) && !members.contains_key(*name) && *name != "estimate");
    absent.next().map_or(Ok(()), |(name, property)| {
        Err(Error::argument(path_of(name), format!("it is required. {}", description(property))))
    })
}

fn unknown(schema: &Value, name: &str) -> String {
    let known: Vec<&str> = properties(schema).map(|(name, _)| name.as_str()).collect();
    let hint = if schema["properties"]["estimate"]["properties"].get(name).is_some() {
        " It belongs inside `estimate`.".into()
    } else {
        nearest(name, known.iter().copied(), 1)
            .first()
            .map(|near| format!(" Did you mean `{near}`?"))
            .unwrap_or_default()
    };
    format!("there is no such argument.{hint} Known: {}.", known.join(", "))
}
