//! What a tool makes of a run that the gate has released. It is saved, so a run always reads as it first did.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::model::notice::NextCall;
use crate::report::document::{Omitted, Outcome};
use crate::report::fields::Group;
use crate::report::markdown::Table;
use crate::report::wording::cells::Wording;
use crate::report::wording::verdict::Headline;
use crate::store::run::Run;

pub const FILE: &str = "result.json";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Findings<F = Group> {
    pub summary: String,
    /// The tool's own result fields. A field that a release adds must be one that earlier files can lack.
    pub fields: F,
    pub next: Vec<NextCall>,
    pub omitted: Vec<Omitted>,
    /// Further files in the run's folder, by their key in `saved`.
    pub files: BTreeMap<String, String>,
    /// The body of the full report, where that says more than the fields do.
    #[serde(skip)]
    pub report: Option<String>,
}

/// What a tool's fields come to, and how they are best shown.
#[derive(Default)]
pub struct Outline {
    /// `None` for a tool that gives no verdict.
    pub headline: Option<Headline>,
    pub outcome: Outcome,
    pub wording: Wording,
    /// For a Markdown summary, the most important first.
    pub tables: Vec<Table>,
}

impl Findings {
    pub fn new(summary: String, fields: impl Serialize) -> Self {
        Self { summary, fields: Group::of(fields), ..Self::default() }
    }

    pub fn attach(&mut self, run: &Run, key: &str, name: &str, content: Option<Vec<u8>>) -> Result<()> {
        if let Some(content) = content {
            run.write(name, &content)?;
            self.files.insert(key.into(), name.into());
        }
        Ok(())
    }
}
