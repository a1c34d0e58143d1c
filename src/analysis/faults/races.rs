//! Where Helgrind is known to be wrong. It knows only the pthread functions, so to it threads that keep order through
//! atomics or futexes seem to race.

use std::collections::BTreeSet;

use crate::analysis::source::body::{Body, identifiers};
use crate::analysis::source::{SourceCode, SourceText};
use crate::model::memory::{Fault, FaultKind, Part};
use crate::model::profile::{NodeId, Profile, SourceLine};

const ATOMICS: &str = "The program orders its threads with atomics, which Helgrind cannot see.";
const RUST: &str = "Rust's locks and channels rest on futexes and atomics, which Helgrind cannot see.";
const OPENMP: &str = "OpenMP's barriers and locks rest on futexes, which Helgrind cannot see.";
const LIBRARY: &str = "The library keeps order here with atomics, which Helgrind cannot see.";
const LEGAL: &str = "POSIX allows this, and Helgrind only finds it dubious.";
/// In lines. An atomic operation further off in a long function is taken to be about something else.
const REACH: u32 = 40;

fn is_atomic(word: &str) -> bool {
    ["atomic_", "__atomic_", "__sync_", "memory_order", "FUTEX_"].iter().any(|start| word.starts_with(start))
        || ["atomic", "_Atomic", "SYS_futex"].contains(&word)
}

/// Whether the function around `line` uses an atomic operation, or a variable that its file declares atomic.
fn uses_atomics(line: SourceLine, source: &SourceCode<'_>) -> bool {
    let is_atomic_in = |code: &str| !code.starts_with('#') && identifiers(code).any(is_atomic);
    // Only the parts of a large file that may declare one are parsed.
    let text = String::from_utf8_lossy((source.text)(line.file).map_or(&[], |it| it));
    let numbers = text.lines().zip(1..).filter(|(text, _)| is_atomic_in(text)).map(|(_, number)| number);
    let declarations =
        numbers.filter_map(|it| source.code(SourceLine { line: it, ..line })).filter(|it| is_atomic_in(it));
    let declared =
        |code: String| Some(identifiers(code.split(['=', ';', '{', '[', '(']).next()?).next_back()?.to_owned());
    let variables: BTreeSet<String> = declarations.filter(|it| !it.ends_with('{')).filter_map(declared).collect();
    let is_synchronising =
        |word: &str| is_atomic(word) || (variables.contains(word) && !["if", "while", "for"].contains(&word));
    let (body, own) = (source.function_around(line), source.code(line).unwrap_or_default());
    let near = body.iter().flat_map(Body::statements).filter(|(number, _)| number.abs_diff(line.line) <= REACH);
    near.map(|(_, code)| code).chain([&*own]).flat_map(identifiers).any(is_synchronising)
}

fn doubt_of_stack(profile: &Profile, leaf: NodeId, source: &SourceCode<'_>) -> Option<&'static str> {
    let frames = || profile.stack(leaf).map(|node| &profile[profile[node].location]);
    let mentions = |count: usize, signs: &[&str]| {
        frames().take(count).any(|it| {
            let file = it.source.map_or("", |source| &profile[source.file]);
            let names = [&*profile[it.function].name, file, profile.module_of(it.function).name()];
            names.iter().any(|name| signs.iter().any(|sign| name.contains(sign)))
        })
    };
    let own = frames().position(|it| it.source.is_some_and(|at| (source.text)(at.file).is_some()));
    let in_library = own.unwrap_or(4);
    let own_line = own.and_then(|index| frames().nth(index)?.source);
    match () {
        _ if mentions(usize::MAX, &["/rustc/", "std::sys::", "std::rt::"]) => Some(RUST),
        _ if mentions(usize::MAX, &["libgomp", "libomp", "_omp_fn"]) => Some(OPENMP),
        // These call the user's own code: an initialiser, or a destructor.
        _ if mentions(usize::MAX, &["call_once", "pthread_once", "_M_release", "_M_dispose"]) => Some(LIBRARY),
        _ if mentions(in_library, &["_Sp_counted", "shared_ptr", "__cxa_guard", "atomicity.h"]) => Some(LIBRARY),
        _ if mentions(in_library, &["atomic", "futex", "future", "libtbb"]) => Some(ATOMICS),
        _ => own_line.filter(|&line| uses_atomics(line, source)).map(|_| ATOMICS),
    }
}

/// For whole stacks, before they are blamed on the user's frames.
pub fn add_doubts(faults: &mut [Fault], profile: &Profile, text: SourceText<'_>) {
    let source = SourceCode::new(&profile.files, text);
    let doubt = |fault: &Fault| match fault.kind {
        FaultKind::Race => {
            [fault.stack].into_iter().chain(fault.part(Part::Rival)).find_map(|it| doubt_of_stack(profile, it, &source))
        }
        _ => fault.what.contains("dubious").then_some(LEGAL),
    };
    let doubts: Vec<_> = faults.iter().map(doubt).collect();
    // A lock that is made of atomics guards data anywhere in the program.
    let everywhere = doubts.iter().flatten().copied().find(|doubt| [ATOMICS, RUST].contains(doubt));
    for (fault, doubt) in faults.iter_mut().zip(doubts) {
        fault.doubt = doubt.or(everywhere.filter(|_| fault.kind == FaultKind::Race)).map(str::to_owned);
    }
}
