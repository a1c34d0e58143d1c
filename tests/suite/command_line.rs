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

#[test]
fn no_escape_reaches_the_terminal_and_no_name_breaks_a_picture() {
    let project = Project::new();
    project.write("stacks.txt", "main;a\u{ffff}\u{1b}]0\u{7}\u{9b}2J\u{202e} 60\n");
    project.write_script("loud.sh", r"printf '\033[2J\302\233' >&2; exit 1");
    for words in [
        "perf-analyzer stacks.txt --name it",
        "perf-analyzer stacks.txt --name it --json",
        "inspect it --function a\u{1b}]0",
        "inspect it --function maim\u{1b}",
        "baseline --seconds 1 -- ./loud.sh",
        "baseline --seconds 1 --prepare ./loud.sh -- true",
    ] {
        let output = project.cli(words);
        let shown = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(shown.len() > 50 && !shown.contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{202e}']), "{shown:?}");
    }
    let picture = project.shell("cat tool-outputs/runs/*/flamegraph.svg");
    assert!(picture.contains("main") && !picture.contains(['\u{ffff}', '\u{1b}']));
}
