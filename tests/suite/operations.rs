//! Queries, requests and child processes, through real libraries and servers on loopback.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::support::*;

const SERVICES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/services");

/// They end with it.
struct Servers(Child);

impl Servers {
    /// PostgreSQL alone has the shop's tables. With three ports, Redis and MariaDB start too.
    fn of_data(ports: &[u16]) -> Self {
        let mut command = Command::new(format!("{SERVICES}/start-databases"));
        command.args(ports.iter().map(u16::to_string)).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut databases = Self(command.spawn().unwrap());
        assert_eq!(BufReader::new(databases.0.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "ready");
        databases
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        // That closes its stdin.
        let _ = self.0.wait();
    }
}

fn with_services() -> Project {
    let project = Project::new();
    project.shell(&format!("cp '{SERVICES}'/*.py '{SERVICES}'/*.js ."));
    project
}

fn environment(port: u16) -> Value {
    json!({"PGPORT": port.to_string(), "NODE_PATH": cached("node-services/node_modules")})
}

#[test]
fn each_library_has_its_operations_at_the_users_line_and_no_value_is_saved() {
    let python = cached("venv-services/bin/python");
    require!(&python, "node", "psql", "redis-server", "/usr/sbin/mariadbd");
    let (project, [postgresql, redis, mysql, web]) = (with_services(), [(); 4].map(|()| free_port()));
    let _databases = Servers::of_data(&[postgresql, redis, mysql]);
    let answer = format!(
        "require('http').createServer((_, it) => it.end('ok')).listen({web}, '127.0.0.1'); process.stdin.on('end', process.exit).resume()"
    );
    let _web = Servers(Command::new("node").args(["-e", &answer]).stdin(Stdio::piped()).spawn().unwrap());
    wait_until(60, "it listens", || std::net::TcpStream::connect(("127.0.0.1", web)).is_ok());
    let (select, cast, get) =
        (("sql", "select ? as a"), ("sql", "select ?::text as a"), ("http", "GET 127.0.0.1/users/?"));
    let in_python = [
        ("sqlite3,psycopg2,psycopg,pymysql,sqlalchemy,async psycopg,async sqlalchemy", select),
        ("asyncpg", cast),
        ("redis,async redis", ("redis", "GET")),
        ("urllib,requests,httpx,aiohttp,async httpx", get),
        ("subprocess", ("process", "true")),
    ];
    let in_node = [
        ("better-sqlite3,pg pool,mysql2,mysql2 pool", select),
        ("pg", cast),
        ("ioredis,redis", ("redis", "GET")),
        ("fetch,http", get),
        ("execFileSync", ("process", "true")),
        ("execFile", ("process", "echo")),
    ];
    let mut server = project.server();
    for (runtime, source, expected, way) in [
        (&*python, "clients.py", &in_python[..], json!({"clock": "wall"})),
        ("node", "clients.js", &in_node[..], json!({"clock": "wall"})),
        ("node", "clients.js", &in_node[..], json!({"count_calls": true})),
    ] {
        let added = merged(json!({"env": environment(postgresql), "wait_s": 300}), way);
        let result = server.sample_with(&format!("{runtime} {source} {web} {redis} {mysql}"), 1.0, added);
        assert!(
            !result["warnings"].to_string().contains("agent failed") && !warns(&result, "not_counted"),
            "{result:#}"
        );
        let rest = server.follow(row(&result["omitted"], "field", "operations"), json!({"top": 40}));
        for (markers, (kind, text)) in expected {
            for marker in markers.split(',') {
                let line = project.line_of(source, marker);
                let all = rows(&result["operations"]).iter().chain(rows(&rest["operations"]));
                let found = all.filter(|it| {
                    it["line"] == line && it["file"] == source && it["kind"] == *kind && it["text"] == *text
                });
                assert_eq!(found.map(|it| number(&it["count"])).collect::<Vec<_>>(), [3.0], "{marker}: {rest:#}");
            }
        }
    }
    assert_eq!(project.shell("grep -rlE 'secret[0-9]' tool-outputs || true"), "");
}

/// The command and the load of a shop that listens on `port`.
fn shop(source: &str, port: u16, requests: &str) -> Value {
    let address = format!("127.0.0.1:{port}");
    let command = match source {
        "shop.py" => json!([cached("venv-services/bin/gunicorn"), "-b", address, "shop"]),
        _ => json!(["node", source, port.to_string()]),
    };
    json!({"command": command, "ready_port": port, "load": ["ab", "-n", requests, format!("http://{address}/orders")]})
}

#[test]
fn one_call_names_an_n_plus_one_and_a_missing_index_and_compare_proves_their_cure() {
    require!(&cached("venv-services/bin/gunicorn"), "node", "psql", "ab");
    let database = free_port();
    let _databases = Servers::of_data(&[database]);
    for source in ["shop.py", "shop.js"] {
        let (project, port) = (with_services(), free_port());
        let mut server = project.server();
        let call = |requests: &str| merged(shop(source, port, requests), json!({"env": environment(database)}));
        let sample = |server: &mut Server, requests: &str, way: Value| {
            let asked = json!({"frequency": 999, "estimate": {"seconds": 0.5, "hot_functions": []}});
            let result = server.call("cpu_sampler", merged(merged(call(requests), asked), way));
            server.released(result)
        };
        let way = if source == "shop.py" { json!({"count_calls": true}) } else { json!({"clock": "wall"}) };
        let slow = sample(&mut server, "12", way);
        let [repeated, scanning] = ["n_plus_one", "slow_query"].map(|kind| row(&slow["recommendations"], "kind", kind));
        project.assert_at(repeated, source, "each");
        assert_mentions(text(&repeated["evidence"]), &["1,200 queries, 100 in each of 12"]);
        project.assert_at(scanning, source, "scanning");
        assert_mentions(text(&scanning["evidence"]), &["EXPLAIN SELECT"]);

        server.keep(call("6")["command"].clone(), merged(call("6"), json!({"runs": 2})));
        project.write(
            source,
            project.read(source).replace("MENDED = False", "MENDED = True").replace("MENDED = false", "MENDED = true"),
        );
        let mended = sample(&mut server, "400", json!({"clock": "wall"}));
        assert!(!kinds(&mended).contains(&"n_plus_one") && !kinds(&mended).contains(&"slow_query"), "{mended:#}");
        assert_eq!(mended["operations"][0]["count"], 400);
        let result = server.compare(json!({"estimate": {"speedup": 4}, "budget_s": 600}));
        assert_eq!(result["verdict"], "faster", "{result:#}");
        assert_mentions(text(&result["summary"]), &["A request made 10", "queries, now 1"]);
    }
}

#[test]
fn a_statement_is_advised_on_if_it_scans_or_if_one_request_repeats_it() {
    let project = Project::recorded("queries");
    project.copy("queries.py");
    project.set_up("/usr/bin/python3 queries.py make");
    let mut server = project.server();
    let mut sample = |job: &str| {
        server.sample_with(
            &format!("/usr/bin/python3 queries.py {job}"),
            0.2,
            json!({"count_calls": true, "frequency": 1999}),
        )
    };
    let scanning = sample("scanning");
    assert_eq!(kinds(&scanning)[0], "slow_query");
    project.assert_at(&scanning["recommendations"][0], "queries.py", "scanning");
    assert_mentions(
        text(&scanning["recommendations"][0]["evidence"]),
        &["EXPLAIN QUERY PLAN select id from orders where reference = ?"],
    );
    let repeated = sample("one_by_one");
    assert_eq!((kinds(&repeated)[0], &repeated["operations"][0]["count"]), ("n_plus_one", &json!(12_000)));
    let from = format!("The loop is at queries.py:{}", project.line_of("queries.py", "looping"));
    assert_mentions(text(&repeated["recommendations"][0]["evidence"]), &[&from]);
    for control in ["at_once", "in_pages", "served"].map(sample) {
        assert!(!kinds(&control).contains(&"n_plus_one") && !kinds(&control).contains(&"slow_query"), "{control:#}");
        assert_eq!(rows(&control["operations"]).len(), 1);
    }
}

#[test]
fn compare_says_how_the_count_of_queries_changed() {
    let project = Project::new();
    let program = |queries: u32| {
        format!(
            "import sqlite3\ndatabase = sqlite3.connect(':memory:')\nfor key in range({queries}):\n    database.execute('select ?', [key])\n{}work()\n",
            versions::python_work(queries / 8)
        )
    };
    project.write("app.py", program(901));
    let mut server = project.server();
    server.keep(json!(["python3", "app.py"]), json!({}));
    project.write("app.py", program(2));
    let result = server.compare(versions::spent_time(json!({"estimate": {"speedup": 4}})));
    assert_eq!(result["operations"], json!([{"kind": "sql", "old_count": 901.0, "new_count": 2.0}]), "{result:#}");
    assert_mentions(text(&result["summary"]), &["901 queries, now 2"]);
}

#[test]
fn the_hooks_leave_a_python_program_as_it_is() {
    let project = Project::new();
    project.copy("unchanged.py");
    for python in ["python3.9", "python3.13"].map(|it| cached(&format!("{it}/bin/python"))) {
        require!(&python);
        let result = project.server().sample_with(&format!("{python} unchanged.py"), 0.5, json!({"clock": "wall"}));
        let printed = project.read(&format!("tool-outputs/runs/{}/stdout.txt", text(&result["run"])));
        assert_eq!(printed, project.shell(&format!("{python} unchanged.py")));
        assert_eq!(rows(&result["operations"]).len(), 3, "{result:#}");
    }
}

#[test]
fn the_time_of_a_native_query_in_node_stays_at_its_line() {
    require!("node", &cached("venv-services/bin/python"));
    let project = Project::new();
    let source = "const database = require('better-sqlite3')(':memory:');
        const count = database.prepare('with recursive t(n) as (select 1 union all select n + 1 from t where n < 100000) select max(n) from t');
        for (const end = Date.now() + 1000; Date.now() < end; )
            count.get(); // asking\n";
    project.write("app.js", source);
    let result = project.server().sample_with("node app.js", 1.0, json!({"clock": "wall", "env": environment(0)}));
    project.assert_at(&result["lines"][0], "app.js", "asking");
}

#[test]
fn operations_are_said_to_be_missing_where_they_were_not_recorded() {
    let project = Project::with("waits.c");
    project.write("nap.py", "import time\ntime.sleep(1.5)\n");
    let mut server = project.server();
    for (command, cause) in [("./waits peer", "only in Python and Node"), ("python3 -E nap.py", "PYTHONPATH")] {
        let result = server.sample_with(command, 1.0, json!({"clock": "wall"}));
        assert!(result["operations"].is_null());
        assert_mentions(text(&result["note"]), &["not recorded", cause]);
        assert_mentions(
            &server.error("inspect", json!({"run": result["run"], "view": "operations"})),
            &["none recorded"],
        );
    }
    assert_eq!(server.sample_with("python3 nap.py", 1.5, json!({"clock": "wall"}))["operations"], json!([]));
}
