use serde_json::json;

use crate::support::*;

#[test]
fn each_profiler_and_runtime_is_really_tried() {
    require!("perf", "python3", "node", "java", "go");
    let project = Project::new();
    let profilers = |mut server: Server| server.call("doctor", json!({}))["profilers"].take();
    let real = profilers(project.unprivileged_server());
    for name in ["perf", "python", "node", "java", "go"] {
        assert_eq!(row(&real, "name", name)["works"], true, "{real}");
    }
    let absent = profilers(project.server_with_bin(false));
    assert_mentions(text(&row(&absent, "name", "perf")["remedy"]), &["perf"]);
    assert!(row(&absent, "name", "graal")["works"].is_null());
    ["bin/perf", "bin/node"].iter().for_each(|name| project.write_script(name, "exit 0"));
    let broken = profilers(project.server_with_bin(false));
    assert_eq!(["perf", "node"].map(|name| &row(&broken, "name", name)["works"]), [false; 2]);
}

#[test]
fn a_binary_is_judged_with_the_flags_to_fix_it() {
    require!("clang");
    let project = Project::new();
    let mut server = project.busy_server();
    for (compiler, source, flags, frame_pointers, fixes) in [
        ("cc", "split.c", "-O2 -g -fomit-frame-pointer", Some(false), &[][..]),
        ("cc", "split.c", "-O2 -fno-omit-frame-pointer", Some(true), &["-g"]),
        ("cc", "split.c", "-g", Some(true), &["-O2"]),
        ("cc", "split.c", "-O2 -s", None, &["drop -s and `strip`", "-g"]),
        ("clang", "split.c", "-g", Some(true), &["-O2"]),
        ("clang", "split.c", "-O2 -g -fno-omit-frame-pointer", Some(true), &[]),
        ("rustc", "hash_map.rs", "-g -C force-frame-pointers=yes", Some(true), &["cargo build --release"]),
        ("rustc", "hash_map.rs", "-O -C force-frame-pointers=yes", Some(true), &["CARGO_PROFILE_RELEASE_DEBUG=true"]),
    ] {
        project.build_with(compiler, source, flags);
        let binary = &server.call("doctor", json!({"binary": source.split('.').next()}))["binary"];
        assert_eq!(
            (binary["frame_pointers"].as_bool(), &column(&binary["fixes"], "flags")[..]),
            (frame_pointers, fixes),
            "{compiler} {flags}"
        );
    }
    assert_mentions(&server.error("doctor", json!({"binary": "split.c"})), &["`binary`", "not an ELF file"]);
}
