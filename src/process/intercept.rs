//! Stands where Cargo or Go would start a program that they have built, and notes how they would have started it.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::plan::{Launch, own_variables};

pub const SUBCOMMAND: &str = "__intercept";

/// The arguments are a folder for the notes, a folder for a copy of the program or `-`, and the program's own.
pub fn main() -> ExitCode {
    let words: Vec<String> = std::env::args_os().skip(2).map(|word| word.to_string_lossy().into()).collect();
    let [notes, copies, argv @ ..] = &words[..] else { return ExitCode::from(2) };
    match note(notes.as_ref(), Some(copies.as_ref()).filter(|_| copies != "-"), argv) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("fermiscope: cannot keep {argv:?}: {error}");
            ExitCode::FAILURE
        }
    }
}

fn note(notes: &Path, copies: Option<&Path>, argv: &[String]) -> io::Result<()> {
    let cwd = std::env::current_dir()?;
    let mut program = cwd.join(argv.first().ok_or(io::ErrorKind::InvalidInput)?);
    // Go runs the tests of several packages at once, so the name is of the package's folder.
    let name = format!("{:08x}", crc32fast::hash(cwd.as_os_str().as_encoded_bytes()));
    if let Some(folder) = copies.map(|copies| copies.join(&name)) {
        let copy = folder.join(program.file_name().unwrap_or_default());
        std::fs::create_dir_all(&folder)?;
        let _ = std::fs::remove_file(&copy);
        std::fs::copy(std::mem::replace(&mut program, copy.clone()), copy)?;
    }
    let argv = [program.to_string_lossy().into()].into_iter().chain(argv[1..].iter().cloned()).collect();
    let order = if copies.is_some() { 0 } else { notes.read_dir()?.count() };
    let launch = Launch { program, argv, cwd, env: own_variables().collect(), stdin: None };
    std::fs::write(notes.join(format!("{order:05}-{name}")), serde_json::to_vec(&launch)?)
}

/// In the order in which they were started, each with the variables that the server lacks.
pub fn read(notes: &Path) -> Vec<Launch> {
    let mut paths: Vec<PathBuf> = notes.read_dir().into_iter().flatten().flatten().map(|note| note.path()).collect();
    paths.sort();
    let read = |path: &PathBuf| {
        let mut launch: Launch = serde_json::from_slice(&std::fs::read(path).ok()?).ok()?;
        launch.env.retain(|name, value| std::env::var(name).ok().as_ref() != Some(value));
        Some(launch)
    };
    paths.iter().filter_map(read).collect()
}
