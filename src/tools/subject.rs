//! What a tool measures, where that may be a command or an existing file.

use serde_json::Value;

use super::import::Import;
use super::workload::{RunArguments, Workload};
use crate::error::{Error, Result};
use crate::store::Store;

pub enum Subject {
    Command(Box<Workload>),
    File(Box<Import>),
}

impl Subject {
    pub fn new(
        store: &Store,
        command: Option<&[String]>,
        file: Option<&str>,
        arguments: &RunArguments,
    ) -> Result<Self> {
        match (command, file) {
            (Some(command), None) => Ok(Self::Command(Workload::new(store, command, arguments)?.into())),
            (None, Some(file)) => Ok(Self::File(Import::new(store, file).into())),
            _ => Err(Error::argument(
                "command",
                "give either `command`, to run a program, or `file`, to read existing output.",
            )),
        }
    }

    /// The result to give instead, if the gate is holding the run that made the file.
    pub fn withheld(&mut self, store: &Store) -> Option<Result<Value>> {
        if let Self::File(import) = self { import.withheld(store) } else { None }
    }

    pub fn workload(&self) -> Option<&Workload> {
        if let Self::Command(workload) = self { Some(workload) } else { None }
    }

    pub fn default_name(&self) -> String {
        match self {
            Self::Command(workload) => workload.default_name(),
            Self::File(import) => import.default_name(),
        }
    }
}
