use serde_json::json;

use crate::support::*;

#[test]
fn the_record_is_full_and_no_file_holds_a_secret() {
    require!("perf", "git");
    let project = Project::with("shapes.c");
    project.write("input.txt", "abc");
    project.shell("git init -q && git add shapes.c && git -c user.name=t -c user.email=t@example.com commit -qm t");
    let env = json!({"API_TOKEN": "hunter2-hunter2", "MODE": "fast"});
    let result = project.server().sample_with(
        "./shapes environment input.txt",
        0.2,
        json!({"env": env, "keep_stacks": true, "name": "../first", "question": "Why?"}),
    );
    let record = project.read_json(&result["saved"]["record"]);
    assert_eq!(record["format_version"], 1);
    assert_eq!(record["git"], json!({"commit": project.shell("git rev-parse HEAD").trim(), "dirty": false}));
    assert_eq!(
        record["inputs"],
        json!([{"path": "input.txt", "bytes": 3, "sha256": project.shell("sha256sum input.txt")[..64]}])
    );
    assert_eq!(
        (&record["command"]["env"], &record["command"]["secret_env"]),
        (&json!({"MODE": "fast"}), &json!(["API_TOKEN"]))
    );
    assert_mentions(text(&row(&record["binaries"], "path", "shapes")["compilers"][0]), &["-O2"]);
    assert_eq!(record["profiler"]["argv"][1], "record");
    assert_eq!(project.shell("grep -rl hunter2 tool-outputs || true"), "");
    assert_ne!(project.shell("grep -c MODE=fast tool-outputs/runs/*/perf.data"), "0\n");

    let report = project.shell("cat tool-outputs/cpu-sampler-*first*.txt");
    assert_mentions(&report, &["Why?", "in_main", "shapes.c:"]);
    assert!(!report.contains(project.path("").to_str().unwrap()));
    assert_eq!(project.shell("git ls-files --others --exclude-standard tool-outputs").lines().count(), 2);

    // A weak password that is also part of the program's path costs no names.
    project.shell("cp shapes postgres");
    let weak = project.server().sample_with(
        "./postgres inlined",
        0.2,
        json!({"env": {"DB_PASSWORD": "postgres"}, "name": "../first"}),
    );
    assert_eq!(weak["hotspots"][0]["function"], "main");
}

#[test]
fn a_run_reads_right_after_a_rebuild_and_an_edit() {
    require!("perf");
    let project = Project::new();
    for flags in ["-O2 -g", "-O2 -g -Wl,--build-id=none"] {
        project.shell("rm -f split.c");
        project.build("split.c", flags);
        let stopped = project.server().sample("./split 400", 99.0, &[]);
        project.shell("sed -i 's/sixty/renamed/g' split.c");
        project.build("split.c", flags);
        let mut server = project.server();
        let released = server.call("resolve_gate", json!({"run": stopped["run"], "explanation": "Milliseconds."}));
        for result in [released, server.call("perf_analyzer", json!({"file": stopped["saved"]["raw"]}))] {
            assert_eq!(result["hotspots"][0]["function"], "sixty");
            assert_mentions(text(&result["lines"][0]["text"]), &["sixty"]);
        }
    }
}

#[test]
fn two_users_share_a_folder_and_take_turns() {
    require!("perf");
    let project = Project::with("split.c");
    let (mut first, mut second) = (Server::start(project.command()), Server::start(project.unprivileged_command()));
    let command = json!(["sh", "-c", "mkdir busy && ./split 300 && rmdir busy"]);
    let early = first.sample_with("", 99.0, json!({"command": command, "wait_s": 0}));
    let other = second.sample_with("", 0.3, json!({"command": command}));
    assert_eq!(other["gate"]["status"], "passed");
    assert_eq!(reasons(&second.call("runs", json!({"run": early["run"]}))), ["estimate_missed"]);
    let released = second.call("resolve_gate", json!({"run": early["run"], "explanation": "Milliseconds."}));
    assert_eq!(released["hotspots"][0]["function"], "sixty");
}

#[test]
fn a_full_disk_is_a_clear_error() {
    require!("perf", "unshare");
    let project = Project::with("split.c");
    let in_private_mounts = |script: &str| {
        let script = format!("mkdir -p small && mount -t tmpfs -o size=20m tmpfs small && {script}");
        let mut command = std::process::Command::new("unshare");
        command.arg(if is_root() { "-m" } else { "-rm" }).args(["sh", "-c", &script, env!("CARGO_BIN_EXE_fermiscope")]);
        command.current_dir(project.path("")).output().unwrap()
    };
    if !in_private_mounts("true").status.success() {
        return skip("this user cannot make a private mount");
    }
    let output = in_private_mounts(
        r#""$0" --outputs small cpu-sampler --seconds 2 --keep-stacks -- ./split 2000; echo "exit $?"; "$0" --outputs small runs
           "$0" --outputs small prune && "$0" --outputs small cpu-sampler --seconds 0.2 --stack-bytes 1024 -- ./split 200"#,
    );
    assert_mentions(&String::from_utf8_lossy(&output.stderr), &["disk is full", "fermiscope prune"]);
    assert_mentions(&String::from_utf8_lossy(&output.stdout), &["exit 1", "failed", "Deleted 1 run(s)", "`sixty` has"]);
}

