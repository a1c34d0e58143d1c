//! The types that say what a result's field holds, and so how it is shown. In JSON each is the bare value.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::units::{Amount, significant};

/// Makes a wrapper of each name, around the type that it usually holds, and the `Style` that stands for it.
macro_rules! styles {
    ($($(#[$doc:meta])* $name:ident($usual:ty),)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Style {
            Plain,
            /// A list of [`Notice`](super::notice::Notice), which needs no wrapper.
            Notices,
            $($(#[$doc])* $name,)*
        }

        impl Style {
            /// Each with the name that its wrapper gives to serde.
            pub const NAMED: &[(Self, &str)] = &[(Self::Notices, "Notices"), $((Self::$name, stringify!($name))),*];
        }

        $(
            #[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize, JsonSchema)]
            pub struct $name<T = $usual>(pub T);

            impl<T> std::ops::Deref for $name<T> {
                type Target = T;
                fn deref(&self) -> &T {
                    &self.0
                }
            }

            impl<T: std::fmt::Display> std::fmt::Display for $name<T> {
                fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                    self.0.fmt(out)
                }
            }
        )*
    };
}

styles! {
    Seconds(f64),
    Milliseconds(f64),
    Nanoseconds(f64),
    /// For a field whose name is the unit, which text then does not repeat.
    BareNanoseconds(f64),
    PerSecond(f64),
    Bytes(u64),
    /// A percentage of a whole. A table on a page draws it as a bar.
    Share(f64),
    /// A percentage that is a change or a position.
    Percent(f64),
    /// In the unit of the document's metric.
    Cost(Amount),
    /// In the `RowUnit` beside it.
    RowCost(Amount),
    RowUnit(super::units::Unit),
    /// Old over new, in whatever decides a comparison.
    Gain(f64),
    WorstGain(f64),
    BestGain(f64),
    CpuGain(f64),
    /// The most that a change could give.
    GainCeiling(f64),
    /// What a change is likely to give.
    ExpectedGain(f64),
    /// A number that names something, and so has no separators.
    Id(u32),
    /// Shown as one place with the `FileName` beside it.
    LineNumber(u32),
    /// Indents the `FunctionName` beside it.
    Depth(usize),
    FileName(String),
    FunctionName(String),
    /// A line of source, or an instruction.
    SourceText(String),
    /// Any other name or code of the user's.
    Verbatim(String),
    /// What a program printed.
    Printed(String),
    /// A code of ours, which people read as words.
    Term(String),
    /// Words of ours, with code in backticks.
    Prose(String),
    /// The same, for where something else happened. It is never cut down to a tag.
    Elsewhere(String),
    /// Makes a paragraph of its row in text, and a card on a page.
    Paragraph(String),
    /// Makes a card of its row on a page.
    Rationale(String),
    /// A path or an argument, which would be of no use if it were shortened.
    Exact(String),
    /// A short list that leads to the answer, and so keeps all its rows.
    Essential(Vec<String>),
}

impl Cost {
    pub fn of(amount: f64) -> Self {
        Self(Amount(amount))
    }
}

pub fn ms(ns: f64) -> Milliseconds {
    Milliseconds(significant(ns / 1e6, 6))
}
