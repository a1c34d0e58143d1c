use serde_json::{Value, json};

use crate::support::versions::{printed_cost, spent_time};
use crate::support::*;

fn take_baseline(server: &mut Server, command: Value, mut arguments: Value) {
    (arguments["command"], arguments["name"], arguments["runs"], arguments["estimate"]) =
        (command, json!("it"), json!(3), json!({"seconds": 0.02}));
    assert_eq!(server.call("baseline", arguments)["gate"]["status"], "passed");
}

fn comparing(mut arguments: Value) -> Value {
    (arguments["baseline"], arguments["estimate"], arguments["wait_s"]) =
        (json!("it"), json!({"speedup": 1.5}), json!(600));
    arguments
}

fn by_cost(arguments: Value) -> Value {
    comparing(printed_cost(arguments))
}

fn started(flags: &str) -> (Project, Server) {
    let project = Project::new();
    project.build("answer.c", flags);
    let mut server = project.unprivileged_server();
    take_baseline(&mut server, json!(["./answer"]), json!({}));
    (project, server)
}

#[test]
fn a_rebuild_in_place_is_set_against_the_kept_build() {
    require!("valgrind");
    let (project, mut server) = started("-O2 -g -DMS=20");
    let same = server.call("compare", comparing(spent_time(json!({"threshold_percent": 40}))));
    assert!(same["verdict"] == "no_difference" && warns(&same, "same_binary"));

    project.build("answer.c", "-O1 -g -DMS=5");
    let faster = server.call("compare", comparing(spent_time(json!({"instructions": true}))));
    assert_eq!(json!([faster["verdict"], faster["checked"]]), json!(["faster", ["exit status", "stdout", "files"]]));
    assert!(
        1.0 < number(&faster["speedup_low"])
            && (number(&faster["speedup_high"]) < 8.0 || !checks_accuracy())
            && warns(&faster, "flags_changed")
    );
    assert!(number(&faster["instructions"]["old"]) > 1e5 && faster["memory_change_percent"].is_number());

    project.build("answer.c", "-O2 -g -DMS=45");
    let output = project.cli("compare it --speedup 1 --threshold-percent 10 --metric cpu --runs 8");
    assert!(
        output.status.code() == Some(4)
            && String::from_utf8_lossy(&output.stdout).contains("× slower in CPU time (95% interval")
    );
}

#[test]
fn a_faster_wrong_answer_is_no_gain() {
    let (project, mut server) = started("-DPRINTS_COST -DMS=40");
    project.build("answer.c", "-DPRINTS_COST -DMS=10 -DANSWER=41");
    let mut verdict = |arguments| text(&server.call("compare", by_cost(arguments))["verdict"]).to_owned();
    assert_eq!(verdict(json!({})), "output_differs");
    assert_eq!(verdict(json!({"check_output": false, "files": ["out.txt"]})), "output_differs");
    assert_eq!(verdict(json!({"check": ["grep", "-q", "42", "out.txt"]})), "output_differs");
    assert_eq!(verdict(json!({"check_output": false, "command": ["false"]})), "output_differs");
    assert_eq!(verdict(json!({"check": ["grep", "-q", "41", "out.txt"]})), "output_differs");
    assert_eq!(verdict(json!({"check": ["grep", "-q", "41", "out.txt"], "check_output": false})), "faster");
    let stale = json!({"check": ["grep", "-q", "42", "out.txt"], "command": ["true"], "check_output": false});
    assert_eq!(verdict(stale), "output_differs");

    take_baseline(&mut server, json!(["./answer"]), json!({"env": {"PRINT_TIME": "1"}}));
    let varying = server.call("compare", by_cost(json!({})));
    assert!(warns(&varying, "output_varies"));
    assert_eq!(varying["checked"], json!(["exit status", "the lines of stdout that do not vary", "files"]));
}

#[test]
fn a_gain_on_one_input_and_a_loss_on_another_is_mixed() {
    let (project, mut server) = started("-DPRINTS_COST -DMS=30");
    project.build("answer.c", "-DPRINTS_COST -DMS=10 -DOTHER_MS=70");
    let result = server.call("compare", by_cost(json!({"inputs": [["1"], ["other"]], "runs": 9})));
    assert_eq!((text(&result["verdict"]), column(&result["inputs"], "verdict")), ("mixed", vec!["faster", "slower"]));
}

