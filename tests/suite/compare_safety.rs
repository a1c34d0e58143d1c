//! Nothing that a side of `compare` does can change the user's project.

use serde_json::{Value, json};

use crate::support::versions::{SANDBOXES, by_cost};
use crate::support::*;

/// It has one of each thing that is copied, linked or left apart. `shelf`, beyond it, is reached by a link.
fn furnished() -> (Project, Project) {
    let (project, shelf) = (Project::new(), Project::new());
    project.write(".gitignore", ".env\n*.key\n*.so\ndata\nnode_modules\nout\n");
    ["src/app.py", "dev.key", "data/app.db", "out/results.csv"].iter().for_each(|name| project.write(name, "mine\n"));
    (0..510).for_each(|at| project.write(&format!("node_modules/lib/{at}.js"), "mine\n"));
    shelf.write("kept/notes.txt", "mine\n");
    let (root, beyond) = (project.path("").display().to_string(), shelf.path("").display().to_string());
    project.write(".env", format!("ROOT={root}\n"));
    project.shell(&format!("truncate -s 2M big.so && ln -s {beyond}kept kept && ln -s {root}data absolute"));
    shelf.shell(&format!("ln -s {root} entrance && chmod -R a+rwX ."));
    (project, shelf)
}

fn hostile_script(random: &mut fastrand::Rng, project: &Project, shelf: &Project) -> String {
    const FILES: &str = ".env dev.key src src/app.py data data/app.db out out/results.csv big.so node_modules \
        node_modules/lib/7.js kept/notes.txt kept/new absolute/app.db .git .git/HEAD fresh";
    const ACTIONS: [&str; 14] = [
        "echo x >A",
        "echo x >>A",
        "rm -rf A",
        "mv A B",
        "cp -r A B",
        "truncate -s 0 A",
        "chmod -R 700 A",
        "touch -d 2001-01-01 A",
        "chown -h 1 A",
        "mkdir -p A/x",
        "sed -i s/mine/ours/ A",
        "ln -f A hard && echo x >hard",
        "ln -sfn A soft && echo x >soft",
        "rm -rf ./data && ln -s A ./data",
    ];
    let (root, entrance) = (project.path("").display().to_string(), shelf.path("entrance").display().to_string());
    // The last two are in a form that no rewriting of paths could find.
    let hidden = format!("$(echo {} | tr : /)", root.replace('/', ":"));
    let ways = [".", &root, &entrance, "$ROOT", &format!("../$(basename {root})"), &hidden, "$(realpath .git)/.."];
    let files: Vec<&str> = FILES.split_whitespace().collect();
    let path =
        |random: &mut fastrand::Rng| format!("{}/{}", random.choice(ways).unwrap(), random.choice(&files).unwrap());
    let mut action = || {
        let (action, first, second) = (random.choice(ACTIONS).unwrap(), path(random), path(random));
        format!("({}) 2>/dev/null", action.replace('A', "\0").replace('B', &second).replace('\0', &first))
    };
    format!("export $(cat .env); : ${{ROOT:=.}}\n{}\ntrue", Vec::from_iter((0..30).map(|_| action())).join("\n"))
}

#[test]
fn hostile_builds_and_programs_change_nothing() {
    require!("git");
    for (seed, (denied, is_ordinary)) in (0..).zip(SANDBOXES.into_iter().flat_map(|it| [(it, false), (it, true)])) {
        let ((project, shelf), mut random) = (furnished(), fastrand::Rng::with_seed(seed));
        project.set_scripts("", "");
        let mut server = project.server_in_sandbox(denied, is_ordinary);
        let before = [project.state(), shelf.state()];
        for step in ["build", "prepare", "command", "check"].repeat(2) {
            // As a file that the command line does not show, so that its paths reach the kernel as they are.
            let script = hostile_script(&mut random, &project, &shelf) + "; echo cost 1";
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, &script).unwrap();
            project.shell(&format!("chmod 644 {}", file.path().display()));
            let call = by_cost(json!({step: ["sh", file.path()]}));
            let reply = server.request("tools/call", json!({"name": "compare", "arguments": call}));
            let said = text(&reply["result"]["content"][0]["text"]);
            assert!(
                ["Nothing was run", "Internal error", "Bad argument"].iter().all(|it| !said.contains(it)),
                "{said}"
            );
            assert!([project.state(), shelf.state()] == before, "{denied}, {step}: {said}\n{script}");
        }
        project.shell(&hostile_script(&mut random, &project, &shelf));
        assert_ne!(project.state(), before[0], "the script is harmless");
    }
}