#[test]
fn prune_keeps_the_newest_runs_and_what_they_need() {
    require!("perf");
    let project = Project::with("split.c");
    let mut server = project.server();
    let old = server.sample("./split 200", 0.2, &[]);
    project.build("split.c", "-O1 -g");
    let new = server.sample("./split 200", 0.2, &[]);
    let copy_of = |result: &serde_json::Value| {
        let record = project.read_json(&result["saved"]["record"]);
        project.path(&format!("tool-outputs/objects/{}", text(&row(&record["binaries"], "path", "split")["kept"])))
    };
    let (old_copy, new_copy) = (copy_of(&old), copy_of(&new));
    assert!(project.cli("prune --keep 1 --dry-run").status.success() && old_copy.exists());
    assert!(project.cli("prune --keep 1").status.success() && !old_copy.exists() && new_copy.exists());
    assert_eq!(column(&server.call("runs", json!({}))["runs"], "run"), [text(&new["run"])]);
}

#[test]
fn a_damaged_or_newer_run_harms_no_other() {
    let project = Project::new();
    project.write("tool-outputs/runs/torn/run.json", "{\"format_ver");
    project.write("tool-outputs/runs/newer/run.json", "{\"format_version\": 99}");
    let mut server = project.server();
    assert_eq!(server.call("runs", json!({}))["runs"], json!([]));
    assert_mentions(&server.error("runs", json!({"run": "torn"})), &["damaged"]);
    assert_mentions(&server.error("runs", json!({"run": "newer"})), &["Upgrade"]);
}

/// Never regenerate `tests/saved-v1`: it stands for what users already have.
#[test]
fn runs_saved_in_format_1_open_whole() {
    let project = Project::new();
    project.shell(concat!("cp -r '", env!("CARGO_MANIFEST_DIR"), "/tests/saved-v1' tool-outputs"));
    let mut server = project.server();
    let mut reports = String::new();
    for name in ["sampled", "checked", "heap"] {
        let result = server.call("resolve_gate", json!({"run": name, "explanation": "Saved while stopped."}));
        assert_eq!(result["gate"]["status"], "explained");
        assert!(!rows(&server.call("inspect", json!({"run": name, "view": "source"}))["lines"]).is_empty());
        reports += &project.read(text(&result["saved"]["report"]));
    }
    assert_eq!(server.call("runs", json!({"run": "released"}))["hotspots"][0]["function"], "sum_columns");
    insta::assert_snapshot!(reports);
}

#[test]
fn a_later_stop_is_noted_in_the_last_good_report() {
    let project = Project::new();
    let mut server = project.server();
    let mut read = |stacks: &str, hot: &str| {
        project.write("stacks.txt", stacks);
        let arguments = json!({"file": "stacks.txt", "name": "it", "estimate": {"hot_functions": [hot]}});
        (server.call("perf_analyzer", arguments), project.read("tool-outputs/perf-analyzer-it.txt"))
    };
    let (early_stop, _) = read("main;early 500\n", "absent");
    let (_, good) = read("main;parse 300\n", "parse");
    for (stacks, outcome) in [("main;other 400\n", "stopped by the gate (hot_functions_missed)"), ("", "invalid")] {
        let (held, report) = read(stacks, "parse");
        let (note, rest) = report.split_once("\n\n").unwrap();
        assert_mentions(note, &[text(&held["run"]), outcome]);
        assert_eq!(rest, good);
    }
    let (_, newer) = read("main;print 200\n", "print");
    assert!(newer.starts_with("fermiscope") && newer.contains("`print` has"));
    server.call("resolve_gate", json!({"run": early_stop["run"], "explanation": "It parses early now."}));
    assert_eq!(project.read("tool-outputs/perf-analyzer-it.txt"), newer);
}

#[test]
fn prune_frees_objects_beside_a_damaged_run_and_none_under_a_live_one() {
    let project = Project::new();
    let mut server = project.server();
    let mut baseline = |ms: u32| {
        project.build("answer.c", &format!("-O2 -DMS={ms}"));
        let arguments = json!({"command": ["./answer"], "name": "it", "runs": 1, "estimate": {"seconds": 0.01}});
        let record = server.call("baseline", arguments)["saved"]["record"].clone();
        let kept = format!("tool-outputs/objects/{}", text(&project.read_json(&record)["binaries"][0]["kept"]));
        (text(&record).to_owned(), project.path(&kept))
    };
    let [(damaged, needed), (_, spare), (in_use, _), _] = [1, 2, 3, 4].map(&mut baseline);
    project.write(&damaged, project.read(&damaged).trim_end_matches('}'));

    let signs = tempfile::tempdir().unwrap();
    let waiting =
        ["sh", "-c", "cd $0; touch started; until [ -e go ]; do sleep 0.02; done", signs.path().to_str().unwrap()];
    let id = in_use.split('/').nth(2).unwrap();
    let call = json!({"baseline": id, "prepare": waiting, "runs": 8, "estimate": {"speedup": 1}, "wait_s": 0});
    let live = server.call("compare", call);
    wait_until(60, "the comparison starts", || signs.path().join("started").exists());
    assert_mentions(
        &String::from_utf8_lossy(&project.cli("prune --keep 1").stdout),
        &["1 run(s)", "in progress", "damaged"],
    );
    assert!(spare.exists() && project.path(&in_use).exists());
    std::fs::write(signs.path().join("go"), "").unwrap();
    assert_eq!(server.call("runs", json!({"run": live["run"]}))["pairs"], 8);

    assert!(project.cli("prune --keep 1").status.success() && needed.exists() && !spare.exists());
}
