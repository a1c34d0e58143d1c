//! Awaits, and calls that hold an event loop.

use serde_json::{Value, json};

use crate::support::*;

const PROGRAMS: [(&str, &str); 2] = [("/usr/bin/python3", "awaits.py"), ("node", "awaits.js")];

fn on_the_wall(server: &mut Server, command: &str) -> Value {
    let result = server.sample_with(command, 0.6, json!({"clock": "wall"}));
    server.released(result)
}

#[test]
fn a_wait_belongs_to_its_await_and_to_those_that_await_it() {
    require!("node");
    let project = Project::new();
    let (newest, oldest, uvloop) =
        (cached("newest/bin/node"), cached("python3.9/bin/python"), cached("venv-services/bin/python"));
    let others = [(&*newest, "awaits.js", ""), (&*oldest, "awaits.py", ""), (&*uvloop, "awaits.py", " uvloop")];
    for (runtime, source, option) in PROGRAMS.map(|(runtime, source)| (runtime, source, "")).into_iter().chain(others) {
        require!(runtime);
        project.copy(source);
        let result = on_the_wall(&mut project.server(), &format!("{runtime} {source} in_turn{option}"));
        let line = row(&result["lines"], "function", "price");
        project.assert_at(line, source, "waiting");
        assert_eq!(line["reason"], "await");
        project.assert_at(row(&result["hot_path"], "function", "in_turn"), source, "each");
        assert!(!warns(&result, "blind_spot") && !result["hotspots"].to_string().contains("fermiscope_"), "{result:#}");
    }
}

#[test]
fn only_awaits_that_could_overlap_and_do_not_are_serial() {
    let project = Project::recorded("serial-awaits");
    let mut server = project.server();
    for (runtime, source) in PROGRAMS {
        project.copy(source);
        let result = on_the_wall(&mut server, &format!("{runtime} {source} in_turn"));
        assert_eq!(kinds(&result), ["serial_awaits"]);
        project.assert_at(&result["recommendations"][0], source, "each");
        for control in ["in_waves", "chained"] {
            let result = on_the_wall(&mut server, &format!("{runtime} {source} {control}"));
            assert!(!kinds(&result).contains(&"serial_awaits") && result["lines"][0]["reason"] == "await");
        }
    }
}

#[test]
fn a_synchronous_call_blocks_the_loop_only_if_others_wait() {
    let project = Project::recorded("blocked-loop");
    project.copy("awaits.py");
    let mut server = project.server();
    let result = on_the_wall(&mut server, "/usr/bin/python3 awaits.py beside_others");
    assert_eq!(kinds(&result), ["blocked_event_loop"]);
    project.assert_at(&result["recommendations"][0], "awaits.py", "holding");
    assert_mentions(text(&result["recommendations"][0]["evidence"]), &["usually for 100 ms"]);
    assert_eq!(kinds(&on_the_wall(&mut server, "/usr/bin/python3 awaits.py alone")), ["sleeping"]);
}

#[test]
fn a_server_is_seen_through_its_launcher() {
    require!("npm", "ab");
    let (project, port) = (Project::new(), free_port());
    project.copy("awaits.js");
    project.write("package.json", json!({"scripts": {"start": format!("node awaits.js serve {port}")}}).to_string());
    for (path, marker) in [("blocking", "holding"), ("awaiting", "waiting")] {
        let load = ["ab", "-n", "10", &format!("http://127.0.0.1:{port}/{path}")];
        let result =
            project.server().sample_with("npm start", 0.8, json!({"clock": "wall", "load": load, "ready_port": port}));
        project.assert_at(&result["lines"][0], "awaits.js", marker);
        assert_eq!(kinds(&result).contains(&"blocked_event_loop"), path == "blocking", "{result:#}");
        assert_eq!(rows(&result["operations"]).len(), usize::from(path == "blocking"));
    }
}
