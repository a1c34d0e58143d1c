//! Valgrind fixes the main thread's stack when it starts, and takes a large frame for a switch to another stack.

use rustix::process::{Resource, getrlimit};

use crate::binary::elf::Elf;
use crate::process::machine;
use crate::process::plan::Launch;

const SMALLEST: u64 = 1 << 20;
/// For a stack without a limit, or one that the command may raise.
const LARGEST: u64 = 1 << 30;
const SWITCHES: [&str; 8] =
    ["swapcontext", "makecontext", "jump_fcontext", "co_switch", "mco_resume", "coro_transfer", "acosw", "aco_resume"];

/// Whether it is known to use coroutines that have stacks of their own.
pub fn switches_stacks(elf: &Elf) -> bool {
    SWITCHES.iter().any(|name| elf.has_symbol(name))
}

pub fn flags(launch: &Launch) -> Vec<String> {
    let program = Elf::open(&launch.program).ok();
    let mut texts = launch.argv.iter().cloned().chain(program.is_none().then(|| machine::text(&launch.program)));
    let is_shell =
        launch.program.file_name().is_some_and(|it| crate::model::ownership::SHELLS.iter().any(|name| it == *name));
    let may_raise = texts.any(|text| text.contains("ulimit") || text.contains("prlimit"))
        || program.iter().any(|elf| {
            !is_shell && ["setrlimit", "setrlimit64", "prlimit", "prlimit64"].iter().any(|it| elf.imports(it))
        });
    let size = getrlimit(Resource::Stack).current.filter(|_| !may_raise).unwrap_or(LARGEST).clamp(SMALLEST, LARGEST);
    // Stacks that lie closer together than the largest frame are taken for one.
    let frame = (!program.as_ref().is_some_and(switches_stacks)).then(|| format!("--max-stackframe={size}"));
    [format!("--main-stacksize={size}")].into_iter().chain(frame).collect()
}
