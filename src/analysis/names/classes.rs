//! Finds the classes of JavaScript's methods, which V8 names without them.

use crate::analysis::source::{SourceCode, SourceText};
use crate::model::language::Language;
use crate::model::profile::{Profile, SourceLine};

/// Gives each such method the full name `Class.method`.
pub fn qualify(profile: &mut Profile, text: SourceText<'_>) {
    let (source, mut is_done) = (SourceCode::new(&profile.files, text), vec![false; profile.functions.len()]);
    for location in &profile.locations {
        let function = &mut profile.functions[location.function.index()];
        let start =
            function.first_line.zip(location.source).filter(|_| function.language == Some(Language::JavaScript));
        let is_new = start.is_some() && !std::mem::replace(&mut is_done[location.function.index()], true);
        let Some((line, inside)) = start.filter(|_| is_new) else { continue };
        let has_classes = text(inside.file).is_some_and(|it| memchr::memmem::find(it, b"class ").is_some());
        if let Some(class) =
            has_classes.then(|| source.class_of(function.bare_name(), SourceLine { line, ..inside })).flatten()
        {
            function.full_name = format!("{class}.{}", function.bare_name());
        }
    }
}
