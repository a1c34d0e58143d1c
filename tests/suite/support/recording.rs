//! Saved runs that stand in for the profilers, so that a test of the analysis has the same input every time.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{rows, text};

const CALLS: &str = "calls.json";
/// Larger than any of our own programs and their sources, but for those that link Rust's library.
const LARGEST_FILE: u64 = 300 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// `scripts/test`: recordings are replayed, and nothing is asserted that noise can move.
    Quick,
    /// `scripts/bench shares`: everything is measured, one test at a time, and shares of time are checked.
    Accuracy,
    /// `scripts/record`: like `Accuracy`, and each recording is saved if its test passes.
    Record,
}

pub fn mode() -> Mode {
    match std::env::var("FERMISCOPE_TESTS").as_deref() {
        Err(_) => Mode::Quick,
        Ok("accuracy") => Mode::Accuracy,
        Ok("record") => Mode::Record,
        Ok(other) => panic!("FERMISCOPE_TESTS is {other}, and may only be accuracy or record"),
    }
}

#[derive(Serialize, Deserialize)]
struct Call {
    tool: String,
    arguments: Value,
    run: String,
}

pub struct Recording {
    name: &'static str,
    project: PathBuf,
    /// Those that are still to be replayed, or those that were made.
    calls: Mutex<Vec<Call>>,
}

fn archive(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/recordings/{name}.tar.gz"))
}

fn read<T: serde::de::DeserializeOwned>(path: &Path) -> T {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

impl Recording {
    pub fn open(name: &'static str, project: &Path) -> Self {
        let mut calls = Vec::new();
        if mode() == Mode::Quick {
            let unpacked = Command::new("tar").arg("-xzmf").arg(archive(name)).current_dir(project).status();
            assert!(unpacked.unwrap().success(), "{name} is not recorded: run scripts/record with the test's name");
            calls = read(&project.join(CALLS));
        }
        Self { name, project: project.into(), calls: Mutex::new(calls) }
    }

    /// The run that answered this call.
    #[track_caller]
    pub fn replay(&self, tool: &str, arguments: &Value) -> String {
        let mut calls = self.calls.lock().unwrap();
        let found = calls.iter().position(|call| call.tool == tool && call.arguments == *arguments);
        let found = found.unwrap_or_else(|| panic!("{} lacks {tool} {arguments}: run scripts/record", self.name));
        calls.remove(found).run
    }

    pub fn note(&self, tool: &str, arguments: &Value, result: &Value) {
        let call = Call { tool: tool.into(), arguments: arguments.clone(), run: text(&result["run"]).into() };
        self.calls.lock().unwrap().push(call);
    }

    /// What the analysis reads, and nothing that it wrote. The run is saved as stopped, so that to resolve it is to
    /// analyse it. Of the binaries, only our own programs are kept.
    fn hold(&self, run: &str) -> Vec<String> {
        let folder = format!("tool-outputs/runs/{run}");
        let path = self.project.join(&folder).join("run.json");
        let mut record: Value = read(&path);
        assert!(["passed", "explained"].contains(&text(&record["gate"]["status"])), "{run} has no analysis to replay");
        (record["gate"]["status"], record["profiler"]["argv"]) = (json!("stopped"), json!([]));
        std::fs::write(path, record.to_string()).unwrap();
        let own = rows(&record["binaries"]).iter().filter(|binary| !text(&binary["path"]).starts_with(['/', '[']));
        let objects = own.chain(rows(&record["sources"])).filter_map(|it| it["kept"].as_str());
        let is_read = |name: &String| {
            ["profile.bin", "stdout.txt"].contains(&name.as_str()) || name.ends_with(".json") && name != "result.json"
        };
        let files = self.names_in(&folder).into_iter().filter(is_read).map(|name| format!("{folder}/{name}"));
        let is_small = |path: &String| self.project.join(path).metadata().unwrap().len() < LARGEST_FILE;
        files.chain(objects.map(|name| format!("tool-outputs/objects/{name}")).filter(is_small)).collect()
    }

    fn names_in(&self, folder: &str) -> Vec<String> {
        let entries = self.project.join(folder).read_dir().unwrap();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }

    pub fn save(&self) {
        let calls = self.calls.lock().unwrap();
        std::fs::write(self.project.join(CALLS), serde_json::to_vec(&*calls).unwrap()).unwrap();
        let is_source = |name: &String| {
            [".c", ".cpp", ".rs", ".py", ".js", ".java", ".go"].iter().any(|ending| name.ends_with(ending))
        };
        let sources = self.names_in(".").into_iter().filter(is_source);
        let runs = calls.iter().flat_map(|call| self.hold(&call.run));
        let files: std::collections::BTreeSet<String> = runs.chain(sources).chain([CALLS.into()]).collect();
        for private in [env!("CARGO_MANIFEST_DIR").into(), std::env::var("HOME").unwrap() + "/"] {
            let holds = |file: &&String| {
                memchr::memmem::find(&std::fs::read(self.project.join(file)).unwrap(), private.as_bytes()).is_some()
            };
            assert_eq!(files.iter().find(holds), None, "it names {private}");
        }
        let mut tar = Command::new("tar");
        tar.args(["--owner=0", "--group=0", "--numeric-owner", "--mtime=@0", "-czf"]).arg(archive(self.name));
        assert!(tar.args(files).current_dir(&self.project).status().unwrap().success());
    }
}
