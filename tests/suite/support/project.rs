//! A temporary project with test programs built in it.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{Condvar, Mutex};
use std::thread::ThreadId;

use serde_json::Value;

use super::{Server, is_root, text};

const NOBODY: u32 = 65534;
const STATE: &str = "tool-outputs/.state";

pub struct Project {
    folder: tempfile::TempDir,
    /// A lock on a file, so that it holds under any test runner.
    _turn: File,
    _core: Core,
}

/// Tests that run side by side each have a core. With more threads than cores, they all get their turn together.
struct Core;

static BUSY: (Mutex<Vec<ThreadId>>, Condvar) = (Mutex::new(Vec::new()), Condvar::new());

impl Core {
    fn take() -> Self {
        let (me, cores) = (std::thread::current().id(), std::thread::available_parallelism().unwrap().get());
        let is_full = |busy: &mut Vec<ThreadId>| busy.len() >= cores && !busy.contains(&me);
        BUSY.1.wait_while(BUSY.0.lock().unwrap(), is_full).unwrap().push(me);
        Self
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        let mut busy = BUSY.0.lock().unwrap();
        busy.iter().position(|it| *it == std::thread::current().id()).map(|at| busy.remove(at));
        BUSY.1.notify_all();
    }
}

fn shared_folder() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR"))
}

/// A pass stands for one build of fermiscope.
fn passes_folder() -> PathBuf {
    let built = fs::metadata(env!("CARGO_BIN_EXE_fermiscope")).unwrap();
    shared_folder().join(format!("smoke-passes-{}", built.mtime()))
}

fn copy_passes(from: &Path, to: &Path) {
    let is_pass = |it: &fs::DirEntry| it.file_name().to_string_lossy().starts_with("smoke-");
    for pass in fs::read_dir(from).into_iter().flatten().flatten().filter(is_pass) {
        // An empty file is a failure, which some tests bring about.
        if let Some(version) = fs::read(pass.path()).ok().filter(|version| !version.is_empty()) {
            fs::create_dir_all(to).and_then(|()| fs::write(to.join(pass.file_name()), version)).unwrap();
        }
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        copy_passes(&self.path(STATE), &passes_folder());
    }
}

impl Project {
    fn once_allowed(lock: fn(&File) -> std::io::Result<()>) -> Self {
        let turn = File::create(shared_folder().join("turn.lock")).unwrap();
        lock(&turn).unwrap();
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(&folder, Permissions::from_mode(0o777)).unwrap();
        Self { folder, _turn: turn, _core: Core::take() }
    }

    /// For a test whose answer is a time, or a share of time. It runs alone.
    pub fn new() -> Self {
        Self::once_allowed(File::lock)
    }

    /// For a test whose answer does not depend on time. It runs beside others like it.
    pub fn untimed() -> Self {
        Self::once_allowed(File::lock_shared)
    }

    pub fn with(source: &str) -> Self {
        Self::new().and(source)
    }