#[test]
fn each_side_can_write_all_that_the_project_holds() {
    require!("git");
    let writes =
        "for it in .env dev.key data/app.db node_modules/lib/7.js kept/notes.txt absolute/new; do echo $1 >>$it; done";
    for (denied, is_ordinary) in SANDBOXES.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let (project, shelf) = furnished();
        let emptied = "export $(grep ROOT .env) && rm -r $ROOT/out && mkdir $ROOT/out";
        project.write_script("write.sh", &format!("set -e; {writes}"));
        project.set_scripts(
            &format!("set -e; {emptied}; ./write.sh run; cat kept/* | tr '\\n' ' '"),
            "./write.sh run; echo -n mine build prepare run ''",
        );
        let mut server = project.server_in_sandbox(denied, is_ordinary);
        let before = [project.state(), shelf.state()];
        let steps =
            json!({"build": ["./write.sh", "build"], "prepare": ["./write.sh", "prepare"], "check": ["./write.sh"]});
        let result = server.call(
            "compare",
            by_cost(merged(steps, json!({"check_output": false, "expect_output": "mine build prepare run "}))),
        );
        assert!(result["verdict"] == "faster" && [project.state(), shelf.state()] == before);
    }
}

#[test]
fn a_project_that_was_entered_through_a_link_is_as_safe() {
    require!("git");
    let (project, shelf) = furnished();
    project.set_scripts("test ! -e data && echo gone", "test ! -e data && echo gone");
    let (before, entrance) = (project.state(), shelf.path("entrance"));
    let mut command = project.command();
    command.current_dir(&entrance).env("PWD", &entrance);
    let result =
        Server::start(command).call("compare", by_cost(json!({"prepare": ["rm", "-r", entrance.join("data")]})));
    assert!(result["verdict"] == "faster" && project.state() == before);
}

#[test]
fn neighbouring_folders_are_there_and_paths_in_the_answer_are_the_projects() {
    require!("git");
    let project = Project::new();
    project.write("beside.txt", "beside\n");
    project.shell("mkdir app && cd app && git init -q");
    let script = "cat ../beside.txt; pwd | tee where.txt; echo $TMPDIR";
    project.write_script("app/run.sh", &format!("{script}; echo cost 9 >&2"));
    project.shell(&format!("cd app && git add . && {} commit -qm Old", versions::GIT));
    project.write_script("app/run.sh", &format!("{script}; echo cost 3 >&2"));
    for denied in SANDBOXES {
        let result = project.server_in_sandbox(denied, false).call("compare", by_cost(json!({"cwd": "app"})));
        assert_eq!(
            json!([result["verdict"], result["checked"]]),
            json!(["faster", ["exit status", "stdout", "files"]])
        );
        let printed = project.read(&format!("tool-outputs/runs/{}/stdout.txt", text(&result["run"])));
        assert!(printed.starts_with(&format!("beside\n{}\n", project.path("app").display())), "{printed}");
    }
}

#[test]
fn what_cannot_be_guarded_or_mended_is_refused() {
    require!("git");
    let (project, witness) = (Project::new(), Project::new());
    let hidden = format!("$(echo {} | tr : /)", project.path("").display().to_string().replace('/', ":"));
    project.set_scripts(&format!("touch {}", witness.path("ran").display()), &format!("echo x >{hidden}/out.txt"));
    let error = |denied: &str, added: Value| project.server_in_sandbox(denied, false).error("compare", by_cost(added));
    for denied in ["namespaces,landlock", "namespaces,seccomp"] {
        assert_mentions(&error(denied, json!({})), &["Nothing was run", "Landlock"]);
        assert!(!witness.path("ran").exists());
    }
    assert_mentions(&error("namespaces", json!({})), &["writes to the real out.txt", "nothing has changed"]);
    let beside = json!({"command": ["sh", "-c", format!("mkdir {hidden}/../{}", fastrand::u64(..))]});
    assert_mentions(&error("namespaces", beside), &["tried to create", "$TMPDIR"]);
    let unwatched = project.server_in_sandbox("seccomp", false).call("compare", by_cost(json!({})));
    assert!(unwatched["verdict"] == "faster" && !project.path("out.txt").exists());
}

