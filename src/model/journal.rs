//! What a program asked of others, and where its event loop waited. No value of the user's is kept.

use serde::{Deserialize, Serialize};

use super::handles::NodeId;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Journal {
    pub subjects: Vec<Subject>,
    /// In the order of their starts.
    pub spans: Vec<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SpanKind {
    Sqlite,
    Postgresql,
    Mysql,
    Http,
    Redis,
    Process,
    /// A task or a promise waited.
    Await,
    /// The event loop got no turn.
    Hold,
}

impl SpanKind {
    pub fn is_sql(self) -> bool {
        matches!(self, Self::Sqlite | Self::Postgresql | Self::Mysql)
    }

    pub fn is_operation(self) -> bool {
        !matches!(self, Self::Await | Self::Hold)
    }

    /// As a result names it.
    pub fn name(self) -> String {
        if self.is_sql() { "sql".into() } else { super::units::name_of(self) }
    }

    pub fn plural(self) -> &'static str {
        match self {
            Self::Sqlite | Self::Postgresql | Self::Mysql => "queries",
            Self::Http => "HTTP requests",
            Self::Redis => "Redis commands",
            Self::Process => "child processes",
            Self::Await | Self::Hold => "waits",
        }
    }
}

/// What the agents put before a statement that one call runs for many rows, or a script of many.
pub const IN_BULK: &str = "FOR EACH ROW ";

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Subject {
    pub kind: SpanKind,
    /// With `?` for each value.
    pub text: String,
}

impl Subject {
    /// Where it is longer than `most`, `columns` first takes the place of those that it selects.
    pub fn in_brief(&self, most: usize, columns: &str) -> String {
        let list = regex::regex!(r"(?i)^(select(?: distinct)?) [^()]{40,}? from ");
        let text = if self.text.len() > most {
            list.replace(&self.text, format!("$1 {columns} FROM "))
        } else {
            (&self.text).into()
        };
        super::units::clip(&text, most)
    }
}

/// Times are those of the samples.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Span {
    pub subject: u32,
    pub stack: Option<NodeId>,
    pub tid: u32,
    /// The request, task or call of the user's that it was part of. It means nothing in another thread.
    pub unit: u64,
    pub start: u64,
    pub end: u64,
    /// It was still going when the recording ended.
    pub is_open: bool,
}

impl Span {
    pub fn length(&self) -> f64 {
        self.end.saturating_sub(self.start) as f64
    }
}

impl Journal {
    pub fn subject_of(&self, span: &Span) -> &Subject {
        &self.subjects[span.subject as usize]
    }

    pub fn spans_of(&self, kind: SpanKind) -> impl Iterator<Item = &Span> + Clone {
        self.spans.iter().filter(move |span| self.subject_of(span).kind == kind)
    }
}
