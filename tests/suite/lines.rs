use serde_json::json;

use crate::support::*;

#[test]
fn time_inside_a_library_goes_to_the_users_line() {
    require!("perf");
    let project = Project::with("hash_map.rs");
    project.build("containers.cpp", "-O2 -g");
    let mut server = project.server();
    for (command, source, marker) in
        [("./hash_map 15000000", "hash_map.rs", "TALLY"), ("./containers", "containers.cpp", "SORT")]
    {
        let first = &server.sample(command, 0.3, &[])["lines"][0];
        assert_eq!((text(&first["file"]), &first["line"]), (source, &json!(project.line_of(source, marker))));
        assert_most(&first["percent"], 75.0);
        assert!(text(&first["text"]).ends_with(marker));
        // The map's code is inlined in many small parts, and any of them may be the largest.
        assert!(marker == "TALLY" || first["via"].is_string());
    }
}

#[test]
fn an_import_reads_source_only_from_the_project_or_its_roots() {
    require!("perf");
    let project = Project::with("split.c");
    project
        .shell("mkdir inner && perf record -q --no-bpf-event -N -e cpu-clock:u -F 999 -o inner/perf.data ./split 200");
    let mut command = project.command();
    command.args(["--project", "inner"]);
    let mut server = Server::start(command);
    let mut first_line =
        |roots| server.call("perf_analyzer", json!({"file": "perf.data", "source_roots": roots}))["lines"][0].clone();
    assert_eq!(first_line(json!([]))["text"], "");
    assert_mentions(text(&first_line(json!([".."]))["text"]), &["sixty"]);
    assert!(first_line(json!(["."])).is_null());

    project.shell("mkdir inner/moved && mv split.c inner/moved");
    for root in ["moved".to_owned(), format!("{}=moved", project.path("").display())] {
        let line = first_line(json!([root]));
        assert!(line["file"] == "moved/split.c" && text(&line["text"]).contains("sixty"));
    }
}

#[test]
fn source_edited_after_the_build_is_flagged() {
    require!("perf");
    let project = Project::with("split.c");
    project.shell("sleep 0.05; sed -i '1i // new' split.c");
    assert!(warns(&project.server().sample("./split 200", 0.2, &[]), "source_changed"));
}

#[test]
fn without_debug_information_there_are_still_functions_instructions_and_the_flags() {
    require!("perf");
    let project = Project::new();
    project.build("controls.c", "-O2");
    let result = project.unprivileged_server().sample("./controls strided", 0.2, &[]);
    assert_eq!((text(&result["hotspots"][0]["function"]), &result["lines"]), ("strided", &json!([])));
    assert_mentions(text(&row(&result["warnings"], "code", "no_debug_info")["message"]), &["-g"]);
    assert_mentions(&project.read(text(&result["saved"]["report"])), &["hot instructions", "strided by 16384"]);
}
