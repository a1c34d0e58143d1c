use serde_json::{Value, json};

use crate::support::*;

const KEY: &str = "k3y-0f-the-app";

#[track_caller]
fn assert_kept_out(project: &Project, said: &[String], secret: &str) {
    said.iter().for_each(|said| assert!(!said.contains(secret), "{said}"));
    assert!(project.cli("report").status.success());
    assert_eq!(project.shell(&format!("grep -rl -e '{secret}' tool-outputs || true")), "");
}

#[test]
fn compare_runs_the_real_secret_or_asks_for_it() {
    let project = Project::new();
    let mut server = project.server();
    let flagged = json!(["./login", format!("--password={KEY}")]);
    let [plain, env] = [json!(["./login", KEY]), json!({"API_TOKEN": KEY})];
    for (arguments, need, supplied) in [
        (json!({"command": plain, "env": env}), "env.API_TOKEN", json!({"env": env})),
        (json!({"command": flagged}), "command", json!({"command": flagged})),
        (
            json!({"command": plain, "env": env, "prepare": ["true", "db://app:other-s3cret@host"]}),
            "prepare",
            json!({"env": env, "prepare": ["true", "db://app:other-s3cret@host"]}),
        ),
    ] {
        project.build("login.c", "-O2 -DMS=5");
        let timing = json!({"runs": 3, "estimate": {"seconds": 0.02}});
        let baseline = server.follow(&json!({"tool": "baseline", "arguments": arguments}), timing);
        assert!(!baseline["next"].to_string().contains("***"));
        let next = row(&baseline["next"], "tool", "compare");
        assert!(rows(&next["needs"]).contains(&json!(need)), "{next}");

        project.build("login.c", "-O2 -DMS=20");
        let mut call = json!({"baseline": baseline["run"], "metric": "cpu", "runs": 8, "estimate": {"speedup": 0.3}});
        assert_mentions(&server.error("compare", call.clone()), &["was not saved", "again"]);
        call.as_object_mut().unwrap().extend(supplied.as_object().unwrap().clone());
        let result = server.call("compare", call);
        assert!(result["verdict"] == "slower" && !warns(&result, "different_workload"));
        assert_kept_out(&project, &[baseline.to_string(), result.to_string()], KEY);
    }
}

#[test]
fn no_secret_of_a_call_reaches_a_file_or_a_result() {
    require!("perf");
    let project = Project::new();
    project.write_script("echo.sh", r#"echo "$* $MYSQL_PWD ${1##*=}" | tee /dev/stderr; exit 3"#);
    let mut server = project.server();
    for (words, env) in [
        (json!([format!("--password={KEY}")]), json!({})),
        (json!(["--api-key", KEY]), json!({})),
        (json!([format!("postgres://app:{KEY}@host/db")]), json!({})),
        (json!(["-H", format!("Authorization: Bearer {KEY}")]), json!({})),
        (json!([]), json!({"MYSQL_PWD": KEY})),
    ] {
        let command: Vec<Value> = [json!("./echo.sh")].into_iter().chain(rows(&words).to_vec()).collect();
        let expected = format!("welcome {KEY}");
        let stop = server.sample_with("", 0.01, json!({"command": command, "env": env, "expect_output": expected}));
        assert_mentions(text(&stop["stderr_tail"]), &["***"]);
        let timing = json!({"command": ["true"], "prepare": command, "env": env, "estimate": {"seconds": 0.01}});
        let error = server.error("baseline", timing);
        assert_mentions(&error, &["status 3", "***"]);
        assert_kept_out(&project, &[stop.to_string(), error], KEY);
    }
}

#[test]
fn a_value_of_the_projects_files_reaches_no_result_report_or_summary() {
    require!("git", "/usr/bin/python3");
    let project = Project::new();
    project.write(".gitignore", ".env\nlocal.py\n");
    project.write("app.py", "values = [line.strip().split('=')[1] for line in open('.env')]\n");
    project.commit("Start");
    project.write(".env", format!("PAYMENT_API_KEY={KEY}\nHOOK=h00k-of-the-app\n"));
    project.write("app.py", project.read("app.py") + "SMTP_PASSWORD = 'in-the-s0urce'\nraise ValueError(values)\n");
    let (mut server, command) = (project.server(), json!(["/usr/bin/python3", "app.py"]));
    let compared = server.compare(json!({"revision": "main", "command": command, "name": "it"}));
    assert_mentions(text(&compared["difference"]), &["ValueError: ['***', '***']"]);
    let stopped = server.call("counters", json!({"command": command, "estimate": {"seconds": 0.02}}));
    let error = server.error("baseline", json!({"command": ["true"], "prepare": command, "estimate": {"seconds": 1}}));
    let summary = server.call("export", json!({"run": "it", "format": "markdown"}));
    let said = [compared.to_string(), stopped.to_string(), error, summary.to_string()];
    [KEY, "h00k-of-the-app", "in-the-s0urce"].iter().for_each(|secret| assert_kept_out(&project, &said, secret));

    project.write("times.csv", format!("url,latency_ms\n{}", format!("/hook/{KEY},5\n/b,9\n").repeat(30)));
    let read = server.call("latency", json!({"file": "times.csv", "name": "times"}));
    for shown in [read.to_string(), project.read("tool-outputs/latency-times.txt")] {
        assert!(shown.contains("/hook/***") && !shown.contains(KEY), "{shown}");
    }
}

#[test]
fn a_secret_in_a_file_of_times_is_masked_wherever_it_is_shown() {
    let project = Project::new();
    let urls = [format!("https://app:{KEY}@host/a"), format!("/b?page=2&access_token={KEY}")];
    project.write("times.csv", format!("url,latency_ms\n{}", format!("{},5\n{},90\n", urls[0], urls[1]).repeat(30)));
    let mut server = project.server();
    let result = server.call("latency", json!({"file": "times.csv", "name": "it"}));
    let page = server.call("export", json!({"run": "it", "format": "html"}));
    let labels = server.call("inspect", json!({"run": "it", "view": "threads"}));
    let report = project.read("tool-outputs/latency-it.txt");
    for shown in [result.to_string(), labels.to_string(), report, project.read(text(&page["path"]))] {
        assert!(shown.contains("access_token=***") && !shown.contains(KEY), "{shown}");
    }
}

#[test]
fn a_secret_that_only_its_shape_gives_away_is_masked_in_the_saved_output() {
    let project = Project::new();
    project.write(
        "settings",
        [b"\xff\xfe ready\n", format!("connecting to postgres://app:{KEY}@db\n").as_bytes()].concat(),
    );
    let command = json!(["sh", "-c", "cat settings; cat settings >&2"]);
    let result =
        project.server().call("baseline", json!({"command": command, "runs": 2, "estimate": {"seconds": 0.005}}));
    let saved = format!("tool-outputs/runs/{}", text(&result["run"]));
    assert_eq!(
        project.shell(&format!("grep -ahc '^connecting to postgres://app:[*]*@db$' {saved}/std*.txt")),
        "1\n1\n"
    );
}
