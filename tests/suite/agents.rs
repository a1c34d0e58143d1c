//! The code that runs inside a user's program must never hang it, and never fail unseen.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output};

use serde_json::json;

use crate::support::*;

/// Runs a shell command with a copy of one of our libraries as `./agent.so`. A hang ends in SIGKILL.
fn with_agent(project: &Project, library: &str, script: &str) -> Output {
    std::fs::copy(format!("{}/{library}", env!("OUT_DIR")), project.path("agent.so")).unwrap();
    let mut command = Command::new("timeout");
    command.args(["--signal=KILL", "60", "sh", "-c", &format!("exec {script}")]);
    command.current_dir(project.path("")).output().unwrap()
}

fn noted_faults(project: &Project) -> String {
    project.shell("find . -name 'agent.so.fault-*' -printf %l")
}

/// Stands in for gperftools. It prints `stop` when it is asked to write, and `written` when it has.
const PROFILER: &str = r#"
#include <signal.h>
#include <unistd.h>
volatile int is_locked, is_signalled_again;
static void sample(int number) { is_locked = 1; raise(SIGTERM); is_locked = 0; }
__attribute__((constructor)) static void start(void) { signal(SIGPROF, sample); }
void ProfilerStop(void) {
    write(1, "stop ", 5);
    if (is_signalled_again--) { sigset_t none = {0}; sigprocmask(SIG_SETMASK, &none, 0); raise(SIGTERM); }
    while (is_locked) pause();
    write(1, "written", 7);
}
"#;

