//! `count_calls` in Python and Node: exact calls, what repeats, and the caller that is to blame.

use serde_json::{Value, json};

use crate::support::*;

const PYTHON: &str = "/usr/bin/python3";

fn count(server: &mut Server, command: &str) -> Value {
    let result = server.sample_with(command, 1.0, json!({"count_calls": true}));
    server.released(result)
}

fn with_programs(project: Project) -> Project {
    ["repeats.py", "repeats.js", "grids.py"].iter().for_each(|it| project.copy(it));
    project
}

fn file_for(runtime: &str) -> &'static str {
    if runtime.ends_with("node") { "repeats.js" } else { "repeats.py" }
}

#[track_caller]
fn assert_repeats(project: &Project, server: &mut Server, runtime: &str) -> Value {
    let (file, calls) = (file_for(runtime), if runtime.ends_with("node") { 400 } else { 1500 });
    let result = count(server, &format!("{runtime} {file} pure {calls}"));
    let repeat = row(&result["repeats"], "function", "resolve");
    project.assert_at(repeat, file, "asks again");
    assert_eq!([&repeat["calls"], &repeat["distinct"], &result["targets"][0]["calls"]], [calls, 5, calls], "{runtime}");
    let advice = &result["recommendations"][0];
    project.assert_at(advice, file, "resolves");
    assert_eq!([&advice["kind"], &advice["confidence"]], ["repeated_work", "confirmed"]);
    assert!((1.0..=number(&advice["max_speedup"])).contains(&number(&advice["expected_speedup"])));
    assert_accurate(&advice["expected_speedup"], 2.6, 0.8);
    result
}

#[test]
fn a_function_that_is_asked_the_same_thing_is_confirmed_and_no_argument_is_saved() {
    require!(PYTHON, "node");
    let project = with_programs(Project::new());
    for runtime in [PYTHON, "node"] {
        let result = assert_repeats(&project, &mut project.unprivileged_server(), runtime);
        assert_eq!(column(&result["hot_path"], "function"), ["<module>", "pure", "resolve"]);
        assert_eq!(result["hot_path"][1]["calls"], 1);
    }
    assert_eq!(project.shell("grep -rl swordfish-777777 tool-outputs || true"), "");
}

#[test]
fn repeats_are_seen_in_the_oldest_and_the_newest_runtimes() {
    let runtimes = ["python3.9/bin/python", "python3.13/bin/python", "newest/bin/node"].map(cached);
    require!(&runtimes[0], &runtimes[1], &runtimes[2]);
    let project = with_programs(Project::new());
    let mut server = project.server();
    runtimes.iter().for_each(|runtime| drop(assert_repeats(&project, &mut server, runtime)));
}

#[test]
fn node_is_counted_though_bursts_of_watching_fall_due_while_it_runs_and_as_it_leaves() {
    require!("node");
    let project = with_programs(Project::new());
    let lingering = "const reallyExit = process.reallyExit;\n\
        process.reallyExit = (code) => { for (const end = Date.now() + 1500; Date.now() < end; ); reallyExit(code); };\n\
        require('./repeats.js');\nprocess.exit(0);\n";
    project.write("lingering.js", lingering);
    let result = count(&mut project.server(), "node lingering.js pure 1000");
    assert!(!warns(&result, "not_counted"), "{result:#}");
    assert_eq!(row(&result["repeats"], "function", "resolve")["calls"], 1000);
}

#[test]
fn state_effects_changing_results_and_a_cache_of_its_own_each_rule_a_function_out() {
    require!(PYTHON, "node");
    let project = with_programs(Project::new());
    let mut server = project.server();
    for (runtime, calls) in [(PYTHON, 1200), ("node", 400)] {
        let result = count(&mut server, &format!("{runtime} {} impure {calls}", file_for(runtime)));
        // Each is costly enough to be watched, so its absence is a verdict.
        let called = server.call("inspect", json!({"run": result["run"], "view": "callees", "function": "impure"}));
        assert_eq!(rows(&called["callees"]).iter().filter(|it| number(&it["percent"]) >= 4.0).count(), 8, "{called:#}");
        assert!(rows(&result["targets"]).iter().any(|it| it["calls"] == calls));
        assert_eq!(result["repeats"], json!([]));
        assert!(!kinds(&result).contains(&"repeated_work") && !warns(&result, "not_counted"));
    }
}

