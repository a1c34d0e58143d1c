use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn every_revision_is_served() {
    let project = Project::new();
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        let hello = Server::spawn(project.command()).initialize(revision);
        assert_eq!((text(&hello["protocolVersion"]), text(&hello["serverInfo"]["name"])), (revision, "fermiscope"));
        assert!(text(&hello["instructions"]).len() < 2000);
    }
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "0"},
    });
    let reply = Server::spawn(project.command()).request("tools/call", json!({"name": "runs", "_meta": meta}));
    assert_eq!(reply["result"]["structuredContent"]["runs"], json!([]), "{reply}");
    assert!(!project.path("tool-outputs").exists(), "reading created the outputs folder");
}

fn assert_portable(schema: &Value) {
    for (keyword, value) in schema.as_object().unwrap_or_else(|| panic!("{schema} is not an object")) {
        match keyword.as_str() {
            "properties" => value.as_object().unwrap().values().for_each(assert_portable),
            "items" | "additionalProperties" => assert_portable(value),
            "type" | "description" => assert!(value.is_string()),
            "required" | "enum" | "minItems" | "maxItems" => {}
            _ => panic!("{keyword} is not in the portable subset"),
        }
    }
}

#[test]
fn schemas_are_portable_and_leave_room_for_every_planned_tool() {
    let project = Project::new();
    let listing = project.server().request("tools/list", json!({}));
    let tools = rows(&listing["result"]["tools"]);
    let mut size = 0;
    for tool in tools {
        assert_portable(&tool["inputSchema"]);
        assert_portable(&tool["outputSchema"]);
        size += json!({"name": tool["name"], "description": tool["description"], "inputSchema": tool["inputSchema"]})
            .to_string()
            .len();
        let runs_commands = tool["inputSchema"]["properties"]["command"].is_object();
        let hints = &tool["annotations"];
        assert!(
            !runs_commands
                || (hints["destructiveHint"] == true
                    && hints["openWorldHint"] == true
                    && hints["readOnlyHint"] == false)
        );
    }
    assert!(size <= 24 << 10, "{size} bytes for {} tools", tools.len());
}

#[test]
fn a_long_call_reports_progress_and_another_server_fetches_its_result() {
    require!("perf");
    let project = Project::with("split.c");
    let mut server = project.server();
    let arguments = json!({"command": ["sh", "-c", "./split 200; sleep 2"], "estimate": {"seconds": 2, "hot_functions": []}, "wait_s": 1.2});
    let reply = server
        .request("tools/call", json!({"name": "cpu_sampler", "arguments": arguments, "_meta": {"progressToken": "p"}}));
    let early = &reply["result"]["structuredContent"];
    assert_eq!(early["state"], "running");
    assert!(server.notifications.iter().any(|note| note["params"]["progressToken"] == "p"));
    let result = project.server().follow(&early["next"][0], json!({}));
    assert_eq!((text(&result["state"]), text(&result["hotspots"][0]["function"])), ("done", "sixty"));
}

#[test]
fn the_official_clients_call_every_tool_with_no_schema_warning() {
    let root = env!("CARGO_MANIFEST_DIR");
    let (python, modules) = (format!("{root}/.cache/venv/bin/python"), format!("{root}/.cache/node/node_modules"));
    // The one program among the TypeScript client's packages shows that they are installed.
    require!("perf", "valgrind", &python, "node", &format!("{modules}/.bin/node-which"));
    for client in [
        format!("'{python}' '{root}/tests/clients/python.py'"),
        format!("NODE_PATH='{modules}' node '{root}/tests/clients/typescript.cjs'"),
    ] {
        let project = Project::with("split.c");
        project.write("stacks.txt", "main;parse 30\nmain;print 10\n");
        project.write("times.csv", "latency_ms\n3\n4\n50\n");
        project.write("compilations.log", "[engine] opt done   id=3  solve |Tier 1|Time   19( 17+2 )ms|Src p.py:2\n");
        let listing = project.server().request("tools/list", json!({}));
        let said = project.shell(&format!("{client} '{}' 2>&1", env!("CARGO_BIN_EXE_fermiscope")));
        let tools: BTreeSet<&str> = column(&listing["result"]["tools"], "name").into_iter().collect();
        assert_eq!(said.lines().collect::<BTreeSet<_>>(), tools);
    }
}

#[test]
fn a_line_that_is_not_json_gets_a_parse_error_and_harms_no_call() {
    use std::io::Write;
    let project = Project::new();
    let mut server = project.server();
    server.child.stdin.as_mut().unwrap().write_all(b"{\"jsonrpc\": \"2.0\", \"id\": 9,\n\r\n\"\xff\"\n").unwrap();
    assert_eq!(server.call("runs", json!({}))["runs"], json!([]));
    let replies: Vec<Value> =
        server.notifications.iter().map(|it| json!([it.get("id").is_some(), it["error"]["code"]])).collect();
    assert_eq!(replies, [json!([false, -32700]), json!([false, -32700])]);
}
