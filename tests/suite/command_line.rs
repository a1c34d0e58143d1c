use serde_json::Value;

use crate::support::*;

#[test]
fn tools_are_subcommands_with_tables_json_and_exit_statuses() {
    require!("perf");
    let project = Project::with("split.c");
    let output = project.cli("cpu-sampler --seconds 0.3 --hot sixty,thirty --json -- ./split 300");
    let result: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.status.code(), text(&result["hotspots"][0]["function"])), (Some(0), "sixty"));

    let output = project.cli(&format!("perf-analyzer {} -n 2 -o report.txt", text(&result["saved"]["raw"])));
    let table = String::from_utf8(output.stdout).unwrap();
    assert!(table.contains("self %") && table.contains(" thirty ") && !table.contains(" ten "), "{table}");
    assert_mentions(&project.read("report.txt"), &["sixty", "Measurement"]);

    for (words, status, expected) in [
        ("cpu-sampler --seconds 99 -- ./split 100", 3, ""),
        ("cpu-sampler -- ./split 100", 2, "--seconds 2 --hot parse"),
        ("cpu-sampler --seconds soon -- ./split 100", 2, "estimate.seconds"),
        ("cpu-sampler --second 1", 2, "--seconds"),
        ("perf-analyzer absent.data", 1, "absent.data"),
    ] {
        let output = project.cli(words);
        assert_eq!(output.status.code(), Some(status), "{words}");
        assert_mentions(&String::from_utf8_lossy(&output.stderr), &[expected]);
    }
}

#[test]
fn flags_then_variables_choose_the_project_and_the_outputs() {
    let project = Project::new();
    project.write("a/empty.data", "");
    project.write("b/empty.data", "");
    let run = |words: &str| {
        let mut command = project.command();
        command
            .envs([("CLAUDE_PROJECT_DIR", "a"), ("FERMISCOPE_OUTPUTS", "from-env")])
            .args(words.split(' '))
            .output()
            .unwrap();
    };
    run("perf-analyzer empty.data");
    run("--project b perf-analyzer empty.data --outputs from-flag");
    assert!(project.path("a/from-env/runs").exists() && project.path("b/from-flag/runs").exists());
}
