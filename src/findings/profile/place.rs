//! Where in the user's source a row is.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::saved::SavedProfile;
use crate::model::profile::{NodeId, SourceLine};
use crate::model::style::{FileName, FunctionName, LineNumber, SourceText};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Place {
    pub file: Option<FileName>,
    pub line: Option<LineNumber>,
}

impl Place {
    pub fn new(file: Option<String>, line: Option<u32>) -> Self {
        Self { file: file.map(FileName), line: line.map(LineNumber) }
    }

    pub fn of(saved: &SavedProfile<'_>, source: Option<SourceLine>) -> Self {
        Self::new(source.map(|source| saved.sources.path(source.file).into()), source.map(|source| source.line))
    }

    pub fn known(&self) -> Option<(&str, u32)> {
        Some((self.file.as_ref()?, *self.line?))
    }

    /// `app.c:12`
    pub fn label(&self) -> Option<String> {
        self.known().map(|(file, line)| format!("{file}:{line}"))
    }

    /// ` at app.c:12`, or nothing.
    pub fn suffix(&self) -> String {
        self.label().map(|label| format!(" at {label}")).unwrap_or_default()
    }
}

/// The end of a stack that a block or a fault is blamed on.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Site {
    pub function: FunctionName,
    #[serde(flatten)]
    pub place: Place,
    pub text: Option<SourceText>,
}

impl Site {
    pub fn of(saved: &SavedProfile<'_>, stack: NodeId) -> Self {
        let location = &saved.profile[saved.profile[stack].location];
        Self {
            function: FunctionName(saved.name(location.function)),
            place: Place::of(saved, location.source),
            text: location.source.and_then(|line| saved.sources.text(line)).map(SourceText),
        }
    }

    /// `` `parse` at app.c:12 ``
    pub fn label(&self) -> String {
        format!("`{}`{}", self.function, self.place.suffix())
    }
}
