//! A bare MCP client, which can also misbehave: cancel, hang up, kill.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Arc;

use serde_json::{Value, json};

use super::recording::{Mode, Recording, mode};
use super::{number, reasons, rows, text};

pub struct Server {
    pub child: Child,
    replies: BufReader<ChildStdout>,
    last_id: u64,
    pub notifications: Vec<Value>,
    output_schemas: HashMap<String, Value>,
    pub(super) recording: Option<Arc<Recording>>,
}

impl Server {
    /// Without a handshake.
    pub fn spawn(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(child.stdout.take().unwrap());
        Self { child, replies, last_id: 0, notifications: Vec::new(), output_schemas: HashMap::new(), recording: None }
    }

    pub fn start(command: Command) -> Self {
        let mut server = Self::spawn(command);
        server.initialize("2025-06-18");
        for tool in rows(&server.request("tools/list", json!({}))["result"]["tools"]) {
            server.output_schemas.insert(text(&tool["name"]).into(), tool["outputSchema"].clone());
        }
        server
    }

    pub fn initialize(&mut self, revision: &str) -> Value {
        let hello =
            json!({"protocolVersion": revision, "capabilities": {}, "clientInfo": {"name": "test", "version": "0"}});
        let reply = self.request("initialize", hello);
        self.notify("notifications/initialized", json!({}));
        reply["result"].clone()
    }

    fn write(&mut self, message: &Value) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.write(&json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.write(&json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        loop {
            let mut line = String::new();
            self.replies.read_line(&mut line).unwrap();
            let message: Value =
                serde_json::from_str(&line).unwrap_or_else(|_| panic!("not a protocol message: {line:?}"));
            if message["id"] == id {
                return message;
            }
            self.notifications.push(message);
        }
    }

    /// With a recording, a measurement is always released.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let measures = arguments["estimate"].is_object() && arguments["file"].is_null();
        match (self.recording.clone().filter(|_| measures), mode()) {
            (Some(recording), Mode::Quick) => self.resolve(&recording.replay(tool, &arguments).into()),
            (Some(recording), _) => {
                let result = self.checked_call(tool, &arguments);
                recording.note(tool, &arguments, &result);
                self.released(result)
            }
            (None, Mode::Quick) => {
                let result = self.checked_call(tool, &arguments);
                self.as_if_idle(result)
            }
            (None, _) => self.checked_call(tool, &arguments),
        }
    }

    /// Other work on the machine can make any run take longer than was estimated. What the gate says of that is left out.
    #[track_caller]
    fn as_if_idle(&mut self, mut result: Value) -> Value {
        let is_over = |it: &Value| it["name"] == "seconds" && number(&it["actual"]) > number(&it["estimated"]);
        if !rows(&result["gate"]["checks"]).iter().any(is_over) {
            return result;
        }
        let is_of_seconds = |notice: &Value| text(&notice["message"]).starts_with("`seconds` was estimated");
        let stops = rows(&result["gate"]["reasons"]);
        if !stops.is_empty() && stops.iter().all(is_of_seconds) {
            result = self.resolve(&result["run"]);
            result["gate"]["status"] = json!("passed");
        }
        for notices in ["/gate/reasons", "/warnings"] {
            result.pointer_mut(notices).unwrap().as_array_mut().unwrap().retain(|notice| !is_of_seconds(notice));
        }
        result
    }

    #[track_caller]
    fn resolve(&mut self, run: &Value) -> Value {
        self.checked_call("resolve_gate", &json!({"run": run, "explanation": "Machines differ in speed."}))
    }

    /// The structured result, once checked against the size limit and the tool's output schema.
    #[track_caller]
    fn checked_call(&mut self, tool: &str, arguments: &Value) -> Value {
        let reply = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        let (result, words) = (&reply["result"]["structuredContent"], text(&reply["result"]["content"][0]["text"]));
        eprintln!("{tool} {arguments}\n{words}");
        assert_ne!(reply["result"]["isError"], true, "{tool}: {words}");
        assert!(result.to_string().len() <= 8192 && words.len() <= 8192, "the result is over 8 KiB");
        assert!(words.starts_with(text(&result["summary"])));
        assert_conforms(result, &self.output_schemas[tool], tool);
        result.clone()
    }

    #[track_caller]
    pub fn error(&mut self, tool: &str, arguments: Value) -> String {
        let reply = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        assert_eq!(reply["result"]["isError"], true, "{reply:#}");
        text(&reply["result"]["content"][0]["text"]).into()
    }

    #[track_caller]
    pub fn sample(&mut self, command: &str, seconds: f64, hot: &[&str]) -> Value {
        self.call("cpu_sampler", sampling(command, seconds, hot))
    }

    /// Whether or not this machine met the estimate. Any other stop, like a crash or too few samples, fails the test.
    #[track_caller]
    pub fn released(&mut self, result: Value) -> Value {
        match text(&result["gate"]["status"]) {
            "passed" | "explained" => result,
            "stopped" if reasons(&result).iter().all(|&it| it == "estimate_missed") => self.resolve(&result["run"]),
            _ => panic!("more is wrong than the estimate: {result}"),
        }
    }

    /// Makes one of a result's `next` or `omitted` calls, with `added` arguments.
    #[track_caller]
    pub fn follow(&mut self, call: &Value, added: Value) -> Value {
        self.call(text(&call["tool"]), merged(call["arguments"].clone(), added))
    }

    #[track_caller]
    pub fn sample_with(&mut self, command: &str, seconds: f64, added: Value) -> Value {
        self.call("cpu_sampler", merged(sampling(command, seconds, &[]), added))
    }
}

fn sampling(command: &str, seconds: f64, hot: &[&str]) -> Value {
    json!({"command": command.split(' ').collect::<Vec<_>>(), "estimate": {"seconds": seconds, "hot_functions": hot}})
}

pub fn merged(mut arguments: Value, added: Value) -> Value {
    added.as_object().unwrap().iter().for_each(|(key, value)| arguments[key] = value.clone());
    arguments
}

fn assert_conforms(value: &Value, schema: &Value, path: &str) {
    let fits = match schema["type"].as_str() {
        Some("object") => value.is_object(),
        Some("array") => value.is_array(),
        Some("string") => value.is_string(),
        Some("number") => value.is_number(),
        Some("integer") => value.is_i64() || value.is_u64(),
        Some("boolean") => value.is_boolean(),
        _ => !value.is_null(),
    };
    assert!(
        fits && (schema["enum"].is_null() || rows(&schema["enum"]).contains(value)),
        "{path}: {value} breaks {schema}"
    );
    rows(&schema["required"]).iter().for_each(|name| assert!(value.get(text(name)).is_some(), "{path} lacks {name}"));
    rows(value).iter().for_each(|item| assert_conforms(item, &schema["items"], path));
    for (name, member) in value.as_object().into_iter().flatten() {
        assert_conforms(member, &schema["properties"][name], &format!("{path}.{name}"));
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        let _ = self.child.wait();
    }
}
