//! Who keeps the memory of a Python or Node program.

use serde_json::{Value, json};

use crate::support::*;

fn heap(server: &mut Server, command: &str) -> Value {
    let call = json!({"command": Vec::from_iter(command.split(' ')), "estimate": {"peak_bytes": 15e6}, "wait_s": 300});
    let result = server.call("massif", call);
    server.released(result)
}

/// Each way is given with the keeper's name, and the type that it keeps.
fn assert_keepers(runtime: &str, source: &str, ways: [(&str, &str, &str); 3]) {
    let project = Project::new();
    project.copy(source);
    let mut server = project.unprivileged_server();
    for (way, name, kind) in ways {
        let result = heap(&mut server, &format!("{runtime} {source} {way}"));
        project.assert_at(&result["retained"][0], source, way);
        assert_mentions(text(&result["summary"]), &[&format!("`{kind}` objects"), &format!("`{name}` at {source}")]);
        assert_eq!(rows(&result["retained"]).len(), 1, "{result}");
        let mended = heap(&mut server, &format!("{runtime} {source} {way} mended"));
        assert!(mended["retained"].is_null() && !text(&mended["summary"]).contains("kept by"), "{mended}");
    }
    let saved = "grep -rlE 'secret ?[0-9]' tool-outputs; find tool-outputs -name '*graph-*'; true";
    assert_eq!(project.shell(saved), "");
}

#[test]
fn pythons_cache_listeners_and_closure_are_named_and_no_key_is() {
    require!("/usr/bin/python3");
    let ways = [
        ("cache", "Report.count", "Report"),
        ("listeners", "bus.listeners", "Report"),
        ("closure", "note.seen", "Report"),
    ];
    assert_keepers("/usr/bin/python3", "keepers.py", ways);
}

#[test]
fn nodes_cache_listeners_and_closure_are_named_and_no_key_is() {
    require!("node");
    let ways = [
        ("cache", "cache", "Report"),
        ("listeners", "bus._events.tick", "function"),
        ("closure", "latest", "function describe"),
    ];
    assert_keepers("node", "keepers.js", ways);
}

#[test]
fn a_servers_keeper_is_found_under_a_load() {
    require!("/usr/bin/python3", "node", "ab");
    let project = Project::new();
    let in_python = "import sys\nfrom http.server import *\nseen = []\nclass Page(BaseHTTPRequestHandler):\n    def do_GET(self):\n        \
        seen.append(bytes(30_000))\n        self.send_error(404)\nHTTPServer(('127.0.0.1', int(sys.argv[1])), Page).serve_forever()\n";
    let in_node = "\n\nconst seen = [];\nrequire('http').createServer((_, reply) => {\n  seen.push(Array(4000).fill(0.5));\n  \
        setTimeout(() => reply.end(), 2);\n}).listen(process.argv[2], '127.0.0.1');\n";
    let mut server = project.server();
    for (runtime, source, code) in [("/usr/bin/python3", "shop.py", in_python), ("node", "shop.js", in_node)] {
        project.write(source, code);
        let port = free_port();
        let call = json!({
            "command": [runtime, source, port.to_string()], "ready_port": port, "estimate": {"peak_bytes": 15e6},
            "load": ["ab", "-n", "500", format!("http://127.0.0.1:{port}/")], "wait_s": 300,
        });
        let first = &server.call("massif", call)["retained"][0];
        assert_eq!(json!([first["file"], first["line"]]), json!([source, 3]));
    }
}

#[test]
fn two_snapshots_are_read_and_set_side_by_side() {
    require!("node");
    let project = Project::new();
    project.copy("keepers.js");
    project.shell(
        "SNAPSHOT=small.heapsnapshot node keepers.js cache mended && SNAPSHOT=large.heapsnapshot node keepers.js cache",
    );
    let mut server = project.server();
    let [small, large] =
        ["small", "large"].map(|name| server.call("massif", json!({"file": format!("{name}.heapsnapshot")})));
    let first = &large["retained"][0];
    assert_eq!(json!([first["count"], first["type"], first["path"]]), json!([800, "Report", ["cache: Object"]]));
    assert_near(&first["bytes"], 800.0 * 16e3, 2e5);
    assert!(!large.to_string().contains("secret"));
    project.shell("grep -q secret large.heapsnapshot && ! grep -rq secret tool-outputs/runs");
    let diff = server.call("inspect", json!({"run": large["run"], "view": "diff", "against": small["run"]}));
    assert_eq!(diff["changes"][0]["function"], "cache");
    project.shell("head -c 100000 large.heapsnapshot >cut.heapsnapshot; sed '1s/\"node_count\":/&9999/' large.heapsnapshot >huge.heapsnapshot");
    assert_mentions(&server.error("massif", json!({"file": "cut.heapsnapshot"})), &["cut short"]);
    assert_mentions(&server.error("massif", json!({"file": "huge.heapsnapshot"})), &["50 million"]);
}

#[test]
fn what_a_package_exports_is_placed_in_that_package() {
    require!("node");
    let project = Project::new();
    let package = "function make(id) { make.instances.push(new Array(500).fill(id)); }\nmake.instances = [];\nmodule.exports = make;\n";
    project.write("node_modules/logger/index.js", package);
    let app = "let id = 0;\nconst timer = setInterval(() => {\n  for (let i = 0; i < 40; i++) require('logger')(id++);\n  \
               if (id >= 4000) clearInterval(timer);\n}, 8);\n";
    project.write("app.js", app);
    let kept = heap(&mut project.server(), "node app.js")["retained"][0].take();
    assert_eq!(kept["path"], json!(["exports: function make", "instances: Array"]));
    assert_eq!(kept["file"], "node_modules/logger/index.js");
}
