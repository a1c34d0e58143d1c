//! Tiny guest programs with a known answer.

use crate::analysis::costs::Costs;
use crate::analysis::costs::calls::call_count;
use crate::analysis::names::matching;
use crate::model::profile::Profile;
use crate::profilers::profiler::SmokeOutcome;

pub const HOT: &str = "known_hot";
const CALLS: u64 = 100;
pub const CONTRACT: &str = "It must call a function `known_hot` exactly 100 times, and spend about a second in loops there and little elsewhere.";

pub struct Language {
    launchers: &'static [&'static str],
    /// Of what the launcher runs.
    pub extension: &'static str,
    pub source_extension: &'static str,
    pub program: &'static str,
    /// Its tracer counts functions only along with statements.
    pub traces_only_statements: bool,
}

const LANGUAGES: [Language; 5] = [
    Language {
        launchers: &["lli"],
        extension: "bc",
        source_extension: "c",
        program: "unsigned known_hot(unsigned x) { for (int i = 0; i < 300000; i++) x = x * 31 + i; return x; }\n\
                  int main(void) { unsigned x = 1; for (int i = 0; i < 100; i++) x = known_hot(x); return 0; }\n",
        traces_only_statements: false,
    },
    Language {
        launchers: &["graalpy", "graalpython", "python", "pypy"],
        extension: "py",
        source_extension: "py",
        program: "def known_hot(x):\n    for i in range(20000):\n        x = (x * 31 + i) % 65521\n    return x\n\
                  x = 1\nfor _ in range(100):\n    x = known_hot(x)\n",
        traces_only_statements: true,
    },
    Language {
        launchers: &["js", "graaljs", "node"],
        extension: "js",
        source_extension: "js",
        program: "function known_hot(x) { for (let i = 0; i < 1000000; i++) x = (x * 31 + i) % 65521; return x; }\n\
                  let x = 1;\nfor (let i = 0; i < 100; i++) x = known_hot(x);\n",
        traces_only_statements: false,
    },
    Language {
        launchers: &["truffleruby", "ruby"],
        extension: "rb",
        source_extension: "rb",
        program: "def known_hot(x)\n  i = 0\n  x = (x * 31 + i) % 65521 while (i += 1) < 1000000\n  x\nend\n\
                  x = 1\n100.times { x = known_hot(x) }\n",
        traces_only_statements: false,
    },
    Language {
        launchers: &["Rscript"],
        extension: "R",
        source_extension: "R",
        program: "known_hot <- function(x) {\n  for (i in 1:200000) x <- (x * 31 + i) %% 65521\n  x\n}\n\
                  x <- 1\nfor (i in 1:100) x <- known_hot(x)\n",
        traces_only_statements: false,
    },
];

/// `python3.12` and `lli-19` are `python` and `lli`.
pub fn of_launcher(name: &str) -> Option<&'static Language> {
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || matches!(c, '.' | '-'));
    LANGUAGES.iter().find(|language| language.launchers.contains(&name))
}

pub fn of_file(path: &str) -> Option<&'static Language> {
    let (_, extension) = path.rsplit_once('.')?;
    LANGUAGES.iter().find(|language| language.extension == extension)
}

pub fn check(profile: &Profile) -> SmokeOutcome {
    let costs = Costs::new(profile, profile.default_series().ok_or("It recorded nothing.")?);
    let is_hot = matching::mark_calls(profile, HOT);
    if !costs.series.sampled {
        let calls = call_count(&costs, &is_hot);
        return if calls == CALLS { Ok(()) } else { Err(format!("It counted {calls} calls of `{HOT}`. {CONTRACT}")) };
    }
    // A language's start-up can outweigh the program, so only the program's own file competes.
    let rows = costs.functions();
    let Some(hot) = rows.iter().find(|row| is_hot[row.function.index()] && row.samples >= 5) else {
        return Err(format!("It has under 5 samples in `{HOT}`. {CONTRACT}"));
    };
    let file = hot.line.map(|line| line.file);
    match rows.iter().find(|row| row.own > hot.own && row.line.map(|line| line.file) == file) {
        Some(rival) => Err(format!("It ranked `{}` above `{HOT}`. {CONTRACT}", profile[rival.function].name)),
        None => Ok(()),
    }
}
