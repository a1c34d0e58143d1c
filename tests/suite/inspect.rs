use serde_json::{Value, json};

use crate::support::*;

fn viewer(project: &Project, run: Value) -> impl FnMut(Value) -> Value + use<> {
    let mut server = project.server();
    move |mut arguments| {
        arguments["run"] = run.clone();
        server.call("inspect", arguments)
    }
}

#[test]
fn each_view_shows_the_planted_structure_even_once_the_binary_is_gone() {
    require!("perf");
    let project = Project::recorded("views").and("split.c");
    let mut server = project.server();
    let sampled = server.sample_with("./split 600", 0.6, json!({"top": 1}));
    project.shell("rm -f split split.c");
    let mut view = viewer(&project, sampled["run"].clone());

    assert_eq!(column(&view(json!({"view": "callers", "function": "six"}))["callers"], "function"), ["ninety"]);
    let callees = view(json!({"view": "callees", "function": "ninety"}));
    assert_eq!(column(&callees["callees"], "function")[..2], ["sixty", "thirty"]);
    let tree = view(json!({"view": "tree", "function": "main"}));
    assert_eq!(column(&tree["tree"], "function")[..3], ["main", "ninety", "sixty"]);
    assert_near(&tree["tree"][1]["total_percent"], 90.0, 8.0);
    assert_mentions(text(&view(json!({"view": "source", "function": "thirty"}))["lines"][0]["text"]), &["void thirty"]);
    let assembly = view(json!({"view": "assembly"}));
    assert!(
        assembly["function"] == "sixty"
            && rows(&assembly["instructions"]).iter().filter_map(|row| row["percent"].as_f64()).sum::<f64>() > 90.0
    );
    assert_near(&view(json!({"focus": "ninety", "ignore": "sixty"}))["hotspots"][0]["self_percent"], 100.0, 10.0);
    assert_eq!(
        server.follow(row(&sampled["omitted"], "field", "hotspots"), json!({}))["hotspots"][0]["function"],
        "thirty"
    );

    let mut error = |function: &str| {
        server.error("inspect", json!({"run": sampled["run"], "view": "callers", "function": function}))
    };
    assert_mentions(&error("ty"), &["could be", "sixty", "thirty"]);
    assert_mentions(&error("sixtty"), &["nearest", "sixty"]);
}

#[test]
fn threads_processes_and_time_windows_are_picked() {
    require!("perf");
    let project = Project::recorded("threads-and-windows").and("shapes.c");
    let mut view = viewer(&project, project.server().sample("./shapes family", 0.4, &[])["run"].clone());
    let threads = view(json!({"view": "threads"}))["threads"].clone();
    let by_thread = view(json!({"thread": row(&threads, "function", "in_thread")["tid"].to_string()}));
    let by_process = view(json!({"pid": row(&threads, "function", "in_child")["pid"]}));
    for (result, function) in [(by_thread, "in_thread"), (by_process, "in_child")] {
        assert!(result["hotspots"][0]["function"] == function && number(&result["hotspots"][0]["self_percent"]) > 85.0);
    }

    let mut view = viewer(
        &project,
        project.server().sample_with("./shapes server", 1.5, json!({"duration_s": 1.5}))["run"].clone(),
    );
    let timeline = view(json!({"view": "timeline"}))["timeline"].clone();
    assert_eq!((text(&timeline[0]["function"]), text(&timeline[19]["function"])), ("warm_up", "serve"));
    assert_eq!(view(json!({"to_s": 0.09}))["hotspots"][0]["function"], "warm_up");
}

#[test]
fn a_diff_is_in_absolute_cost_with_what_vanished_and_appeared() {
    require!("perf");
    let project = Project::recorded("diff").and("split.c");
    // Without kernel samples, of which a few come and go.
    let mut server = project.unprivileged_server();
    let before = server.sample("./split 600", 0.6, &[]);
    project.set_up("sed -i 's/^    sixty(ms);//; s/\\bten(/other(/' split.c");
    project.build("split.c", "-O2 -g");
    let after = server.sample("./split 600", 0.3, &[]);
    let diff = server.call("inspect", json!({"run": after["run"], "view": "diff", "against": before["run"]}));
    assert_eq!((&diff["vanished"], &diff["appeared"]), (&json!(["sixty", "ten"]), &json!(["other"])));
    assert_near(&diff["changes"][0]["change"], -3.6e8, 0.9e8);
    // Its share grew from 30% to 75%, and its cost did not.
    assert!(
        rows(&diff["changes"])
            .iter()
            .filter(|row| row["function"] == "thirty")
            .all(|row| number(&row["change"]).abs() < 0.6e8)
    );
    assert_mentions(&project.read(text(&diff["saved"]["flamegraph"])), &["thirty ("]);

    project.write("held.folded", "main;parse 600\n");
    let stopped =
        server.call("perf_analyzer", json!({"file": "held.folded", "estimate": {"hot_functions": ["absent"]}}));
    assert_mentions(
        &server.error("inspect", json!({"run": after["run"], "against": stopped["run"]})),
        &["`against`", "withheld"],
    );
}

#[test]
fn callers_show_the_way_to_a_walk_inside_a_walk() {
    let project = Project::new();
    project.write("walk.folded", "main;validate;visit;enter;collect;visit;leaf 80\nmain;validate;visit;leaf 20\n");
    let mut view =
        viewer(&project, project.server().call("perf_analyzer", json!({"file": "walk.folded"}))["run"].clone());
    let result = view(json!({"view": "callers", "function": "visit"}));
    let (outer, inner) = (&result["callers"][0], &result["callers"][1]);
    assert!(outer["function"] == "validate" && outer["percent"] == 100.0 && outer["way"].is_null());
    assert!(inner["percent"] == 80.0 && inner["way"] == "visit > enter > collect > visit");
    assert_mentions(text(&result["summary"]), &["2 callers", "inside itself, called by `collect`"]);
    assert_mentions(
        text(&view(json!({"view": "callers", "function": "leaf"}))["summary"]),
        &["has one caller, `visit`"],
    );
}
