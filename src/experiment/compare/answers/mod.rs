//! Whether both sides give the same answer: what they print, and the files that they write.

pub mod answer;
pub mod content;
pub mod expected;
