//! The classes and functions around a line. Before 3.11, a function's code knows only its own name.

use std::path::Path;

use rustc_hash::FxHashMap;

use crate::analysis::source::outline::Outline;
use crate::model::language::{PythonFrame, TOP_LEVEL};

/// By file. Parsing one takes longer than a thread may be paused for.
#[derive(Default)]
pub struct Scopes(FxHashMap<String, Outline>);

impl Scopes {
    /// `Parser.parse` for `parse`. The name stays as it is if the source does not bear it out.
    pub fn qualified(&mut self, PythonFrame { name, file, line, lacks_scopes, .. }: &PythonFrame) -> String {
        if !lacks_scopes || name == TOP_LEVEL {
            return name.clone();
        }
        let read = || Path::new(file).is_file().then(|| std::fs::read(file).ok()).flatten().unwrap_or_default();
        let outline = self.0.entry(file.clone()).or_insert_with(|| Outline::of_python(&read()));
        let mut path: Vec<&str> =
            outline.scopes_around(*line).map(|it| &*it.name).filter(|it| !it.is_empty()).collect();
        path.reverse();
        path.extend(name.starts_with('<').then_some(&**name));
        if path.last() == Some(&&**name) { path.join(".") } else { name.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gains_the_scopes_around_it() {
        let source = "class A:\n    def f(\n        self,\n    ):\n        if x:\n            [1 for _ in '''\ny''']\n# c\n        g()\nh()\n";
        let mut scopes = Scopes([("a.py".into(), Outline::of_python(source.as_bytes()))].into_iter().collect());
        let asked = [("f", 9), ("<listcomp>", 6), ("<module>", 10), ("other", 9), ("A", 1)];
        let frame = |(name, line): (&str, u32)| PythonFrame {
            name: name.into(),
            file: "a.py".into(),
            line,
            is_entry: true,
            lacks_scopes: true,
        };
        assert_eq!(asked.map(|it| scopes.qualified(&frame(it))), ["A.f", "A.f.<listcomp>", "<module>", "other", "A"]);
    }
}