    /// With `source` built at `-O2 -g`.
    pub fn and(self, source: &str) -> Self {
        self.build(source, if source.ends_with(".rs") { "-O -g" } else { "-O2 -g" });
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn read_json(&self, path: &Value) -> Value {
        serde_json::from_str(&self.read(text(path))).unwrap()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn write_script(&self, name: &str, body: &str) {
        self.write(name, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.path(name), Permissions::from_mode(0o755)).unwrap();
    }

    pub fn build(&self, source: &str, flags: &str) {
        let compiler = match source.rsplit('.').next().unwrap() {
            "c" => "cc",
            "cpp" => "c++",
            _ => "rustc --edition 2021",
        };
        self.build_with(compiler, source, flags);
    }

    /// From `tests/programs`, unless the project has its own.
    pub fn copy(&self, source: &str) {
        for name in [source, "spin.h"].into_iter().filter(|name| !self.path(name).exists()) {
            fs::copy(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs").join(name), self.path(name)).unwrap();
        }
    }

    /// Builds `NAME.EXT` into `NAME`.
    pub fn build_with(&self, compiler: &str, source: &str, flags: &str) {
        self.copy(source);
        let threads = if source.ends_with(".rs") { "" } else { "-pthread" };
        self.shell(&format!("{compiler} {source} {flags} {threads} -o {}", source.split('.').next().unwrap()));
    }

    /// With the programs of `tests/programs/managed`.
    pub fn and_scripts(self) -> Self {
        self.shell(&format!("cp '{}'/tests/programs/managed/* .", env!("CARGO_MANIFEST_DIR")));
        self.write("go.mod", "module example.com/app\n\ngo 1.18\n");
        self
    }

    /// The line that ends in `// MARKER` or `# MARKER`.
    pub fn line_of(&self, source: &str, marker: &str) -> usize {
        let is_marked = |line: &str| ["//", "#"].iter().any(|sign| line.ends_with(&format!("{sign} {marker}")));
        1 + self.read(source).lines().position(is_marked).unwrap()
    }

    #[track_caller]
    pub fn assert_at(&self, row: &Value, source: &str, marker: &str) {
        assert!(
            row["file"] == source && row["line"] == self.line_of(source, marker),
            "{row} is not at `{marker}` in {source}"
        );
    }

    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        let output = Command::new("sh").args(["-c", script]).current_dir(&self.folder).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into()
    }

    fn command_at(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).env_remove("CLAUDE_PROJECT_DIR").env_remove("FERMISCOPE_OUTPUTS");
        command.env_remove("DEBUGINFOD_URLS");
        command
    }

    pub fn command(&self) -> Command {
        self.command_at(Path::new(env!("CARGO_BIN_EXE_fermiscope")))
    }

    /// As `nobody` if the tests run as root.
    pub fn unprivileged_command(&self) -> Command {
        if !is_root() {
            return self.command();
        }
        let (built, copy) = (env!("CARGO_BIN_EXE_fermiscope"), self.path(".fermiscope"));
        if !copy.exists() && fs::hard_link(built, &copy).is_err() {
            // Not `fs::copy`: a fork in another thread could keep the file open for writing, and so unfit to run.
            self.shell(&format!("cp '{built}' .fermiscope"));
        }
        let mut command = self.command_at(&copy);
        command.uid(NOBODY).gid(NOBODY).env("HOME", self.folder.path());
        command
    }

    /// One of the project's programs, as the user of `unprivileged_server`.
    pub fn unprivileged(&self, program: &str) -> Command {
        let mut command = self.command_at(&self.path(program));
        if is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    pub fn cli(&self, words: &str) -> Output {
        self.command().args(words.split(' ')).output().unwrap()
    }

    /// It knows the smoke tests that this build has passed in other projects.
    pub fn server(&self) -> Server {
        self.inherit_passes();
        Server::start(self.command())
    }

    pub fn unprivileged_server(&self) -> Server {
        self.inherit_passes();
        Server::start(self.unprivileged_command())
    }

    /// One that lacks what `denied` names, as tests/programs/deny.c takes it. As root, `is_ordinary` gives the project
    /// to `nobody`, and runs the server as that user.
    pub fn server_in_sandbox(&self, denied: &str, is_ordinary: bool) -> Server {
        let tools = self.path("tool-outputs/.state");
        self.inherit_passes();
        if !tools.join("deny").exists() {
            let (source, built) =
                (concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/deny.c"), env!("CARGO_BIN_EXE_fermiscope"));
            self.shell(&format!(
                "cd {} && cc '{source}' -o deny && (ln '{built}' . || cp '{built}' .)",
                tools.display()
            ));
        }
        let mut command = self.command_at(&tools.join("deny"));
        command.arg(denied).arg(tools.join("fermiscope"));
        if is_ordinary && is_root() {
            self.shell(&format!("find . ! -name fermiscope -exec chown -h {NOBODY}:{NOBODY} {{}} +"));
            command.uid(NOBODY).gid(NOBODY).env("HOME", "/nonexistent");
        }
        Server::start(command)
    }

    fn inherit_passes(&self) {
        let (outputs, state) = (self.path("tool-outputs"), self.path(STATE));
        if !outputs.exists() {
            fs::create_dir_all(&state).unwrap();
            [&outputs, &state].iter().for_each(|it| fs::set_permissions(it, Permissions::from_mode(0o777)).unwrap());
            copy_passes(&passes_folder(), &state);
        }
    }

    /// A server that finds programs in the project's `bin` first, or only there.
    pub fn server_with_bin(&self, keeps_path: bool) -> Server {
        let rest = if keeps_path { format!(":{}", std::env::var("PATH").unwrap()) } else { String::new() };
        let mut command = self.command();
        command.env("PATH", format!("{}{rest}", self.path("bin").display()));
        Server::start(command)
    }

    /// The live processes, other than fermiscope's own, whose working directory is this project.
    pub fn processes(&self) -> Vec<String> {
        let here = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
        let here = here.filter(|process| fs::read_link(process.join("cwd")).is_ok_and(|cwd| cwd == self.folder.path()));
        let lines = here.filter_map(|process| fs::read_to_string(process.join("cmdline")).ok());
        lines.filter(|line| !line.ends_with("fermiscope\0")).collect()
    }
}
