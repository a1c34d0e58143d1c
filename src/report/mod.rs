//! Presentation: text, pages, flame graphs, and the size that a result may have.

pub mod budget;
pub mod chart;
pub mod document;
pub mod export;
pub mod fields;
pub mod flame;
pub mod html;
pub mod markdown;
pub mod table;
pub mod text;
pub mod wording;