#[test]
fn a_function_whose_repeats_are_cheap_is_not_listed() {
    require!(PYTHON, "node");
    let project = Project::new();
    let mut server = project.server();
    let cases: [(_, _, _, &[&str]); 2] = [
        (PYTHON, "caches.py", 2, &["fibonacci"]),
        ("node", "caches.js", 6, &["preparesOnceAndComputes", "computesInABuiltIn"]),
    ];
    for (runtime, file, cheap, costly) in cases {
        project.copy(file);
        let cached = count(&mut server, &format!("{runtime} {file} cached"));
        // Each is costly enough to be watched, so its absence is a verdict.
        let called = server.call("inspect", json!({"run": cached["run"], "view": "callees", "function": "cached"}));
        assert_eq!(rows(&called["callees"]).iter().filter(|it| number(&it["percent"]) >= 4.0).count(), cheap);
        assert!(rows(&cached["targets"]).iter().any(|it| it["calls"] == 400));
        assert_eq!(cached["repeats"], json!([]));
        let uncached = count(&mut server, &format!("{runtime} {file} uncached"));
        assert!(costly.iter().all(|it| column(&uncached["repeats"], "function").contains(it)), "{uncached:#}");
    }
}

#[test]
fn a_librarys_repeats_are_put_at_the_users_call() {
    require!(PYTHON, "node");
    let project = with_programs(Project::new());
    for (runtime, function, calls) in [(PYTHON, "literal_eval", 4000), ("node", "Intl.DateTimeFormat", 4000)] {
        let file = file_for(runtime);
        let result = count(&mut project.server(), &format!("{runtime} {file} library {calls}"));
        let repeat = row(&result["repeats"], "function", function);
        assert_eq!([&repeat["calls"], &repeat["distinct"]], [calls, 3]);
        project.assert_at(&result["recommendations"][0], file, "parses again");
    }
}

#[test]
fn arguments_that_are_built_anew_put_the_blame_on_their_builder() {
    require!(PYTHON, "node");
    let project = with_programs(Project::new());
    for (runtime, calls) in [(PYTHON, 1500), ("node", 600)] {
        let file = file_for(runtime);
        let result = count(&mut project.server(), &format!("{runtime} {file} rebuilt {calls}"));
        assert_eq!(column(&result["repeats"], "function"), ["describe"]);
        project.assert_at(&result["targets"][0], file, "builds again");
        assert_mentions(text(&result["recommendations"][0]["advice"]), &["new objects", "in the caller"]);
    }
}

#[test]
fn a_run_that_does_something_else_the_second_time_keeps_its_samples_and_has_no_counts() {
    require!(PYTHON);
    let project = with_programs(Project::new());
    project.write_script("twice", &format!("{PYTHON} repeats.py pure 1500; echo x >> runs; cat runs"));
    let result = count(&mut project.server(), "./twice");
    assert_mentions(warning(&result, "not_counted"), &["printed something else", "counts-1/stdout.txt"]);
    assert!(result["targets"][0]["function"] == "resolve" && result["targets"][0]["calls"].is_null());
}

#[test]
fn what_cannot_be_run_again_or_counted_is_refused_before_anything_runs() {
    require!("java");
    let project = Project::new();
    let (mut server, estimate) = (project.server(), json!({"seconds": 1, "hot_functions": []}));
    for (added, why) in [
        (json!({"command": ["java", "App"]}), "the JVM's calls cannot be counted"),
        (json!({"command": ["touch", "ran"], "duration_s": 1}), "does the same work again"),
    ] {
        let arguments = merged(json!({"estimate": estimate, "count_calls": true}), added);
        assert_mentions(&server.error("cpu_sampler", arguments), &["`count_calls`", why]);
    }
    assert!(!project.path("ran").exists() && !project.path("tool-outputs/runs").exists());
}

