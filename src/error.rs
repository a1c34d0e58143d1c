//! Errors that reach the caller. Each names its cause and its remedy.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::model::notice::{Code, Notice};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Bad argument `{field}`: {problem}")]
    Argument { field: String, problem: String },
    /// Something that the job needs is absent or does not work.
    #[error("{cause} {remedy}")]
    Unavailable { cause: String, remedy: String },
    #[error("Cannot read {}: {problem}", path.display())]
    Format { path: PathBuf, problem: String },
    #[error("Cannot {action} {}: {source}.{}", path.display(), io_remedy(source))]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    /// The gate stops such a run. In a comparison, `side` says whose build it was.
    #[error("The {}build failed: {how}", side.map(|side| format!("{side} side's ")).unwrap_or_default())]
    BuildFailed { side: Option<&'static str>, how: String },
    /// A capture shows that the measurement itself failed. The gate calls such a run invalid.
    #[error("{}", .0.message)]
    Broken(Notice),
    #[error("The run was cancelled.")]
    Cancelled,
    #[error("Internal error in fermiscope: {0}. Please report it with the call that caused it.")]
    Internal(String),
}

impl Error {
    pub fn argument(field: impl Into<String>, problem: impl Into<String>) -> Self {
        Self::Argument { field: field.into(), problem: problem.into() }
    }

    pub fn unavailable(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::Unavailable { cause: cause.into(), remedy: remedy.into() }
    }

    pub fn format(path: &Path, problem: impl Into<String>) -> Self {
        Self::Format { path: path.into(), problem: problem.into() }
    }

    pub fn broken(code: Code, message: impl Into<String>) -> Self {
        Self::Broken(code.says(message))
    }

    pub fn internal(cause: impl ToString) -> Self {
        Self::Internal(cause.to_string())
    }

    /// With `change` made to the text that may quote the caller or a program.
    pub fn reworded(self, change: impl Fn(&str) -> String) -> Self {
        match self {
            Self::Argument { field, problem } => Self::Argument { field, problem: change(&problem) },
            Self::Unavailable { cause, remedy } => Self::Unavailable { cause: change(&cause), remedy: change(&remedy) },
            Self::Format { path, problem } => Self::Format { path, problem: change(&problem) },
            other => other,
        }
    }

    pub fn disk_full(path: &Path) -> Self {
        Self::Io { action: "write", path: path.into(), source: io::Error::from_raw_os_error(libc::ENOSPC) }
    }
}

fn io_remedy(error: &io::Error) -> &'static str {
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
            " The disk is full: free space with `fermiscope prune`, or point --outputs at another disk."
        }
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
            " Give this user access to it (for a shared outputs folder: chmod -R g+rwX), or use another path."
        }
        ErrorKind::NotFound => " Check the path; a relative one starts at the project.",
        _ => "",
    }
}

pub trait IoContext<T> {
    /// Says what was being done to which file.
    fn doing(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn doing(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Io { action, path: path.into(), source })
    }
}

/// Runs `work`, turning a panic into an error so that the caller always gets a reply.
pub fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
        Err(Error::internal(text.unwrap_or("a panic")))
    })
}
