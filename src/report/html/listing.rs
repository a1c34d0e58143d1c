//! Source, instructions or a diff, shaded by cost or by change.

use crate::model::units::clip;

#[derive(Default)]
pub struct CodeLine {
    /// Its place in the file or function. A jump shows as a gap.
    pub position: usize,
    pub label: String,
    pub percent: Option<f64>,
    /// With all that it calls, where that is more.
    pub total_percent: Option<f64>,
    pub text: String,
    pub aside: String,
    /// Its number in the listed file, by which the page links to it.
    pub number: Option<u32>,
    pub mark: Option<Mark>,
}

/// Its name is the line's class.
#[derive(Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    Added,
    Removed,
    Fault,
}

pub struct Listing {
    pub(super) title: String,
    pub(super) note: String,
    pub(super) lines: Vec<CodeLine>,
}

impl Listing {
    pub fn new(title: &str, note: String, mut lines: Vec<CodeLine>) -> Self {
        lines.iter_mut().for_each(|line| line.aside = clip(&line.aside, 80));
        Self { title: clip(title, 1000), note, lines }
    }

    /// Runs of adjacent lines.
    pub(super) fn passages(&self) -> impl Iterator<Item = &[CodeLine]> {
        self.lines.chunk_by(|line, next| line.position + 1 == next.position)
    }

    pub(super) fn is_diff(&self) -> bool {
        self.lines.iter().any(|line| matches!(line.mark, Some(Mark::Added | Mark::Removed)))
    }
}

fn share(percent: f64) -> String {
    if percent < 0.05 { "<0.1%".into() } else { format!("{percent:.1}%") }
}

impl CodeLine {
    /// From 0 to 1. The root lets a line of a few percent show.
    pub(super) fn heat(&self) -> Option<f64> {
        Some((self.percent? / 100.0).clamp(0.0, 1.0).sqrt())
    }

    /// What stands before its number.
    pub(super) fn margin(&self) -> String {
        match (self.mark, self.percent, self.total_percent) {
            (Some(Mark::Added), ..) => "+".into(),
            (Some(Mark::Removed), ..) => "−".into(),
            (_, Some(own), _) => share(own),
            (.., Some(total)) => format!("({})", share(total)),
            _ => String::new(),
        }
    }
}
