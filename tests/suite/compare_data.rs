//! Each side of `compare` has its own data.

use serde_json::{Value, json};

use crate::support::versions::{SANDBOXES, by_cost, comparison};
use crate::support::*;

/// Its cost is the number of steps that its query takes, which an index lowers.
const QUERY: &str = "import sqlite3, sys
db, steps = sqlite3.connect(sys.argv[1]), []
db.set_progress_handler(lambda: steps.append(1) or 0, 1)
print(db.execute('select count(*) from t where a = 7').fetchone())
print('cost', len(steps), file=sys.stderr)
if sys.argv[2:]:
    db.executescript('update visits set n = n + 1')
";
const FILL: &str = "create table visits as select 0 n; create table t as \
    with recursive c(a) as (select 1 union all select a + 1 from c where a < 99) select a from c";

fn execute(project: &Project, file: &str, statements: &str) {
    project.shell(&format!(
        "/usr/bin/python3 -c \"import sqlite3; sqlite3.connect('{file}').executescript('{statements}')\""
    ));
}

fn by_steps(added: Value) -> Value {
    comparison(merged(json!({"pattern": "cost ([0-9]+)", "runs": 8, "estimate": {"speedup": 5}}), added))
}

#[test]
fn an_index_in_an_ignored_database_is_proven_and_the_database_is_left_alone() {
    require!("git", "/usr/bin/python3");
    let large = "; create table pad as select zeroblob(70000000) b";
    for (denied, writes, more) in [(SANDBOXES[0], &[][..], large), (SANDBOXES[1], &["write"], "")] {
        let project = Project::new();
        project.write("app.py", QUERY);
        project.write(".gitignore", "*.db\ntool-outputs\n");
        project.commit("Start");
        execute(&project, "app.db", &format!("{FILL}{more}"));
        let mut server = project.server_in_sandbox(denied, false);
        server.keep(json!([&["/usr/bin/python3", "-S", "app.py", "app.db"], writes].concat()), json!({}));
        assert!(warns(&server.call("compare", by_steps(json!({"estimate": {"speedup": 1}}))), "same_binary"));
        execute(&project, "app.db", "create index i on t(a)");
        let before = project.state();
        let result = server.call("compare", by_steps(json!({})));
        assert!(result["verdict"] == "faster" && !warns(&result, "same_binary") && project.state() == before);
    }
}

#[test]
fn a_migration_of_a_shared_database_is_a_warning_until_prepare_gives_each_side_its_own() {
    require!("git", "/usr/bin/python3");
    let (project, elsewhere) = (Project::new(), Project::new());
    let folder = elsewhere.path("").display().to_string();
    project.write("app.py", QUERY);
    project.write("migrations/1.sql", FILL);
    project.write("migrate.py", "import glob, sqlite3, sys\nfor it in sorted(glob.glob('migrations/*')):\n    sqlite3.connect(sys.argv[1]).executescript(open(it).read())\n");
    project.write(".gitignore", "*.db\ntool-outputs\n");
    project.commit("Start");
    project.write("app.py", format!("{QUERY}\n"));
    let mut server = project.privileged_server();
    let mut compare = |database: &str, added: Value| {
        let command = json!(["sh", "-c", format!("/usr/bin/python3 -S app.py {database}")]);
        server.call(
            "compare",
            by_steps(merged(json!({"revision": "main", "command": command, "estimate": {"speedup": 3}}), added)),
        )
    };
    let (shared, own) = (format!("{folder}app.db"), format!("{folder}$FERMISCOPE_SIDE.db"));
    [&shared, "app.db"].iter().for_each(|file| execute(&project, file, &format!("{FILL}; create index i on t(a)")));
    assert!(!warns(&compare(&shared, json!({})), "shared_state"));

    project.write("migrations/2.sql", "create index i on t(a)");
    assert_mentions(
        warning(&compare(&shared, json!({})), "shared_state"),
        &[&shared, "migrations/2.sql", "`prepare`", "FERMISCOPE_SIDE"],
    );
    assert_mentions(warning(&compare("app.db", json!({})), "shared_state"), &["the same app.db", "`prepare`"]);
    for database in [&own, "app.db"] {
        let prepare = json!(["sh", "-c", format!("rm -f {database} && /usr/bin/python3 -S migrate.py {database}")]);
        let result = compare(database, json!({"prepare": prepare}));
        assert!(result["verdict"] == "faster" && !warns(&result, "shared_state"));
    }
}

#[test]
fn a_server_that_both_sides_connect_to_is_named() {
    require!("git", "bash");
    let (project, listener) = (Project::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let address = listener.local_addr().unwrap();
    let connecting = format!("bash -c ': </dev/tcp/127.0.0.1/{}'", address.port());
    project.set_scripts(&connecting, &connecting);
    project.write("db/2.sql", "CREATE INDEX i ON t (a);\n");
    let result = project.privileged_server().call("compare", by_cost(json!({})));
    assert_mentions(warning(&result, "shared_state"), &[&address.to_string(), "db/2.sql"]);
}

#[test]
fn a_diff_shows_no_ignored_file_and_a_changed_secret_is_refused() {
    require!("git");
    let project = Project::new();
    project.write(".gitignore", ".env\nlocal.txt\ntool-outputs\n");
    project.write_script("run.sh", "cat .env local.txt | wc -l");
    project.commit("Start");
    [".env", "local.txt"].iter().for_each(|name| project.write(name, "first private words\n"));
    let mut server = project.privileged_server();
    server.keep(json!(["./run.sh"]), json!({}));
    project.write("local.txt", "later private words\n");
    let result = server.compare(json!({"runs": 8}));
    let page = server.call("export", json!({"run": result["run"], "format": "html"}));
    let page = project.read(text(&page["path"]));
    assert!(
        result["edits"] == json!(["local.txt"]) && page.contains("git ignores it") && !page.contains("private words")
    );
    project.write(".env", "other\n");
    assert_mentions(&server.error("compare", comparison(json!({}))), &["cannot be run apart", ".env"]);
}
