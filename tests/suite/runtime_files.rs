//! The files that the runtimes' own profilers write.

use serde_json::json;

use crate::support::*;

#[test]
fn each_runtimes_own_capture_names_the_planted_place() {
    require!("python3", "node", "javac");
    let project = Project::new().and_classes();
    project.shell(
        "python3 -m cProfile -o stats app.py backtrack
        node --cpu-prof --cpu-prof-name=time app.js && node --heap-prof --heap-prof-name=heap app.js serve
        java -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints -XX:StartFlightRecording=settings=profile,filename=flight -cp out shop.App",
    );
    let mut server = project.server();
    let mut read = |file: &str| server.call("perf_analyzer", json!({"file": file}));
    project.assert_at(&read("time")["lines"][0], "app.js", "hot");
    project.assert_at(&read("flight")["lines"][0], "App.java", "hot");
    let stats = read("stats");
    assert_eq!(
        (text(&stats["hotspots"][0]["function"]), text(&stats["hotspots"][0]["language"])),
        ("re.Pattern.sub", "python")
    );
    assert!(number(&row(&stats["targets"], "function", "backtrack")["percent"]) > 50.0, "{stats}");
    assert_mentions(&server.error("perf_analyzer", json!({"file": "heap"})), &["`massif`"]);
    assert_eq!(server.call("massif", json!({"file": "heap"}))["method"], "sampling");
}

#[test]
fn our_exports_of_a_script_read_back() {
    require!("python3");
    let project = Project::new().and_scripts();
    let mut server = project.server();
    let run = server.sample("python3 app.py", 1.0, &["hot"]);
    for format in ["firefox", "pprof", "folded"] {
        let exported = server.call("export", json!({"run": run["run"], "format": format}));
        let read = server.call("perf_analyzer", json!({"file": exported["path"]}));
        assert_eq!(read["hotspots"][0]["function"], "Summer.hot", "{format}");
        assert_near(&read["hotspots"][0]["self_percent"], number(&run["hotspots"][0]["self_percent"]), 0.1);
    }
    let source = server.call("inspect", json!({"run": run["run"], "view": "source", "function": "hot"}));
    assert_mentions(&source.to_string(), &["# hot"]);
}

#[test]
fn an_inlined_line_goes_back_to_its_function_and_is_never_shown_as_its_callers() {
    let project = Project::new();
    project.write(
        "app.js",
        "function inner(a) {\n  return a * a;\n}\nfunction outer(a) {\n  return inner(a) + other(a);\n}\n",
    );
    let node = |id: u32, name: &str, line: i32, ticks: &[(u32, u32)]| {
        let url = if id == 1 { String::new() } else { format!("file://{}", project.path("app.js").display()) };
        let frame = json!({"functionName": name, "url": url, "lineNumber": line, "columnNumber": 14});
        let ticks = Vec::from_iter(ticks.iter().map(|(line, ticks)| json!({"line": line, "ticks": ticks})));
        json!({"id": id, "callFrame": frame, "children": Vec::from_iter((id < 3).then_some(id + 1)), "positionTicks": ticks})
    };
    let nodes =
        [node(1, "(root)", -1, &[]), node(2, "outer", 3, &[(2, 60), (5, 30), (90, 10)]), node(3, "inner", 0, &[])];
    let profile = json!({"nodes": nodes, "startTime": 0, "samples": vec![2; 100], "timeDeltas": vec![1000; 100]});
    project.write("app.cpuprofile", profile.to_string());
    let result = project.server().call("perf_analyzer", json!({"file": "app.cpuprofile"}));
    let lines =
        Vec::from_iter(rows(&result["lines"]).iter().map(|it| json!([it["function"], it["line"], it["percent"]])));
    assert_eq!(json!(lines), json!([["inner", 2, 60.0], ["outer", 5, 30.0], ["outer", 4, 10.0]]));
}

#[test]
fn garbage_collection_is_named_though_no_sample_is_in_the_users_code() {
    let project = Project::new();
    let node = |id: u32, name: &str, children: &[u32]| {
        let frame = json!({"functionName": name, "scriptId": "0", "url": "", "lineNumber": -1, "columnNumber": -1});
        json!({"id": id, "callFrame": frame, "children": children})
    };
    let nodes = [node(1, "(root)", &[2]), node(2, "(garbage collector)", &[])];
    let (samples, deltas) = (vec![2; 100], vec![1000; 100]);
    let profile = json!({"nodes": nodes, "startTime": 0, "endTime": 100_000, "samples": samples, "timeDeltas": deltas});
    project.write("app.cpuprofile", profile.to_string());
    let result = project.server().call("perf_analyzer", json!({"file": "app.cpuprofile"}));
    let advice = row(&result["recommendations"], "kind", "garbage_collection");
    assert_mentions(text(&advice["evidence"]), &["100%", "unknown"]);
    assert_mentions(text(&advice["advice"]), &["semi-space"]);
}
