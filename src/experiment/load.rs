//! The command that drives a server, checked.

use super::program::find_program;
use crate::error::Result;
use crate::process::plan::{Launch, Load};
use crate::spec::refuse_any;
use crate::spec::shared::{LoadArguments, RunArguments};
use crate::store::Store;

const DEFAULT_READY_S: f64 = 30.0;

/// `beside` has the folder and the variables that it runs with.
pub fn of(store: &Store, arguments: &RunArguments, beside: &Launch) -> Result<Option<Load>> {
    let LoadArguments { command, ready_port, ready_output } = arguments.load.clone();
    let Some(argv) = command else {
        let given = [("ready_port", ready_port.is_some()), ("ready_output", ready_output.is_some())];
        return refuse_any(&given, "it says when `load` starts. Give that too.").map(|()| None);
    };
    let program = match (find_program(store, "load", &argv, &beside.cwd, beside.env.get("PATH")), argv.first()) {
        (Err(_), Some(name)) if arguments.build.is_some() && name.contains('/') => beside.cwd.join(name),
        (found, _) => found?,
    };
    Ok(Some(Load {
        launch: Launch { program, argv, stdin: None, ..beside.clone() },
        duration_s: arguments.duration_s,
        ready_port,
        ready_output,
        ready_within_s: arguments.timeout_s.unwrap_or(DEFAULT_READY_S),
        marker: None,
    }))
}
