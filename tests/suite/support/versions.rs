//! For tests that set two versions of a project against each other.

use serde_json::{Value, json};

use super::server::merged;
use super::{Project, Server, checks_accuracy};

pub const GIT: &str = "git -c user.name=test -c user.email=test@example.invalid -c protocol.file.allow=always";

/// What a sandbox denies, so that each of the two guards is used.
pub const SANDBOXES: [&str; 2] = ["nothing", "namespaces"];

/// A Python module whose `work` takes this long on a CPU.
pub fn python_work(ms: u32) -> String {
    format!(
        "import time\n\ndef work():\n    end = time.process_time() + {ms} / 1000\n    while time.process_time() < end:\n        sum(range(2000))\n    return 42\n"
    )
}

/// The same module, which only prints that cost.
pub fn python_cost(cost: u32) -> String {
    format!("import sys\n\ndef work():\n    print('cost {cost}', file=sys.stderr)\n    return 42\n")
}

impl Project {
    /// `app`, made from `main.c` and `lib/work.c`.
    pub fn and_makefile(self, ms: u32) -> Self {
        self.shell(&format!("cp '{}'/tests/programs/spin.h .", env!("CARGO_MANIFEST_DIR")));
        self.write("Makefile", "app: main.o lib/work.o\n\t@cc $^ -o $@\n%.o: %.c\n\t@cc -O2 -g -I. -c $< -o $@\n");
        self.write("main.c", "#include <stdio.h>\nint work(void);\nint main(void) { printf(\"%d\\n\", work()); }\n");
        self.set_work(ms);
        self
    }

    pub fn set_work(&self, ms: u32) {
        self.write(
            "lib/work.c",
            format!("#include \"spin.h\"\nint work(void) {{\n    SPIN({ms});\n    return 42;\n}}\n"),
        );
    }

    /// Like `set_work`, for [`printed_cost`].
    pub fn set_cost(&self, cost: u32) {
        let body = format!("fputs(\"cost {cost}\\n\", stderr); return 42;");
        self.write("lib/work.c", format!("#include <stdio.h>\nint work(void) {{ {body} }}\n"));
    }

    pub fn commit(&self, subject: &str) -> String {
        self.shell(&format!(
            "[ -d .git ] || git init -qb main; git add -A && {GIT} commit -qm '{subject}' --allow-empty"
        ));
        self.shell("git rev-parse HEAD").trim().into()
    }

    /// The name, mode, owner, time and content of every file but the saved runs, those in `.git` too.
    pub fn state(&self) -> String {
        let each = "-type d -printf '%p %m %u\\n' -o -printf '%p %m %u %T@ %l\\n' -type f -exec cksum {} +";
        self.shell(&format!("find . -name tool-outputs -prune -o {each} | sort"))
    }

    /// A commit whose `run.sh` is `old`, and a working tree in which it is `new`. They print a cost of 9 and of 3, so
    /// that [`by_cost`] has a verdict that no noise can move.
    pub fn set_scripts(&self, old: &str, new: &str) {
        self.write_script("run.sh", &format!("{old}\necho cost 9 >&2"));
        self.shell("echo tool-outputs >>.gitignore");
        self.commit("Old");
        self.write_script("run.sh", &format!("{new}\necho cost 3 >&2"));
    }
}

impl Server {
    #[track_caller]
    pub fn keep(&mut self, command: Value, added: Value) -> Value {
        let call = json!({"command": command, "name": "it", "runs": 3, "estimate": {"seconds": 0.05}, "wait_s": 600});
        let result = self.call("baseline", merged(call, added));
        self.released(result)
    }

    #[track_caller]
    pub fn compare(&mut self, added: Value) -> Value {
        self.call("compare", comparison(added))
    }
}

pub fn by_cost(added: Value) -> Value {
    let call = json!({"revision": "HEAD", "command": ["./run.sh"], "estimate": {"speedup": 3}});
    comparison(printed_cost(merged(call, added)))
}

/// The cost that the program prints decides, which no noise can move.
pub fn printed_cost(added: Value) -> Value {
    merged(json!({"pattern": "cost ([0-9]+)", "runs": 8}), added)
}

/// For programs that spend a set CPU time. That decides, unless the test has the machine to itself.
pub fn spent_time(added: Value) -> Value {
    if checks_accuracy() { added } else { merged(json!({"metric": "cpu", "runs": 8}), added) }
}

/// Against the baseline `it`, unless `added` has a revision.
pub fn comparison(added: Value) -> Value {
    let mut call = merged(json!({"estimate": {"speedup": 1.5}, "wait_s": 600}), added);
    if call["revision"].is_null() {
        call["baseline"] = json!("it");
    }
    call
}
