//! What else differs between the two sides of a comparison.

use std::path::Path;

use super::comparison::Input;
use super::side::Side;
use crate::binary::build_facts::BuildFacts;
use crate::binary::shipped::Binary;
use crate::experiment::workload::Workload;
use crate::model::notice::{Code, Notice};
use crate::model::units::{clip, command_line};
use crate::process::machine::Machine;
use crate::runtimes::expected::interpreter_line;
use crate::store::Store;
use crate::store::kinds;
use crate::store::secrets::{MASK, Secrets, looks_secret};
use crate::store::tree::files::{Stamp, Tree};

/// `then` is the baseline's machine. Without `knows_edits`, the old side has the project's present files.
pub fn warnings(then: Option<&Machine>, [old, new]: [&Side; 2], knows_edits: bool) -> Vec<Notice> {
    let (now, mut notices) = (Machine::describe(), Vec::new());
    if let Some(then) = then.filter(|then| (&then.cpu, &then.kernel, then.cores) != (&now.cpu, &now.kernel, now.cores))
    {
        notices.push(Code::MachineChanged.says(format!(
            "The baseline was taken on {} ({} cores, Linux {}). Both sides ran here, so the ratio holds, but not the baseline's own times.",
            then.cpu, then.cores, then.kernel
        )));
    }
    let [old_compiler, new_compiler] = [old, new].map(compiler);
    if let Some((old, new)) = old_compiler.zip(new_compiler).filter(|(old, new)| old != new) {
        notices.push(Code::FlagsChanged.says(format!(
            "The build changed from `{}` to `{}`. Unless that is your change, rebuild as before.",
            clip(&old, 200),
            clip(&new, 200)
        )));
    }
    if let Some(name) =
        old.workload.interpreter().filter(|it| !knows_edits && Some(it) == new.workload.interpreter().as_ref())
    {
        notices.push(Code::WrapperProcess.says(format!(
            "On both sides `{name}` runs the files that are on disk now. Only the difference between the two commands is measured, and no edit to code that they share."
        )));
    }
    notices
}

fn compiler(side: &Side) -> Option<String> {
    let binary = side.workload.interpreter().is_none().then(|| Binary::open(&side.workload.launch.program).ok())??;
    BuildFacts::stated(&binary).compilers.first().cloned()
}

/// Whether the user has changed code that the new side ran, since the project was copied as `present`.
pub fn since_start(new: &Side, inputs: &[Input], present: &Tree) -> Option<Notice> {
    let runs = inputs.iter().filter_map(|input| input.first_runs.as_ref()).map(|[_, new]| &new.accesses);
    let read =
        runs.chain([&new.built]).flat_map(|it| &it.read).filter_map(|it| it.strip_prefix(&new.view.paths.copy).ok());
    let mut code = read.filter_map(|path| Some((path, present.files.get(path).filter(|it| it.is_runnable(path))?)));
    let (path, _) = code.find(|(path, then)| {
        present.root.join(path).symlink_metadata().is_ok_and(|it| Stamp::from(&it) != then.stamp)
    })?;
    Some(Code::BinaryChanged.says(format!(
        "{} changed during the comparison. This result is for the version that was there at its start: compare again for the newer one.",
        clip(&path.to_string_lossy(), 200)
    )))
}

/// A lock file that differs says that the sides should have had different dependencies.
pub fn of_dependencies(edits: &[String]) -> Option<Notice> {
    let lock = edits.iter().find(|path| kinds::pins_dependencies(path.as_ref()))?;
    Some(Code::DependenciesDiffer.says(format!(
        "{lock} differs, and both sides use the dependencies that are installed now. If those are the change, give a `build` that installs them in the project."
    )))
}

fn is_program(path: &Path) -> bool {
    kinds::is_code(path) || kinds::is_product(path) || path.ends_with("Cargo.toml")
}

/// What a program is given to do: its arguments and input, with each file known by its content.
fn task(store: &Store, workload: &Workload, side: &Side) -> Vec<String> {
    let launch = &workload.launch;
    let content = |path: &Path| store.describe_file(&side.view.paths.in_copy(path), true).and_then(|file| file.sha256);
    // An interpreter's first file is the program, which is what should differ.
    let is_direct = workload.interpreter().is_none() || interpreter_line(&launch.program).is_some();
    let script = launch.argv.iter().skip(1).find(|word| !is_direct && launch.cwd.join(word).is_file());
    let words = launch.argv.iter().skip(1).filter(|&word| Some(word) != script);
    let stdin = launch.stdin.iter().map(|path| content(path).unwrap_or_else(|| store.show(path)));
    let data = |word: &String| content(&launch.cwd.join(word)).filter(|_| !is_program(word.as_ref()));
    // The load is the work, even if it is code.
    let of_load = workload.load.iter().flat_map(|load| &load.launch.argv);
    let of_load = of_load
        .map(|word| launch.cwd.join(word))
        .filter(|it| launch.argv.iter().all(|word| launch.cwd.join(word) != *it));
    words
        .map(|word| data(word).unwrap_or(word.clone()))
        .chain(stdin)
        .chain(of_load.filter_map(|it| content(&it)))
        .collect()
}

/// Both commands as a shell would take them, if the two sides were given different work.
pub fn workloads(
    store: &Store,
    secrets: &Secrets,
    sides: [&Side; 2],
    [old, new]: [&Workload; 2],
) -> Option<[String; 2]> {
    let has_other_folder = old.launch.cwd != new.launch.cwd;
    let shown = |side: &Workload, other: &Workload| {
        let launch = &side.launch;
        let variables = launch.env.iter().filter(|(name, value)| other.launch.env.get(*name) != Some(value));
        let variables =
            variables.map(|(name, value)| format!("{name}={}", if looks_secret(name, value) { MASK } else { value }));
        let words = secrets.mask_words(&variables.chain(launch.argv.clone()).collect::<Vec<_>>());
        let folder = if has_other_folder { format!("cd {} && ", store.show(&launch.cwd)) } else { String::new() };
        let input = launch.stdin.as_ref().map(|path| format!(" < {}", store.show(path))).unwrap_or_default();
        folder + &command_line(&words) + &input
    };
    let is_same = task(store, old, sides[0]) == task(store, new, sides[1]);
    (!is_same || old.launch.env != new.launch.env).then(|| [shown(old, new), shown(new, old)])
}