#[test]
fn a_rebuilt_library_is_kept_too_or_the_comparison_is_refused() {
    let project = Project::new();
    let build_library = |ms: u32| {
        project
            .shell(&format!("cc -DPRINTS_COST -shared -fPIC -DLIBRARY -DIS_LIBRARY -DMS={ms} answer.c -o libwork.so"))
    };
    project.build("answer.c", "-DMS=1");
    for (link, denied, can_replace) in [
        ("-Wl,-rpath,'$ORIGIN'", "namespaces", true),
        ("-Wl,--enable-new-dtags,-rpath,$PWD", "namespaces", true),
        ("-Wl,--disable-new-dtags,-rpath,$PWD", "nothing", true),
        ("-Wl,--disable-new-dtags,-rpath,$PWD", "namespaces", false),
    ] {
        let mut server = project.server_in_sandbox(denied, false);
        build_library(40);
        project.build("answer.c", &format!("-O2 -DLIBRARY -L. -lwork {link}"));
        take_baseline(&mut server, json!(["./answer"]), json!({}));
        build_library(10);
        if can_replace {
            assert_eq!(server.call("compare", by_cost(json!({})))["verdict"], "faster");
        } else {
            assert_mentions(&server.error("compare", by_cost(json!({}))), &["cannot be run apart", "libwork.so"]);
        }
    }
}

#[test]
fn a_program_outside_the_project_is_kept_with_its_library() {
    let (project, elsewhere) = (Project::new(), tempfile::tempdir().unwrap());
    let folder = elsewhere.path().display();
    project.copy("answer.c");
    let build_library = |ms: u32| {
        project.shell(&format!(
            "cc -DPRINTS_COST -shared -fPIC -DLIBRARY -DIS_LIBRARY -DMS={ms} answer.c -o {folder}/libwork.so"
        ))
    };
    let mut server = project.server();
    for tags in ["enable", "disable"] {
        build_library(40);
        project.shell(&format!(
            "cc -DLIBRARY answer.c -L{folder} -lwork -Wl,--{tags}-new-dtags,-rpath,{folder} -o {folder}/answer"
        ));
        take_baseline(&mut server, json!([format!("{folder}/answer")]), json!({}));
        build_library(10);
        match tags {
            "enable" => assert_eq!(server.call("compare", by_cost(json!({})))["verdict"], "faster"),
            _ => assert_mentions(&server.error("compare", by_cost(json!({}))), &["cannot be run apart", "libwork.so"]),
        }
    }
}

#[test]
fn new_is_never_compared_with_new() {
    let (project, mut server) = started("-DPRINTS_COST -DMS=20");
    take_baseline(&mut server, json!(["sh", "-c", "./answer; true"]), json!({}));
    project.build("answer.c", "-DPRINTS_COST -DMS=5");
    assert_eq!(server.call("compare", by_cost(json!({"command": ["./answer"]})))["verdict"], "faster");

    project.write("input.txt", "one");
    project.write_script("run.sh", "sleep 0.01; wc -l <$1");
    take_baseline(&mut server, json!(["./run.sh", "input.txt"]), json!({}));
    project.write("input.txt", "two");
    assert!(warns(&server.call("compare", comparing(json!({"runs": 8}))), "different_workload"));

    project.write("input.txt", "one");
    take_baseline(&mut server, json!(["./answer", "2", "input.txt"]), json!({}));
    project.write("input.txt", "two");
    assert!(warns(&server.call("compare", comparing(json!({"runs": 8}))), "different_workload"));
    let other_flags = json!({"command": ["./answer", "3"], "inputs": [["1"]]});
    assert_mentions(&server.error("compare", comparing(other_flags)), &["`inputs`"]);

    take_baseline(&mut server, json!(["grep", "-rh", "", "--include=in*.txt"]), json!({}));
    project.write("input.txt", "three");
    assert_eq!(server.call("compare", comparing(json!({})))["verdict"], "output_differs");

    let outside = tempfile::NamedTempFile::new().unwrap();
    project.shell(&format!("chmod 644 {}", outside.path().display()));
    take_baseline(
        &mut server,
        json!(["sh", "-c", format!("sleep 0.01; cat <{}", outside.path().display())]),
        json!({}),
    );
    std::fs::write(&outside, "changed").unwrap();
    assert_mentions(&server.error("compare", comparing(json!({"runs": 8}))), &["no longer prints"]);
}