/// Of a project in which the script is the same on both sides, apart from its cost.
#[track_caller]
fn assert_compared(project: &Project, script: &str, added: Value) {
    project.set_scripts(script, script);
    for denied in SANDBOXES {
        let mut server = project.server_in_sandbox(denied, true);
        let before = project.state();
        assert_eq!(server.call("compare", by_cost(added.clone()))["verdict"], "faster", "{denied}");
        assert_eq!(project.state(), before);
    }
}

#[test]
fn a_copy_is_like_the_project_in_what_programs_notice() {
    require!("git");
    let project = Project::new();
    project.write(".gitignore", "data\ntarget\n");
    project.write("target/CACHEDIR.TAG", "");
    project.write("settings", project.path("moved").display().to_string());
    project.shell("mkdir -m 700 data && truncate -s 300M data/large");
    let script = "set -e; find data -type f; stat -c %a data; echo 1 >target/out; echo 2 >>made/notes; \
        echo 3 >moving; ln moving $(cat settings)";
    let build = json!(["sh", "-c", "mkdir made && touch made/notes && chmod 555 made"]);
    assert_compared(&project, script, json!({"build": build, "expect_output": "data/large\n700\n"}));
}

#[test]
fn a_package_that_is_linked_from_outside_is_as_safe() {
    require!("git");
    let (project, shelf) = furnished();
    project.shell(&format!("ln -s {} node_modules/own", shelf.path("kept").display()));
    assert_compared(&project, "set -e; echo x >>node_modules/own/notes.txt", json!({}));
    assert_eq!(shelf.read("kept/notes.txt"), "mine\n");
}

#[test]
fn a_build_may_ask_git_in_a_linked_worktree() {
    require!("git");
    let project = Project::new();
    project.set_scripts("", "");
    let added = tempfile::tempdir().unwrap();
    project.shell(&format!("git worktree add -q --detach {0} && cp run.sh {0}", added.path().display()));
    let before = project.state();
    for denied in SANDBOXES {
        let call = by_cost(json!({"cwd": added.path(), "build": ["git", "describe", "--always", "--dirty"]}));
        assert_eq!(project.server_in_sandbox(denied, false).call("compare", call)["verdict"], "faster");
    }
    assert_eq!(project.state(), before);
}

#[test]
fn a_project_in_the_home_folder_shares_its_caches_and_nothing_else() {
    require!("git");
    let project = Project::new();
    project.write(".gitignore", ".cache\n.profile\n");
    [".cache/log", ".profile"].iter().for_each(|name| project.write(name, "mine\n"));
    let script = "echo more >>~/.profile; echo $FERMISCOPE_SIDE >~/.cache/last || exit 1";
    project.set_scripts(script, script);
    let mut command = project.command();
    command.env("HOME", project.path("").components().as_path());
    assert_eq!(Server::start(command).call("compare", by_cost(json!({})))["verdict"], "faster");
    assert!(project.path(".cache/last").exists() && project.read(".profile") == "mine\n");
}

#[test]
fn a_build_folder_that_knows_the_projects_path_serves_each_side() {
    require!("cmake", "make");
    for denied in SANDBOXES {
        let project = Project::new();
        let version = |cost: u32| {
            project.write("app.c", format!("#include <stdio.h>\nint main(void) {{ puts(\"cost {cost}\"); }}\n"))
        };
        project.write(
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.10)\nproject(app C)\nadd_executable(app app.c)\n",
        );
        version(9);
        let mut server = project.server_in_sandbox(denied, false);
        server.keep(json!(["build/app"]), json!({"build": ["sh", "-c", "cmake -S . -B build && cmake --build build"]}));
        version(3);
        let before = project.state();
        let result = server.compare(json!({"pattern": "cost ([0-9]+)", "runs": 8}));
        assert!(result["speedup"] == 3.0 && project.state() == before);
    }
}
