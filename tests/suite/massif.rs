use serde_json::{Value, json};

use crate::support::*;

fn profile(server: &mut Server, command: Value, mut arguments: Value) -> Value {
    (arguments["command"], arguments["wait_s"]) = (command, json!(600));
    if arguments["estimate"].is_null() {
        arguments["estimate"] = json!({"peak_bytes": 9e6});
    }
    server.call("massif", arguments)
}

#[test]
fn the_table_leads_the_sites_the_container_the_growth_and_the_loop_the_churn() {
    require!("valgrind");
    let project = Project::new();
    let mut server = project.unprivileged_server();
    for (source, flags, churned) in
        [("heap.cpp", "-O2 -g -w", 64), ("heap.cpp", "-g -w", 64), ("heap_rs.rs", "-O -g -A warnings", 64)]
    {
        project.build(source, flags);
        let (program, line) =
            (format!("./{}", source.split('.').next().unwrap()), |marker| project.line_of(source, marker));
        let result = profile(&mut server, json!(["sh", "-c", format!("{program}; true")]), json!({}));
        assert_eq!(
            json!([result["sites"][0]["file"], result["sites"][0]["line"], result["sites"][0]["bytes"]]),
            json!([source, line("TABLE"), 8_000_000])
        );
        assert_eq!(rows(&result["growth"]).iter().map(|row| &row["line"]).collect::<Vec<_>>(), [line("GROW")]);
        assert_near(&result["peak_bytes"], 8.7e6, 0.25e6);
        assert!(number(&result["end_bytes"]) < 1e5 && rows(&result["timeline"]).len() > 3);
        assert_mentions(
            &project.read(text(&result["saved"]["chart"])),
            &["<polygon", &format!("{source}:{}", line("GROW"))],
        );

        let first = &profile(&mut server, json!([program]), json!({"mode": "churn"}))["sites"][0];
        assert_eq!(
            json!([first["line"], first["allocations"], first["bytes"], first["short_lived_percent"]]),
            json!([line("CHURN"), 50_000, 50_000 * churned, 100.0])
        );
    }
}

#[test]
fn a_fallen_peak_shows_in_a_diff_and_a_file_reads_the_same() {
    require!("valgrind");
    let project = Project::new();
    project.build("heap.cpp", "-O2 -g -w");
    let mut server = project.server();
    let (before, after) = (
        profile(&mut server, json!(["./heap"]), json!({})),
        profile(&mut server, json!(["./heap", "flat"]), json!({})),
    );
    assert_eq!(after["growth"], json!([]));
    let diff = server.call("inspect", json!({"run": after["run"], "against": before["run"]}));
    assert_near(&diff["changes"][0]["change"], -786_432.0, 1000.0);
    let read = server.call("massif", json!({"file": before["saved"]["raw"]}));
    assert_eq!((&read["peak_bytes"], &read["sites"][0]), (&before["peak_bytes"], &before["sites"][0]));

    let stopped = profile(&mut server, json!(["./heap"]), json!({"estimate": {"peak_bytes": 1e9}}));
    assert!(
        reasons(&stopped) == ["estimate_missed"]
            && server.call("massif", json!({"file": stopped["saved"]["raw"]}))["sites"].is_null()
    );
    assert!(number(&profile(&mut server, json!(["./heap"]), json!({"stacks": true}))["peak_stack_bytes"]) > 0.0);
    let pages = profile(&mut server, json!(["./heap"]), json!({"pages": true}));
    assert!(
        number(&pages["peak_bytes"]) > number(&before["peak_bytes"]) && text(&pages["quantity"]).starts_with("Mapped")
    );
}

#[test]
fn a_server_ended_on_plan_gives_its_exact_heap_through_its_own_wrapper() {
    require!("valgrind");
    let project = Project::new();
    project.build("faults.c", "-g -w -fno-builtin");
    let result = profile(
        &mut project.server(),
        json!(["./faults", "server"]),
        json!({"duration_s": 4, "estimate": {"peak_bytes": 7000}}),
    );
    assert_eq!((&result["peak_bytes"], &result["end_bytes"]), (&json!(6800), &json!(6800)));
    assert!(
        rows(&result["live_at_end"])
            .iter()
            .any(|site| site["bytes"] == 500 && site["line"] == project.line_of("faults.c", "DEFINITE"))
    );
}
