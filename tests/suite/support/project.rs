//! A temporary project with test programs built in it.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{Arc, Once, OnceLock};

use serde_json::Value;

use super::recording::{Mode, Recording, mode};
use super::{Server, is_root, text};

const NOBODY: u32 = 65534;
const STATE: &str = "tool-outputs/.state";

pub struct Project {
    folder: tempfile::TempDir,
    recording: Option<Arc<Recording>>,
}

fn shared_folder() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR"))
}

/// Our binary, where `nobody` can reach it. All tests share the one copy, as each new link would look like an edit.
fn for_any_user() -> &'static Path {
    static COPY: OnceLock<PathBuf> = OnceLock::new();
    let built = env!("CARGO_BIN_EXE_fermiscope");
    COPY.get_or_init(|| {
        if !is_root() {
            return built.into();
        }
        let copy =
            std::env::temp_dir().join(format!("fermiscope-tests-{:x}/fermiscope", crc32fast::hash(built.as_bytes())));
        // Not `fs::copy`: a fork in another thread could keep the file open for writing, and so unfit to run.
        assert!(Command::new("install").arg("-CD").arg(built).arg(&copy).status().unwrap().success());
        copy
    })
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
        if let Some(recording) = self.recording.as_ref().filter(|_| mode() == Mode::Record && !std::thread::panicking())
        {
            recording.save();
        }
    }
}

impl Project {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(&folder, Permissions::from_mode(0o777)).unwrap();
        Self { folder, recording: None }
    }

    /// Its servers answer each measurement from `tests/recordings/NAME.tar.gz`, and analyse it anew. Nothing is built.
    pub fn recorded(name: &'static str) -> Self {
        let mut project = Self::new();
        project.recording = Some(Arc::new(Recording::open(name, project.folder.path())));
        project
    }

    fn is_replayed(&self) -> bool {
        self.recording.is_some() && mode() == Mode::Quick
    }

    /// A script that only a real measurement needs.
    #[track_caller]
    pub fn set_up(&self, script: &str) {
        if !self.is_replayed() {
            self.shell(script);
        }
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
        self.set_up(&format!("{compiler} {source} {flags} {threads} -o {}", source.split('.').next().unwrap()));
    }

    /// With the programs of `tests/programs/managed`.
    pub fn and_scripts(self) -> Self {
        self.set_up(&format!("cp '{}'/tests/programs/managed/* .", env!("CARGO_MANIFEST_DIR")));
        self.write("go.mod", "module example.com/app\n\ngo 1.18\n");
        self
    }

    /// With those programs, and Java's compiled into `out`. It is compiled once for all tests.
    pub fn and_classes(self) -> Self {
        static COMPILED: Once = Once::new();
        let (project, classes) = (self.and_scripts(), shared_folder().join("classes").display().to_string());
        if !project.is_replayed() {
            COMPILED.call_once(|| drop(project.shell(&format!("javac -d '{classes}' App.java"))));
            project.shell(&format!("cp -r '{classes}' out"));
        }
        project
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
        if !is_root() || self.is_replayed() {
            return self.command();
        }
        let mut command = self.command_at(for_any_user());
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
        self.inherit_passes();
        self.command().args(words.split(' ')).output().unwrap()
    }

    /// It knows the smoke tests that this build has passed in other projects. Like most users it cannot sample the
    /// kernel, whose symbols take longer to read than most test programs take to run. Root then also lacks mount
    /// namespaces, as it does in a container.
    pub fn server(&self) -> Server {
        if !is_root() {
            return self.privileged_server();
        }
        let mut command = self.command_at("setpriv".as_ref());
        command.args(["--bounding-set=-perfmon,-sys_admin,-syslog", env!("CARGO_BIN_EXE_fermiscope")]);
        self.server_from(command)
    }

    /// With all the rights of the user who runs the tests.
    pub fn privileged_server(&self) -> Server {
        self.server_from(self.command())
    }

    pub fn unprivileged_server(&self) -> Server {
        self.server_from(self.unprivileged_command())
    }

    pub fn server_from(&self, command: Command) -> Server {
        self.inherit_passes();
        let mut server = Server::start(command);
        server.recording = self.recording.clone();
        server
    }

    /// A server that is in the middle of a measurement, and so tries no profiler. It ends with the server.
    pub fn busy_server(&self) -> Server {
        let mut server = self.server();
        let command = ["sh", "-c", "touch measuring; sleep 600"];
        server.call("baseline", serde_json::json!({"command": command, "estimate": {"seconds": 600}, "wait_s": 0}));
        super::wait_until(60, "the measurement starts", || self.path("measuring").exists());
        server
    }

    /// One that lacks what `denied` names, as tests/programs/deny.c takes it. As root, `is_ordinary` gives the project
    /// to `nobody`, and runs the server as that user.
    pub fn server_in_sandbox(&self, denied: &str, is_ordinary: bool) -> Server {
        Server::start(self.command_in_sandbox(denied, is_ordinary))
    }

    pub fn command_in_sandbox(&self, denied: &str, is_ordinary: bool) -> Command {
        let tools = self.path("tool-outputs/.state");
        self.inherit_passes();
        if !tools.join("deny").exists() {
            let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/deny.c");
            self.shell(&format!("cc '{source}' -o {}/deny", tools.display()));
        }
        let mut command = self.command_at(&tools.join("deny"));
        command.arg(denied).arg(for_any_user());
        if is_ordinary && is_root() {
            self.shell(&format!("chown -hR {NOBODY}:{NOBODY} ."));
            command.uid(NOBODY).gid(NOBODY).env("HOME", "/nonexistent");
        }
        command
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
        self.server_from(command)
    }

    /// The live processes, other than fermiscope's own, whose working directory is this project.
    pub fn processes(&self) -> Vec<String> {
        let here = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
        let here = here.filter(|process| fs::read_link(process.join("cwd")).is_ok_and(|cwd| cwd == self.folder.path()));
        let lines = here.filter_map(|process| fs::read_to_string(process.join("cmdline")).ok());
        lines.filter(|line| !line.ends_with("fermiscope\0")).collect()
    }
}
