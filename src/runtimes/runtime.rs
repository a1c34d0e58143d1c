//! What each runtime's folder states about it, and how its options are set.

use crate::model::language::Chore;
use crate::process::plan::Launch;

pub struct Runtime {
    /// Its usual name on PATH, and what makes that print its version.
    pub command: &'static str,
    pub version_argument: &'static str,
    /// Programs that are no interpreter and have none in their first line, and only ever start this one.
    pub starters: &'static [&'static str],
    /// Parts of the names of the native functions that do a chore.
    pub chores: &'static [(Chore, &'static [&'static str])],
    pub smoke: SmokeProgram,
}

/// A program with known answers. Its last argument is `time` or `heap`.
pub struct SmokeProgram {
    pub file: &'static str,
    pub bytes: &'static [u8],
    pub arguments: &'static [&'static str],
    /// Clears the project's own options, which are nothing to it.
    pub env: &'static [(&'static str, &'static str)],
}

/// Adds to what the user has in the variable. True if that was anything.
pub fn add_options(launch: &mut Launch, variable: &str, options: &str) -> bool {
    let users = launch.variable(variable);
    launch.env.insert(variable.into(), users.as_ref().map_or(options.into(), |users| format!("{users} {options}")));
    users.is_some()
}
