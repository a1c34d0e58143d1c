//! The runtime of each language.

use super::runtime::Runtime;
use super::{go, java, node, python};
use crate::model::language::Language;

pub fn of(language: Language) -> &'static Runtime {
    match language {
        Language::Python => &python::RUNTIME,
        Language::JavaScript => &node::RUNTIME,
        Language::Java => &java::RUNTIME,
        Language::Go => &go::RUNTIME,
    }
}
