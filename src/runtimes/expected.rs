//! The runtime that a command will run, as far as can be told before it does.

use std::fs::File;
use std::path::Path;

use super::registry;
use crate::binary::go::is_go_program;
use crate::model::language::Language;
use crate::model::ownership::{LAUNCHERS, SHELLS, is_foreign};
use crate::process::machine::start_of;
use crate::process::plan::Launch;

/// What follows `#!` in a script.
pub fn interpreter_line(program: &Path) -> Option<String> {
    Some(start_of(program, 256)?.strip_prefix("#!")?.lines().next()?.trim().into())
}

fn is_elf(program: &Path) -> bool {
    start_of(program, 4).is_some_and(|start| start == "\x7fELF")
}

fn name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

fn by_name(path: &str) -> Option<Language> {
    let is_started_by_it = |language: &Language| registry::of(*language).starters.contains(&name(path));
    Language::of_interpreter(path).or(Language::ALL.into_iter().find(is_started_by_it))
}

fn of_program(program: &Path) -> Option<Language> {
    let by_first_line = || interpreter_line(program)?.split_whitespace().find_map(by_name);
    let is_go = || program.is_file() && File::open(program).is_ok_and(|file| is_go_program(&file));
    // A native program of the user's own may be called anything.
    let is_native = is_elf(program) && !program.parent().is_some_and(|it| it.ends_with("bin"));
    by_name(&program.to_string_lossy())
        .filter(|_| !is_native)
        .or_else(by_first_line)
        .or_else(|| is_go().then_some(Language::Go))
}

/// Of the command's own program.
pub fn language(launch: &Launch) -> Option<Language> {
    of_program(&launch.program)
}

/// Also of what a shell, a shell script or a launcher names. Of several the last, as the others prepare for it.
/// None if it also names a native program of the user's.
pub fn language_behind_wrappers(launch: &Launch) -> Option<Language> {
    let program = launch.program.to_string_lossy();
    let is_wrapper = SHELLS.iter().chain(&LAUNCHERS).any(|it| *it == name(&program));
    let script = |path: &Path| {
        start_of(path, 16 << 10).filter(|it| it.starts_with("#!") || path.extension().is_some_and(|it| it == "sh"))
    };
    let mut texts: Vec<String> = launch.argv.iter().skip(1).filter(|_| is_wrapper).cloned().collect();
    texts.extend(
        script(&launch.program).into_iter().chain(texts.clone().iter().filter_map(|it| script(&launch.cwd.join(it)))),
    );
    let lines = texts.iter().flat_map(|text| text.lines()).filter(|line| !line.trim_start().starts_with('#'));
    let words = lines.flat_map(|line| line.split(|c: char| c.is_whitespace() || "\"';&|()`".contains(c)));
    let of_word = |word: &str| if word.starts_with("./") { of_program(&launch.cwd.join(word)) } else { by_name(word) };
    let is_users_native = |word: &str| {
        let path = launch.cwd.join(word);
        word.contains('/') && !is_foreign(word) && is_elf(&path) && of_program(&path).is_none()
    };
    language(launch).or_else(|| words.clone().rev().find_map(of_word).filter(|_| !words.clone().any(is_users_native)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_command_is_told_by_its_words() {
        let native = std::env::current_exe().unwrap();
        for (script, expected) in [
            ("cd web && npm test".into(), Some(Language::JavaScript)),
            ("python3 make_input.py; java -jar app.jar".into(), Some(Language::Java)),
            (format!("{} | python3 plot.py", native.display()), None),
            ("sort words".into(), None),
        ] {
            let launch =
                Launch { program: "/bin/sh".into(), argv: vec!["sh".into(), "-c".into(), script], ..Launch::default() };
            assert_eq!(language_behind_wrappers(&launch), expected, "{:?}", launch.argv);
        }
    }
}
