//! `tracy-csvexport`, the only reader of the traces that Tracy saves.

use std::path::Path;

use crate::error::{Error, Result};
use crate::model::execution::Ending;
use crate::model::units::clip;
use crate::process::control::Control;
use crate::process::execute_whole;
use crate::process::plan::{Launch, Plan};

const PROGRAM: &str = "tracy-csvexport";
pub const HOW_TO_GET: &str = "Build it in the source of the same Tracy release (github.com/wolfpld/tracy) with `cmake -B \
    build -S csvexport && cmake --build build`, and put it on PATH.";

pub fn is_available() -> bool {
    which::which(PROGRAM).is_ok()
}

/// Writes each zone of `trace` to `csv`.
pub fn run(trace: &Path, csv: &Path, control: &Control) -> Result<()> {
    let program = which::which(PROGRAM).map_err(|_| {
        Error::unavailable(
            format!("A .tracy file needs `{PROGRAM}`, which is not on PATH."),
            format!("{HOW_TO_GET} Or pass the program as `command`, which needs no tool and gives frame times too."),
        )
    })?;
    // A supervisor keeps only so much of a program's output, so the shell sends it to the file. Paths stay arguments.
    let script = Path::new(r#"exec "$0" -u "$1" >"$2""#);
    let launch = Launch::of("/bin/sh".as_ref(), &["-c".as_ref(), script, &program, trace, csv]);
    let execution = execute_whole(&Plan::new(launch, 600.0), control)?;
    if execution.ending == Ending::Exited && execution.status() == Some(0) {
        return Ok(());
    }
    Err(Error::format(
        trace,
        format!(
            "{PROGRAM} {}: {:?}. It must be at least as new as the Tracy that saved the file.",
            execution.describe_exit(),
            clip(execution.stderr.tail.trim(), 400)
        ),
    ))
}