#[test]
fn execution_counts_gives_a_sampled_run_its_calls_and_repeats() {
    require!(PYTHON, "node");
    let project = with_programs(Project::new());
    let mut server = project.server();
    for (runtime, calls) in [(PYTHON, 1500), ("node", 400)] {
        let command = format!("{runtime} {} pure {calls}", file_for(runtime));
        let sampled = server.sample(&command, 1.0, &[]);
        let sampled = server.released(sampled);
        assert!(!kinds(&sampled).contains(&"repeated_work"));
        assert!(rows(&sampled["next"]).iter().any(|it| it["arguments"]["count_calls"] == true));
        let estimate = json!({"calls": [{"function": "resolve", "count": calls}]});
        let command: Vec<&str> = command.split(' ').collect();
        let arguments = json!({"command": command, "estimate": estimate, "sampled_run": sampled["run"]});
        let result = server.call("execution_counts", arguments);
        assert_eq!([&result["targets"][0]["calls"], &result["repeats"][0]["distinct"]], [calls, 5], "{result:#}");
    }
}

#[test]
fn calls_that_grow_too_fast_confirm_growth_where_they_multiply() {
    require!(PYTHON);
    let project = with_programs(Project::recorded("growing-calls"));
    let mut server = project.server();
    let mut grow = |job: &str, values: [u32; 2]| {
        server.sample_with(
            &format!("{PYTHON} grids.py {job} {{}}"),
            0.5,
            json!({"count_calls": true, "values": values}),
        )
    };
    let result = grow("table", [400, 800]);
    assert_eq!(column(&result["targets"], "function"), ["Table.layout", "Table.row", "Table.row_cells"]);
    let calls = Vec::from_iter(rows(&result["hot_path"]).iter().map(|it| it["calls"].as_u64().unwrap()));
    assert_eq!(calls[..6], [1, 1, 800, 800, 800, 2_560_000]);
    let advice = &result["recommendations"][0];
    assert_eq!([&advice["kind"], &advice["confidence"]], ["superlinear", "confirmed"]);
    assert_mentions(text(&advice["evidence"]), &["`Cell.span` grew as n^2, from 640,000 at 400 to 2,560,000 at 800"]);

    let result = grow("history", [400, 800]);
    project.assert_at(&result["targets"][0], "grids.py", "copies all");
    assert_mentions(text(&result["recommendations"][0]["evidence"]), &["deepcopy", "grew as n^2", "Those of `edit`"]);

    let result = grow("filtered", [1000, 2000]);
    assert_eq!(column(&result["hot_path"], "function")[1..], ["filtered", "position", "filtered.<lambda>"]);
    assert_eq!([&result["targets"][0]["function"], &result["growth"][0]["function"]], ["position"; 2]);

    let result = grow("even", [6000, 12_000]);
    assert_eq!(result["growth"], json!([]));
    assert!(!kinds(&result).contains(&"superlinear") && result["targets"][0]["calls"] == 12_000);
}

#[test]
fn the_hot_path_goes_on_to_a_walk_inside_a_walk() {
    require!(PYTHON);
    let project = with_programs(Project::recorded("walk-in-a-walk"));
    let result =
        project.server().sample_with(&format!("{PYTHON} grids.py walks 11"), 0.5, json!({"count_calls": true}));
    assert_eq!(column(&result["hot_path"], "function")[1..5], ["walks", "visit", "check", "visit"]);
    project.assert_at(&result["targets"][0], "grids.py", "walks again");
    assert_eq!(result["targets"][0]["calls"], 4095);
}
