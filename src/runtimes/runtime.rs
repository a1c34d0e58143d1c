//! What each runtime's folder states about it.

use crate::model::language::Chore;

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

/// A program with known answers. Its last argument is `time`, `heap` or, where they can be counted, `calls`.
pub struct SmokeProgram {
    pub file: &'static str,
    pub bytes: &'static [u8],
    pub arguments: &'static [&'static str],
    /// Clears the project's own options, which are nothing to it.
    pub env: &'static [(&'static str, &'static str)],
}
