//! Has the project's own Python or Node time a snippet.
//!
//! A harness reads the snippets from one file. It writes what their first calls showed to a second, and its batches to a third.

use std::path::Path;

use serde::Deserialize;

use super::batches::BATCHES;
use crate::error::Result;
use crate::process::plan::Launch;
use crate::runtimes::{node, python};
use crate::spec::timing::{Language, Microbench};
use crate::store::run::Run;

pub const FIRST_CALLS: &str = "first-calls.json";
const SNIPPETS: &str = "snippets.json";

#[derive(Deserialize)]
pub struct FirstCalls {
    /// Of `code`, and of `variant` if there is one.
    pub nanoseconds: Vec<f64>,
    /// `None` if they give nothing that can be compared.
    pub are_equal: Option<bool>,
}

impl FirstCalls {
    pub fn read(run: &Run) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(run.path(FIRST_CALLS)).ok()?).ok()
    }
}

/// That of an environment in the project, unless another one is active.
pub fn usual_python(project: &Path) -> String {
    let mut own =
        [".venv/bin/python", "venv/bin/python"].into_iter().filter(|_| std::env::var_os("VIRTUAL_ENV").is_none());
    own.find(|it| project.join(it).exists()).unwrap_or("python3").into()
}

/// `interpreter` has no arguments yet.
pub fn program(task: &Microbench, mut interpreter: Launch, run: &mut Run) -> Result<Launch> {
    run.write_json(SNIPPETS, task)?;
    let path = |name: &str| run.path(name).to_string_lossy().into_owned();
    interpreter.argv.extend(task.flags.iter().flatten().cloned());
    if task.language == Language::Python {
        run.write("bench.py", python::MICROBENCH.as_bytes())?;
        interpreter.argv.push(path("bench.py"));
    } else {
        // Only a module on stdin imports from the working folder.
        let module = format!("{}\n;await globalThis[Symbol.for('fermiscope')]((text) => eval(text));\n", task.setup);
        run.write("setup.mjs", module.as_bytes())?;
        run.write("bench.cjs", node::MICROBENCH.as_bytes())?;
        interpreter.stdin = Some(run.path("setup.mjs"));
        interpreter.argv.extend(["--require".into(), path("bench.cjs"), "--input-type=module".into(), "-".into()]);
    }
    interpreter.argv.extend([SNIPPETS, FIRST_CALLS, BATCHES].map(path));
    run.record.profiler.get_or_insert_default().argv.clone_from(&interpreter.argv);
    Ok(interpreter)
}
