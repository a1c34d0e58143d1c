//! JSON schemas from the Rust types, in the subset that every client accepts.
//!
//! Clients drop tools over `$ref`, `$schema`, `anyOf`, type unions, `true` schemas and formats like `uint64`.

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema};
use serde_json::{Map, Value, json};

pub fn of_arguments<T: JsonSchema>() -> Value {
    generate::<T>(SchemaSettings::draft2020_12().for_deserialize())
}

pub fn of_result<T: JsonSchema>() -> Value {
    generate::<T>(SchemaSettings::draft2020_12().for_serialize())
}

fn generate<T: JsonSchema>(mut settings: SchemaSettings) -> Value {
    settings.inline_subschemas = true;
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    each_schema(&mut schema, make_portable);
    schema.as_object_mut().map(|root| root.shift_remove("description"));
    schema
}

/// For a field of a `Spec` that each tool describes in its own words. It is optional.
pub fn one_argument<T: JsonSchema>(name: &str, description: &str, bounds: Value) -> Value {
    let mut property = of_arguments::<T>();
    property["description"] = description.into();
    bounds.as_object().into_iter().flatten().for_each(|(key, bound)| property[key] = bound.clone());
    json!({"properties": {name: property}})
}

pub fn required(mut schema: Value) -> Value {
    schema["required"] = properties(&schema).map(|(name, _)| name.as_str()).collect();
    schema
}

/// The fields of a `T`, for a result that may lack them all.
pub fn optional<T: JsonSchema>() -> Value {
    json!({"properties": of_result::<T>()["properties"]})
}

/// One object with the properties of all the `parts`. Of two with one name, the later counts.
pub fn joined<const N: usize>(parts: [Value; N]) -> Value {
    let all: Map<_, _> = parts.iter().flat_map(properties).map(|(name, it)| (name.clone(), it.clone())).collect();
    let required: Vec<_> = parts.iter().filter_map(|part| part["required"].as_array()).flatten().collect();
    let mut schema = json!({"type": "object", "properties": all});
    if !required.is_empty() {
        schema["required"] = json!(required);
    }
    schema
}

pub fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

pub fn is_required(schema: &Value, name: &str) -> bool {
    schema["required"].as_array().is_some_and(|names| names.iter().any(|required| required == name))
}

/// For `tools/list`, which an agent pays for in every conversation. It gets the first paragraph of each
/// description, and none if that is `-`. The reference and `--help` have the rest.
pub fn brief(mut schema: Value, keeps_descriptions: bool) -> Value {
    each_schema(&mut schema, |fields| {
        let first = fields.get("description").and_then(Value::as_str).and_then(|text| text.split("\n\n").next());
        match first
            .filter(|first| keeps_descriptions && *first != "-")
            .map(|first| first.trim_end_matches('.').replace('\n', " "))
        {
            Some(first) => fields.insert("description".into(), first.into()),
            None => fields.shift_remove("description"),
        };
        // The server checks bounds itself, and names them when one is broken.
        fields.retain(|key, _| !matches!(key.as_str(), "minimum" | "maximum" | "minLength" | "maxLength"));
    });
    schema
}

/// The whole description, as one paragraph.
pub fn description(schema: &Value) -> String {
    let text = schema["description"].as_str().unwrap_or_default();
    text.strip_prefix("-\n").unwrap_or(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

fn each_schema(schema: &mut Value, change: impl Fn(&mut Map<String, Value>)) {
    let mut transform = RecursiveTransform(|schema: &mut Schema| schema.as_object_mut().into_iter().for_each(&change));
    <&mut Schema>::try_from(schema).into_iter().for_each(|schema| transform.transform(schema));
}

fn make_portable(fields: &mut Map<String, Value>) {
    // An `Option` is left out when it is `None`.
    let is_null = |schema: &Value| schema == "null" || schema["type"] == "null";
    let is_option =
        |it: &Value| [&it["type"], &it["anyOf"]].into_iter().filter_map(Value::as_array).flatten().any(is_null);
    let properties = fields.get("properties").and_then(Value::as_object).into_iter().flatten();
    let options: Vec<String> = properties.filter(|(_, it)| is_option(it)).map(|(name, _)| name.clone()).collect();
    if let Some(Value::Array(names)) = fields.get_mut("required") {
        names.retain(|name| !options.iter().any(|option| name == option));
    }
    // An `Option` of a struct or an enum.
    if let Some(Value::Array(choices)) = fields.shift_remove("anyOf") {
        let real = choices.into_iter().find(|choice| choice["type"] != "null");
        for (key, value) in real.as_ref().and_then(Value::as_object).into_iter().flatten() {
            fields.entry(key).or_insert(value.clone());
        }
    }
    // An enum whose variants have doc comments.
    if let Some(Value::Array(choices)) = fields.shift_remove("oneOf") {
        let names = choices
            .iter()
            .flat_map(|choice| choice["enum"].as_array().cloned().unwrap_or_else(|| vec![choice["const"].clone()]));
        fields.insert("type".into(), "string".into());
        fields.insert("enum".into(), names.collect());
    }
    if let Some(Value::Array(types)) = fields.get("type") {
        let real = types.iter().find(|name| *name != "null").cloned().unwrap_or_default();
        fields.insert("type".into(), real);
    }
    if let Some(Value::Array(names)) = fields.get_mut("enum") {
        names.retain(|name| !name.is_null());
    }
    fields.retain(|key, value| !matches!(key.as_str(), "$schema" | "title" | "format" | "default") && *value != true);
}
