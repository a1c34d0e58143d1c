use std::path::Path;

use serde_json::{Value, json};

use crate::support::*;

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn the_tool_reference_is_current() {
    let generated = String::from_utf8(Project::new().cli("reference").stdout).unwrap();
    let saved = std::fs::read_to_string(repository().join("docs/tools.md")).unwrap();
    assert!(generated == saved, "run: cargo run -- reference > docs/tools.md");
}

fn assert_known(arguments: &Value, schema: &Value) {
    rows(&schema["required"])
        .iter()
        .for_each(|name| assert!(arguments.get(text(name)).is_some(), "{arguments} lacks {name}"));
    for (name, value) in arguments.as_object().into_iter().flatten().filter(|_| schema["properties"].is_object()) {
        assert!(schema["properties"][name].is_object(), "{name} in {arguments} is no argument");
        assert_known(value, &schema["properties"][name]);
    }
    rows(arguments).iter().for_each(|item| assert_known(item, &schema["items"]));
    assert!(schema["enum"].as_array().is_none_or(|choices| choices.contains(arguments)), "{arguments} is no choice");
    let fits = match text(&schema["type"]) {
        "string" => arguments.is_string(),
        "array" => arguments.is_array(),
        "object" => arguments.is_object(),
        "boolean" => arguments.is_boolean(),
        _ => arguments.is_number(),
    };
    assert!(fits, "{arguments} is no {}", schema["type"]);
}

#[test]
fn each_measuring_tool_has_a_well_formed_skill_whose_calls_fit_the_schemas() {
    let listing = Project::new().server().request("tools/list", json!({}));
    let tools = &listing["result"]["tools"];
    let mut called = Vec::new();
    for folder in std::fs::read_dir(repository().join("skills")).unwrap().flatten() {
        let skill = std::fs::read_to_string(folder.path().join("SKILL.md")).unwrap();
        assert!(skill.starts_with(&format!("---\nname: {}\ndescription: ", folder.file_name().display())));
        let description = &skill.lines().nth(2).unwrap()["description: ".len()..];
        // Plain YAML, which any reader of front matter takes.
        assert!(
            description.contains("Use ") && description.len() <= 1024 && !description.contains(": "),
            "{description}"
        );
        let links = skill.split("](").skip(1).map(|rest| folder.path().join(rest.split(')').next().unwrap()));
        let references: String = links.map(|path| std::fs::read_to_string(path).unwrap()).collect();
        for block in (skill.clone() + &references).split("```json\n").skip(1) {
            let call: Value = serde_json::from_str(block.split("```").next().unwrap()).unwrap();
            assert_known(&call["arguments"], &row(tools, "name", text(&call["tool"]))["inputSchema"]);
            called.push(call["tool"].clone());
        }
    }
    for tool in rows(tools).iter().filter(|tool| tool["inputSchema"]["properties"]["estimate"].is_object()) {
        assert!(called.contains(&tool["name"]), "no skill shows {}", tool["name"]);
    }
}