/// What the profiler prints when `main` has this body. The program must die of SIGTERM.
fn flushed(body: &str) -> String {
    let project = Project::new();
    project.write("profiler.c", PROFILER);
    let head = "#include <sys/wait.h>\n#include <unistd.h>\nextern volatile int is_locked, is_signalled_again;";
    project.write("main.c", format!("{head}\nint main(void) {{ {body} }}"));
    project.shell("cc -shared -fPIC profiler.c -o profiler.so && cc main.c -Wl,--no-as-needed ./profiler.so -o main");
    let output = with_agent(&project, "flush.so", "env LD_PRELOAD=./agent.so:./profiler.so ./main");
    assert_eq!(output.status.signal(), Some(libc::SIGTERM), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn sigterm_waits_for_the_sample_that_is_being_taken() {
    assert_eq!(flushed("raise(SIGPROF);"), "stop written");
}

#[test]
fn a_second_sigterm_does_not_enter_the_profiler_again() {
    assert_eq!(flushed("is_signalled_again = 1; raise(SIGTERM);"), "stop written");
}

#[test]
fn a_forked_child_does_not_write_its_parents_samples() {
    assert_eq!(flushed("if (fork()) wait(0); raise(SIGTERM);"), "stop written");
}

#[test]
fn a_profiler_that_cannot_write_does_not_keep_the_program_alive() {
    let block_alarms = "sigset_t set = {0}; sigaddset(&set, SIGALRM); sigprocmask(SIG_BLOCK, &set, 0);";
    assert_eq!(flushed(&format!("{block_alarms} is_locked = 1; raise(SIGTERM);")), "stop ");
}

#[test]
fn python_runs_on_when_its_recorder_is_silent_or_gone() {
    for (has_mailbox, fault) in [(true, "the recorder stopped answering"), (false, "it could not reach the recorder")] {
        let project = Project::new();
        let namespace = std::fs::metadata("/proc/self/ns/pid").unwrap().ino();
        // The bell, the namespace, the interval and the patience in milliseconds, and then empty slots.
        let words = [0, namespace, 4096, 50].into_iter().chain([0; 1024]);
        has_mailbox.then(|| project.write("agent.so.mailbox", Vec::from_iter(words.flat_map(u64::to_ne_bytes))));
        let output =
            with_agent(&project, "python-heap.so", "env LD_PRELOAD=./agent.so /usr/bin/python3 -c 'print(6 * 7)'");
        assert_eq!((&output.stdout[..], &*noted_faults(&project)), (&b"42\n"[..], fault));
    }
}

#[test]
fn pythons_heap_needs_no_descriptor_and_no_short_path() {
    let project = Project::new();
    let without_files = "resource.setrlimit(resource.RLIMIT_NOFILE, (0, 0))";
    project.write(
        "app.py",
        format!("import resource\na = bytearray(9 << 20)\n{without_files}\nb = bytearray(19 << 20)\n"),
    );
    let (mut command, temporary) = (project.command(), project.path(&"long".repeat(40)));
    std::fs::create_dir(&temporary).unwrap();
    command.env("TMPDIR", temporary);
    let arguments = json!({"command": ["python3", "app.py"], "estimate": {"peak_bytes": 28e6}});
    let result = project.server_from(command).call("massif", arguments);
    assert!(result["sites"][0]["line"] == 4 && !warns(&result, "blind_spot"), "{result}");
}

#[test]
fn an_error_in_nodes_agent_is_a_warning_and_the_program_does_not_see_it() {
    let project = Project::new();
    let work = "globalThis.kept = new Array(1e6).fill(0.5); for (let i = 0; i < 4e7; i++) Math.random();";
    project.write("sound.js", work);
    project.write("broken.js", format!("{work} Object.fromEntries = () => {{ throw new Error('replaced') }};"));
    let mut server = project.server();
    for (tool, estimate) in
        [("cpu_sampler", json!({"seconds": 0.5, "hot_functions": []})), ("massif", json!({"peak_bytes": 8e6}))]
    {
        let mut run = |script| server.call(tool, json!({"command": ["node", script], "estimate": estimate}));
        let (sound, broken) = (run("sound.js"), run("broken.js"));
        assert!(!sound.to_string().contains("agent failed"), "{sound:#}");
        assert_mentions(&broken["warnings"].to_string(), &["agent failed in 1 process", "Error: replaced"]);
        assert!(!warns(&broken, "error_output"), "{broken:#}");
    }
}

#[test]
fn a_comparison_does_not_explain_a_change_by_what_a_failed_agent_saw() {
    let project = Project::new();
    let program = |steps| format!("for (let i = 0; i < {steps}; i++) Math.random(); Object.fromEntries = null;");
    project.write("old.js", program("2e7"));
    project.write("new.js", program("0"));
    let mut server = project.server();
    let baseline = json!({"command": ["node", "old.js"], "runs": 1, "estimate": {"seconds": 0.3}});
    let run = server.call("baseline", baseline)["run"].clone();
    let asked =
        json!({"baseline": run, "command": ["node", "new.js"], "metric": "cpu", "runs": 8, "estimate": {"speedup": 4}});
    assert_mentions(warning(&server.call("compare", asked), "not_profiled"), &["agent failed"]);
}

#[test]
fn a_jvm_runs_on_when_its_agent_has_no_log() {
    let project = Project::new();
    let output = with_agent(&project, "jvm-agent.so", "java -agentpath:$PWD/agent.so=0,absent -version");
    assert!(output.status.success(), "{output:?}");
    assert_eq!(noted_faults(&project), "its log could not be created");
}

/// Stands in for gperftools' heap profiler. `record` holds its lock until a fork has had time to begin.
const HEAP_PROFILER: &str = r#"
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>
static void (*hooks[3])(const void *, size_t);
static volatile int count, is_locked, has_locked;
static void record(const void *block, size_t size) { has_locked = is_locked = 1; usleep(50000); is_locked = 0; }
int MallocHook_AddNewHook(void (*hook)(const void *, size_t)) { hooks[count++] = hook; return 1; }
int MallocHook_AddDeleteHook(void (*hook)(const void *)) { return 1; }
void HeapProfilerStart(const char *file) { MallocHook_AddNewHook(record); }
void HeapProfilerStop(void) { if (is_locked) _exit(1); }
static void *allocate(void *block) { for (int it = 0; it < count; it++) hooks[it](block, 1); return block; }
int main(void) {
    pthread_t thread;
    int status;
    pthread_create(&thread, 0, allocate, 0);
    while (!has_locked) {}
    return fork() ? (wait(&status), status != 0) : 0;
}
"#;

#[test]
fn a_fork_never_inherits_the_heap_profilers_lock() {
    let project = Project::new();
    project.write("main.c", HEAP_PROFILER);
    project.shell("cc main.c -pthread -rdynamic -o main");
    let output = with_agent(&project, "follow.so", "env LD_PRELOAD=./agent.so FERMISCOPE_HEAP_FILES=heap. ./main");
    assert!(output.status.success(), "{output:?}");
}

#[test]
fn a_fork_that_cannot_be_marked_is_noted() {
    let project = Project::new();
    with_agent(&project, "follow.so", "env LD_PRELOAD=./agent.so FERMISCOPE_HEAP_FILES=absent/heap. sh -c '(:); :'");
    assert_eq!(noted_faults(&project), "a fork that it cannot follow could not be marked");
}
