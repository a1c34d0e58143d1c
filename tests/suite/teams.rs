//! What limits the wall time of several threads or processes.

use serde_json::{Value, json};

use crate::support::*;

fn on_the_wall(server: &mut Server, command: &str) -> Value {
    let result = server.sample_with(command, 0.8, json!({"clock": "wall"}));
    server.released(result)
}

#[test]
fn a_pipeline_is_held_up_by_its_slowest_stage_and_a_ticker_holds_up_nothing() {
    let project = Project::recorded("pipeline").and("teams.c");
    let mut server = project.server();
    let result = on_the_wall(&mut server, "./teams pipeline");
    assert_eq!((kinds(&result), text(&result["targets"][0]["function"])), (vec!["bottleneck_stage"], "enrich"));
    project.assert_at(&result["recommendations"][0], "teams.c", "enriching");
    assert_near(&result["recommendations"][0]["expected_speedup"], 5.5, 0.6);
    assert!(!column(&result["targets"], "function").contains(&"write_item"));
    let ticking = on_the_wall(&mut server, "./teams ticker");
    assert_eq!((kinds(&ticking), text(&ticking["targets"][0]["function"])), (vec!["sleeping"], "work"));
    assert!(number(&ticking["recommendations"][0]["max_speedup"]) > 10.0);
}

#[test]
fn an_uneven_split_is_named_on_either_clock_and_an_even_one_is_not() {
    let project = Project::recorded("uneven-split").and("teams.c");
    let mut server = project.server();
    for clock in ["cpu", "wall"] {
        let uneven = server.sample_with("./teams split", 0.6, json!({"clock": clock}));
        assert_near(&row(&uneven["recommendations"], "kind", "imbalance")["max_speedup"], 1.87, 0.1);
        assert!(
            !kinds(&server.sample_with("./teams split mended", 0.4, json!({"clock": clock}))).contains(&"imbalance")
        );
    }
}

#[test]
fn a_lock_names_the_line_that_waits_and_what_its_holder_does() {
    require!("go", "javac");
    let project = Project::with("teams.c");
    ["parked.go", "Monitor.java"].into_iter().for_each(|source| project.copy(source));
    project.shell("go build -ldflags='-s -w' parked.go && javac -J-XX:TieredStopAtLevel=1 -g Monitor.java");
    let mut server = project.server();
    for (source, command) in [("teams.c", "./teams lock"), ("parked.go", "./parked"), ("Monitor.java", "java Monitor")]
    {
        let result = on_the_wall(&mut server, command);
        let advice = row(&result["recommendations"], "kind", "contention");
        project.assert_at(advice, source, "locking");
        project.assert_at(&advice["held_by"], source, "storing");
        assert_eq!(advice["confidence"] == "confirmed", source == "teams.c");
        assert!(!warns(&result, "blind_spot"), "{result:#}");
    }
}

#[test]
fn a_wait_for_the_gil_is_not_blamed_on_a_lock_of_the_users() {
    let project = Project::recorded("gil");
    project.copy("threads.py");
    let result = on_the_wall(&mut project.server(), "/usr/bin/python3 threads.py");
    let advice = row(&result["recommendations"], "kind", "contention");
    assert_mentions(text(&advice["advice"]), &["processes"]);
    assert!(advice["held_by"].is_null() && !kinds(&result).contains(&"imbalance"));
}

#[test]
fn goroutines_that_are_parked_for_good_are_listed_and_drown_nothing() {
    require!("go");
    let project = Project::new();
    project.copy("parked.go");
    for go in ["go".to_owned(), cached("newest/bin/go")] {
        require!(&go);
        project.shell(&format!("{go} build parked.go"));
        let result =
            project.unprivileged_server().sample_with("./parked crowded", 0.8, json!({"clock": "wall", "top": 20}));
        project.assert_at(&result["lines"][0], "parked.go", "locking");
        // The thread that starts them may be seen in the same function.
        let idle = rows(&result["threads"]).iter().max_by_key(|row| row["count"].as_u64()).unwrap();
        assert_eq!(idle["function"], "main.main.func1");
        project.assert_at(idle, "parked.go", "idle");
        assert_eq!((text(&idle["reason"]), &idle["counted"]), ("condition", &json!(false)));
    }
}

#[test]
fn a_pools_work_goes_to_the_call_that_waits_for_it() {
    let project = Project::recorded("pool");
    project.copy("pool.py");
    let mut server = project.server();
    let sent = server.sample("/usr/bin/python3 pool.py sent", 0.8, &[]);
    project.assert_at(&sent["lines"][0], "pool.py", "mapping");
    assert_mentions(text(&sent["recommendations"][0]["evidence"]), &["pickling"]);
    assert!(
        !server.sample("/usr/bin/python3 pool.py inherited", 0.5, &[])["recommendations"]
            .to_string()
            .contains("pickling")
    );
    assert!(kinds(&server.sample("/usr/bin/python3 pool.py uneven", 0.7, &[])).contains(&"imbalance"));
}

#[test]
fn a_forked_worker_is_not_recorded_under_the_line_that_forked_it() {
    let project = Project::new();
    project.copy("pool.py");
    let result = project.server().sample("python3 pool.py late", 0.5, &["score"]);
    let path: Vec<&Value> = rows(&result["hot_path"]).iter().map(|row| &row["line"]).collect();
    assert!(path.contains(&&json!(project.line_of("pool.py", "mapping"))), "{path:?}");
}

#[test]
fn a_program_that_only_lacks_a_core_is_not_called_waiting() {
    let project = Project::with("waits.c");
    let core = rustix::thread::sched_getcpu().to_string();
    // Linux may share a core by sessions, so each rival has its own. They end with the tests at the latest.
    let rival = ["taskset", "-c", &core, "sh", "-c", "while kill -0 $PPID; do :; done"];
    let rivals = [(); 3].map(|()| std::process::Command::new("setsid").args(rival).spawn().unwrap());
    let result = project.server().sample(&format!("taskset -c {core} ./waits alone"), 0.8, &[]);
    rivals.into_iter().for_each(|mut rival| _ = rival.kill().and_then(|()| rival.wait()));
    assert!(number(&result["running_percent"]) < 50.0 && !warns(&result, "mostly_waiting"), "{result:#}");
    assert!(!result["next"].to_string().contains("wall"));
}

#[test]
fn a_load_waits_until_the_workers_of_a_listening_server_have_started() {
    let (project, port) = (Project::new(), free_port());
    project.copy("slow_start.py");
    let load =
        ["python3", "-c", &format!("import socket; print(socket.create_connection(('127.0.0.1', {port})).recv(9))")];
    let added = json!({"load": load, "ready_port": port, "expect_output": "served"});
    let result = project.server().sample_with(&format!("python3 slow_start.py {port}"), 0.3, added);
    assert_eq!(result["targets"][0]["function"], "answer");
    assert!(!result["hotspots"].to_string().contains("load_tables"));
}
