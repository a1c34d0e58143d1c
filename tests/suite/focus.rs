//! The user's own question: a part of the run, an installed package, the phases of a test suite.

use serde_json::{Value, json};

use crate::support::*;

fn phases(recording: &'static str) -> Project {
    let project = Project::recorded(recording);
    project.copy("phases.py");
    project.write("slow_module.py", "TOTAL = 0\nfor number in range(1_500_000):\n    TOTAL += number\n");
    project
}

fn import(project: &Project, stacks: &[String]) -> Value {
    project.write("stacks.folded", stacks.join("\n") + "\n");
    project.server().call("perf_analyzer", json!({"file": "stacks.folded"}))
}

#[test]
fn a_focus_leaves_out_set_up_and_imports_everywhere() {
    require!("/usr/bin/python3");
    let project = phases("focus");
    let mut server = project.server();
    let arguments = json!({"focus": "query", "values": [1000, 3000], "frequency": 1500, "top": 1});
    let result = server.sample_with("/usr/bin/python3 phases.py {}", 1.5, arguments);
    project.assert_at(&result["targets"][0], "phases.py", "pairs");
    assert!(number(&result["targets"][0]["percent"]) > 95.0 && number(&result["focus"]["percent"]) < 50.0);
    assert!(number(&result["focus"]["imports_percent"]) > 2.0);
    assert_mentions(text(&result["summary"]), &["under `query`", "% of the run", "in imports", "`count_pairs` has"]);
    assert_eq!(column(&result["growth"], "function"), ["count_pairs"]);
    assert!(number(&result["growth"][0]["percent"]) > 95.0);

    let paged = server.follow(row(&result["omitted"], "field", "lines"), json!({}));
    assert_eq!(paged["total"], result["total"]);
    assert!(rows(&result["next"]).iter().all(|call| call["arguments"]["focus"] == "query"));
    let page = server.call("export", json!({"run": result["run"], "format": "html"}));
    for path in [&result["saved"]["flamegraph"], &result["saved"]["report"], &page["path"]] {
        let content = project.read(text(path));
        assert!(
            content.contains("count_pairs") && !content.contains("[import]") && !content.contains("8000"),
            "{path}"
        );
    }
    assert_eq!(server.call("inspect", json!({"run": result["run"]}))["hotspots"][0]["function"], "set_up");
}

#[test]
fn a_focus_without_enough_samples_gives_the_whole_run_and_says_so() {
    require!("/usr/bin/python3");
    let project = phases("focus-missed");
    for (name, why) in [("qeury", "The nearest are: query"), ("glance", "of the 50 samples")] {
        let result =
            project.server().sample_with("/usr/bin/python3 phases.py 1000", 0.6, json!({"focus": name, "top": 1}));
        assert_mentions(text(&result["summary"]), &["`focus` is not applied", why, "`set_up` has"]);
        assert!(
            result["focus"].is_null() && row(&result["omitted"], "field", "hotspots")["arguments"]["focus"].is_null()
        );
    }
}

#[test]
fn on_the_wall_clock_a_focus_finds_its_thread_and_has_only_its_waits() {
    require!("/usr/bin/python3");
    let project = phases("focus-on-a-thread");
    let result =
        project.server().sample_with("/usr/bin/python3 phases.py 1500", 1.0, json!({"focus": "nap", "clock": "wall"}));
    project.assert_at(&result["lines"][0], "phases.py", "nap");
    assert_eq!(kinds(&result)[0], "sleeping");
    assert!(number(&result["states"]["blocked_percent"]) > 90.0 && number(&result["states"]["running_percent"]) < 10.0);
    assert!(!text(&result["counted"]).contains("waiting for work"));
}

const LAYOUT: &str = "\
def render(rows):
    return layout(rows)

def layout(rows):
    widths = []
    for row in rows:
        widths.append(width(row))
    return widths