#[test]
fn a_rebuild_midway_changes_neither_side() {
    let (project, mut server) = started("-DPRINTS_COST -DMS=40");
    project.shell("cc -DPRINTS_COST -DMS=150 answer.c -o slow");
    project.build("answer.c", "-DPRINTS_COST -DMS=10");
    let elsewhere = tempfile::tempdir().unwrap();
    let (folder, input) = (elsewhere.path().display(), elsewhere.path().join("input.txt"));
    project.shell(&format!("chmod 777 {folder} && echo one >{folder}/input.txt"));
    // The user, who is behind no guard, acts while a side waits.
    let mut midway = |action: &str, mut call: Value| {
        let wait =
            format!("cd {folder}; echo >>runs; [ $(wc -l <runs) != 8 ] || until [ -e done ]; do sleep 0.01; done");
        project.shell(&format!("rm -f {folder}/runs {folder}/done"));
        (call["prepare"], call["runs"]) = (json!(["sh", "-c", wait]), json!(12));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                wait_until(60, "the eighth run", || {
                    std::fs::read(elsewhere.path().join("runs")).is_ok_and(|it| it.len() == 8)
                });
                project.shell(&format!("{action}; touch {folder}/done"))
            });
            server.request("tools/call", json!({"name": "compare", "arguments": by_cost(call)}))["result"].clone()
        })
    };
    let result = &midway("cp slow answer", json!({}))["structuredContent"];
    assert!(result["verdict"] == "faster" && warns(result, "binary_changed"), "{result}");
    assert_eq!(result["speedup"], 4.0);

    let reading = json!({"command": ["./answer", "1"], "stdin_file": input});
    let refusal = midway(&format!("echo two >{}", input.display()), reading);
    assert_mentions(text(&refusal["content"][0]["text"]), &["input.txt changed during"]);
}

#[test]
fn less_work_is_not_passed_off_as_a_gain() {
    let project = Project::new();
    project.build("answer.c", "-DPRINTS_COST -DMS=10");
    project.shell("cp answer copy; echo same | tee a.txt >b.txt; echo less >c.txt");
    let mut server = project.server();
    take_baseline(&mut server, json!(["./answer", "4", "a.txt"]), json!({}));
    let mut compare = |arguments: Value| server.call("compare", by_cost(arguments));
    let smaller = compare(json!({"command": ["./answer", "1", "a.txt"]}));
    assert!(warns(&smaller, "different_workload"));
    assert_mentions(text(&smaller["summary"]), &["different workloads", "./answer 4 a.txt", "./answer 1 a.txt"]);
    assert_eq!([&smaller["old_command"], &smaller["new_command"]], ["./answer 4 a.txt", "./answer 1 a.txt"]);
    for other in
        [json!({"stdin_file": "c.txt"}), json!({"env": {"ROWS": "1"}}), json!({"command": ["./answer", "4", "c.txt"]})]
    {
        assert!(warns(&compare(other), "different_workload"));
    }
    assert!(!warns(&compare(json!({"command": ["./copy", "4", "b.txt"]})), "different_workload"));
}

#[test]
fn a_flood_is_compared_whole_and_digested_only_while_no_clock_runs() {
    let project = Project::new();
    project.shell("head -c 9000000 /dev/zero | tee old >new; printf x | dd of=new bs=1 seek=6000000 conv=notrunc");
    let mut server = project.server();
    let call = json!({"command": ["cat", "old"], "name": "it", "runs": 3, "estimate": {"seconds": 0.03}});
    let baseline = server.call("baseline", call);
    assert_eq!(text(&baseline["output_sha256"]), &project.shell("sha256sum old")[..64]);
    assert!(project.read_json(&baseline["saved"]["record"])["execution"]["stdout"]["sha256"].is_null());
    assert_eq!(server.call("compare", comparing(json!({"command": ["cat", "new"]})))["verdict"], "output_differs");
}
