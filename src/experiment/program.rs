//! Finds a command's program, its input and its load, or says why they cannot be used.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::model::units::clip;
use crate::process::plan::{Launch, Load};
use crate::profilers::graal::launcher::install_hint;
use crate::spec::refuse_any;
use crate::spec::shared::{LoadArguments, RunArguments};
use crate::store::Store;

const DEFAULT_READY_S: f64 = 30.0;

/// Another process opens it, perhaps many times, and there `/dev/stdin` is something else.
pub fn find_stdin(path: &Path) -> Result<PathBuf> {
    let refuse = |problem: String| Error::argument("stdin_file", format!("cannot read {}: {problem}.", path.display()));
    let file = path.metadata().map_err(|error| refuse(error.to_string()))?;
    let real = path.canonicalize().unwrap_or_default();
    let is_device =
        ["null", "zero", "full", "random", "urandom"].iter().any(|name| real == Path::new("/dev").join(name));
    let is_disk = file.file_type().is_block_device();
    if !(real.is_file() || is_disk || (is_device && real == path)) {
        return Err(refuse("it is no regular file, and a pipe or a terminal can be read only once. Save the input to a file, and give that".into()));
    }
    std::fs::File::open(&real).map_err(|error| refuse(error.to_string()))?;
    Ok(if path.starts_with("/dev") || path.starts_with("/proc") { real } else { path.into() })
}

pub fn find_program(
    store: &Store,
    field: &str,
    command: &[String],
    cwd: &Path,
    path: Option<&String>,
) -> Result<PathBuf> {
    let fail = |problem: String| Error::argument(field, problem);
    let name = command
        .first()
        .filter(|name| !name.is_empty())
        .ok_or_else(|| fail("it needs a program, like [\"./app\", \"input\"].".into()))?;
    let found = if name.contains('/') {
        [cwd.join(name), store.resolve(name)].into_iter().find(|path| path.exists())
    } else {
        which::which_in(name, path.map(Into::into).or(std::env::var_os("PATH")), cwd).ok()
    };
    let shown = clip(name, 200);
    let Some(program) = found else {
        return Err(fail(match name {
            _ if name.contains(' ') => {
                format!("the program {shown:?} was not found. No shell splits it: give each word as its own item.")
            }
            _ if name.starts_with(['~', '$']) || name.contains('=') => {
                format!(
                    "the program {shown:?} was not found. No shell expands it: give its whole path, and variables in `env`."
                )
            }
            _ if name.contains('/') => {
                format!("the program {shown:?} was not found in {}. Build it, or correct the path.", cwd.display())
            }
            _ if cwd.join(name).is_file() => {
                format!("the program {shown:?} was not found on PATH. For the file here, write \"./{shown}\".")
            }
            _ => {
                let remedy = install_hint(name).unwrap_or("Install it, or give its path.");
                format!("the program {shown:?} was not found on PATH. {remedy}")
            }
        }));
    };
    if !program.metadata().is_ok_and(|file| crate::store::files::is_executable(&file)) {
        return Err(fail(format!(
            "{shown:?} is not an executable file. Use `chmod +x`, or put its interpreter first."
        )));
    }
    Ok(program.components().collect())
}

/// The command that drives a server. `beside` has the folder and the variables that it runs with.
pub fn find_load(store: &Store, arguments: &RunArguments, beside: &Launch) -> Result<Option<Load>> {
    let LoadArguments { command, ready_port, ready_output } = arguments.load.clone();
    crate::spec::refuse_any(
        &[("ready_port", ready_port.is_some() && !cfg!(target_os = "linux"))],
        "it needs Linux. Use `ready_output`.",
    )?;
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