def width(cell):
    return cell.find(\"size\")
";

#[test]
fn the_place_in_an_installed_package_is_named_and_its_source_outlives_it() {
    let (project, file) = (Project::new(), "env/site-packages/tables/layout.py");
    project.write("app.py", "def report(rows):\n    tables.render(rows)\n    total = sum(rows)\n");
    project.write(file, LAYOUT);
    project.write("env/site-packages/tables/cold.py", "def version():\n    return 1\n");
    let layout = format!("report (app.py:2);render ({file}:2);layout ({file}:7)");
    let stacks = |own: u32| {
        let cold = "report (app.py:2);version (env/site-packages/tables/cold.py:2) 1".into();
        [
            format!("{layout} 1"),
            format!("{layout};width ({file}:11);find 898"),
            cold,
            format!("report (app.py:3) {own}"),
        ]
    };
    assert!(import(&project, &stacks(1000))["dependency"].is_null());

    let result = import(&project, &stacks(100));
    let expected = json!({"package": "tables", "function": "layout", "file": file, "line": 7, "percent": 89.9});
    assert_eq!(result["dependency"], expected);
    assert_mentions(text(&result["summary"]), &["`report` has", "package `tables`", "`layout`"]);
    assert_eq!(column(&result["lines"], "file"), ["app.py", "app.py"]);
    assert_eq!(column(&project.read_json(&result["saved"]["record"])["package_sources"], "path"), [file]);

    project.shell("rm -r env");
    let source = project
        .server()
        .follow(row(&result["next"], "tool", "inspect"), json!({"view": "source", "function": "layout"}));
    assert_eq!((&source["lines"][0]["line"], &source["lines"][0]["via"]), (&json!(7), &json!("width")));
    let listing: Vec<&str> = text(&source["source"]).lines().map(|line| &line[5..]).collect();
    assert_eq!(listing, Vec::from_iter(LAYOUT.lines().skip(3).take(5)));
}

#[test]
fn a_package_that_calls_the_user_or_is_only_imported_is_not_blamed() {
    let project = Project::new();
    project.write("app.py", "import web\ndef handle():\n    return 1 + 1\n");
    let import_it = "<module> (app.py:1);_find_and_load (<frozen importlib._bootstrap>:1)";
    for stack in [
        "serve (/v/site-packages/web/a.py:5);handle (app.py:3)".into(),
        format!("{import_it};f (/v/site-packages/web/a.py:9)"),
    ] {
        assert!(import(&project, &[format!("{stack} 500")])["dependency"].is_null(), "{stack}");
    }
    let tool = import(
        &project,
        &["main (/v/node_modules/@a/lint/cli.js:3);check (/v/node_modules/@a/lint/rule.js:8) 500".into()],
    );
    assert_mentions(
        text(&tool["summary"]),
        &["Most of the profile is in the installed package `@a/lint`, where `check`"],
    );
}

#[test]
fn pytest_leads_with_its_phases_unless_a_target_outweighs_them() {
    let project = Project::new();
    project.write("test_a.py", "def test_sum():\n    assert sum(range(9))\n");
    let frame = |function: &str, file: &str| format!("{function} (/v/site-packages/_pytest/{file}.py:9)");
    let (main, call) = (frame("main", "config/__init__"), frame("pytest_runtest_call", "runner"));
    let stacks = |test: u32| {
        [
            format!("{main};{} 500", frame("pytest_collection", "main")),
            format!("{main};{} 150", frame("pytest_runtest_setup", "runner")),
            format!("{main};{call};{} 50", frame("FixtureDef.execute", "fixtures")),
            format!("{main};{call};test_sum (test_a.py:2) {test}"),
            format!("{main};{} 260", frame("pytest_runtest_call", "capture")),
        ]
    };
    let result = import(&project, &stacks(40));
    let expected =
        json!({"collection_percent": 50.0, "fixtures_percent": 20.0, "tests_percent": 4.0, "other_percent": 26.0});
    assert_eq!((&result["pytest"], &result["dependency"]), (&expected, &Value::Null));
    assert!(text(&result["summary"]).starts_with("Under pytest, 50% is collection, 20% fixtures, 4% the tests"));
    let slow_test = import(&project, &stacks(4040));
    assert!(text(&slow_test["summary"]).starts_with("`test_sum` has"));
    assert_mentions(text(&slow_test["summary"]), &["10% is collection"]);
}

#[test]
fn an_extension_module_is_named_only_where_no_package_calls_it() {
    let project = Project::new();
    project.write("app.py", "def fill():\n    pass\n");
    let native = ["find", "walk", "compare"].map(|name| format!("/v/site-packages/xml/tree.so`{name}"));
    for (between, package, function) in
        [("", "xml", "walk"), ("cells (/v/site-packages/doc/table.py:4);", "doc", "cells")]
    {
        let stack =
            |depth: usize, weight: u32| format!("fill (app.py:2);{between}{} {weight}", native[..depth].join(";"));
        let found = import(&project, &[stack(1, 10), stack(2, 50), stack(3, 40)])["dependency"].clone();
        assert!(found["package"] == package && found["function"] == function, "{found}");
    }
}
