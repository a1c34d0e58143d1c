//! Adds the server to a settings file, and keeps every other byte: comments, order, and what the user has added to an
//! earlier entry. `Err` says what is wrong with the file.

use jsonc_parser::cst::{CstInputValue, CstRootNode};
use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::clients::{Client, Shape};

const SERVER: &str = "fermiscope";

pub fn in_json(text: &str, client: &Client, command: &str) -> Result<String, String> {
    let (mark, text) = text.split_at(if text.starts_with('\u{feff}') { 3 } else { 0 });
    let root = CstRootNode::parse(text, &Default::default()).map_err(|error| error.to_string())?;
    let servers = root.object_value_or_create().and_then(|root| root.object_value_or_create(client.table));
    // OpenCode 2 has them one level down, and reads those of OpenCode 1 too.
    let inner = servers.as_ref().filter(|_| client.shape == Shape::OpenCode).and_then(|it| it.object_value("servers"));
    let server = inner.or(servers).and_then(|servers| servers.object_value_or_create(SERVER));
    let server = server.ok_or_else(|| format!("`{}` is not an object of servers", client.table))?;
    let string = |text: &str| CstInputValue::String(text.into());
    let list = |words: &[String]| CstInputValue::Array(words.iter().map(|word| string(word)).collect());
    let (program, arguments) = (("command", string(command)), ("args", list(&client.arguments)));
    let fields = match client.shape {
        Shape::Plain | Shape::Moving => vec![program, arguments],
        Shape::Typed => vec![("type", string("stdio")), program, arguments],
        Shape::OpenCode => {
            let earlier = server.get("command").and_then(|it| it.value()?.to_serde_value());
            let earlier: Option<Vec<String>> = earlier.and_then(|words| serde_json::from_value(words).ok());
            let arguments = earlier.as_ref().and_then(|words| words.get(1..)).unwrap_or(&client.arguments);
            vec![("type", string("local")), ("command", list(&[&[command.into()], arguments].concat()))]
        }
    };
    for (key, value) in fields {
        match server.get(key) {
            None => _ = server.append(key, value),
            Some(earlier) if key == "command" || client.shape == Shape::Moving => earlier.set_value(value),
            Some(_) => {}
        }
    }
    Ok(format!("{mark}{root}"))
}

pub fn in_toml(text: &str, client: &Client, command: &str) -> Result<String, String> {
    fn table<'a>(parent: &'a mut dyn TableLike, key: &str) -> Result<&'a mut dyn TableLike, String> {
        if !parent.contains_key(key) {
            let mut table = Table::new();
            table.set_implicit(true);
            parent.insert(key, Item::Table(table));
        }
        parent.get_mut(key).and_then(Item::as_table_like_mut).ok_or_else(|| format!("`{key}` is not a table"))
    }
    let mut document: DocumentMut = text.parse().map_err(|error: toml_edit::TomlError| error.message().to_owned())?;
    let server = table(table(document.as_table_mut(), client.table)?, SERVER)?;
    match server.get_mut("command").and_then(Item::as_value_mut) {
        Some(earlier) if earlier.as_str() == Some(command) => {}
        Some(earlier) => {
            let comments = earlier.decor().clone();
            *earlier = command.into();
            *earlier.decor_mut() = comments;
        }
        None => _ = server.insert("command", toml_edit::value(command)),
    }
    if !server.contains_key("args") {
        server.insert("args", toml_edit::value(client.arguments.iter().collect::<toml_edit::Array>()));
    }
    let edited = document.to_string();
    // toml_edit writes line feeds alone.
    Ok(if text.contains("\r\n") { edited.replace("\r\n", "\n").replace('\n', "\r\n") } else { edited })
}
