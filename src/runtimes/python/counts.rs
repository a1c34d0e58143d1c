//! Counts a Python program's calls from inside, with the files in `agent`, and reads what they have recorded.

use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use itertools::Itertools;

use crate::binary::names::tidy_path;
use crate::error::{IoContext, Result};
use crate::model::builder::Managed;
use crate::model::language::Language;
use crate::model::profile::{FunctionId, Profile};
use crate::model::repeats::Watched;
use crate::process::plan::Launch;
use crate::runtimes::calls::CountedCalls;
use crate::runtimes::hooks::Hooks;

pub const CAPTURE: &str = "python-records";
/// Room for two million functions, of which only the part in use takes any.
const CAPACITY: u64 = 256 << 20;
const AGENT: [(&str, &[u8]); 3] = [
    ("fermiscope_state.py", include_bytes!("agent/fermiscope_state.py")),
    ("fermiscope_watch.py", include_bytes!("agent/fermiscope_watch.py")),
    ("fermiscope_hook.so", include_bytes!(concat!(env!("OUT_DIR"), "/python-calls.so"))),
];
/// The numbers at the start of hook.c's record, and its verdicts.
const NUMBERS: usize = 7;
const UNKNOWN: u64 = 0;
const FUNCTION: u64 = 1;
const PROCEDURE: u64 = 2;
const OF_NEW_ARGUMENTS: u64 = 3;

/// Has every Python of the run count its calls, and watch the arguments of those in a [`watch_list`].
pub fn add_agent(launch: &mut Launch, hooks: &Hooks, watched: &str) -> Result<()> {
    super::probes::add_agent(launch, hooks, &[&AGENT[..], &[("python-watched", watched.as_bytes())]].concat())?;
    let path = hooks.folder.join(CAPTURE);
    let create = || -> io::Result<()> {
        File::create(&path)?.set_len(CAPACITY)?;
        fs::set_permissions(&path, Permissions::from_mode(0o666))
    };
    create().doing("create", &path)
}

/// As the agent knows these functions: by the last part of the name, and the file.
pub fn watch_list(sampled: &Profile, functions: &[FunctionId]) -> String {
    let line = |&function: &FunctionId| {
        let name = sampled[function].bare_name().rsplit('.').next().unwrap_or_default();
        format!("{name}\t{}\n", sampled.module_of(function).path)
    };
    functions.iter().map(line).collect()
}

/// Moves the part of the records that is in use into a run's folder.
pub fn collect(hooks: &Hooks, into: &Path) -> Result<()> {
    let (from, to) = (hooks.folder.join(CAPTURE), into.join(CAPTURE));
    let copy = || {
        let (mut records, mut length) = (File::open(&from)?, [0; 8]);
        records.read_exact(&mut length)?;
        io::copy(&mut records.take(u64::from_ne_bytes(length)), &mut File::create(&to)?)
    };
    copy().map(drop).doing("write", &to)
}

/// Leaves out the functions of files in `agent_folder`.
pub fn read(mut records: &[u8], agent_folder: &Path) -> Profile {
    let mut counted = CountedCalls::default();
    while let Some((head, rest)) = records.split_at_checked(8 * NUMBERS) {
        let numbers = head.as_chunks().0.iter().map(|&bytes| u64::from_ne_bytes(bytes));
        let Some([calls, _, watched, distinct, millionths, verdict, length]) = numbers.collect_array() else { break };
        let Some((description, _)) = rest.split_at_checked(length as usize) else { break };
        records = rest.get(description.len().next_multiple_of(8)..).unwrap_or_default();
        let description = String::from_utf8_lossy(description);
        let Some((line, name, file)) = description.splitn(3, '\t').collect_tuple() else { continue };
        if calls == 0 || Path::new(file).starts_with(agent_folder) {
            continue;
        }
        let (name, file, line) = (&name.replace(".<locals>", ""), &tidy_path(file), line.parse().unwrap_or(0));
        let start =
            counted.builder.frame(Managed { language: Language::Python, name, file, line, first_line: Some(line) });
        counted.add_calls(start, calls);
        let (is_procedure, has_new_arguments) = (verdict == PROCEDURE, verdict == OF_NEW_ARGUMENTS);
        let seen = Watched { watched, distinct, share: millionths as f64 / 1e6, is_procedure, has_new_arguments };
        match verdict {
            UNKNOWN => {}
            FUNCTION | PROCEDURE | OF_NEW_ARGUMENTS => counted.add_repeat(start, None, seen),
            _ => counted.rule_out(start),
        }
    }
    counted.finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::builder::outline;

    fn record(calls: u64, verdict: u64, description: &str) -> Vec<u8> {
        let numbers = [calls, 0, 100, 5, 950_000, verdict, description.len() as u64];
        let mut bytes = [numbers.map(u64::to_ne_bytes).concat(), description.into()].concat();
        bytes.resize(bytes.len().next_multiple_of(8), 0);
        bytes
    }

    #[test]
    fn processes_add_up_and_any_of_them_rules_a_function_out() {
        let records = [
            record(300, FUNCTION, "4\tRates.of.<locals>.find\t/p/app.py"),
            record(50, FUNCTION, "9\tlog\t/p/app.py"),
            record(1, UNKNOWN, "1\tbegin\t/agent/sitecustomize.py"),
            record(200, FUNCTION, "4\tRates.of.<locals>.find\t/p/app.py"),
            record(50, 1 << 63, "9\tlog\t/p/app.py"),
            record(7, UNKNOWN, "20\tcut\t/p/app.py")[..60].to_vec(),
        ];
        let profile = read(&records.concat(), "/agent".as_ref());
        let repeats = profile.repeats.iter().map(|it| format!("\n{} {:?}", profile[it.function].name, it.seen));
        insta::assert_snapshot!(outline(&profile) + &repeats.collect::<String>());
    }
}
