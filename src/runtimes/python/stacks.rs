//! Makes one stack of a thread's Python frames and its native ones.
//!
//! The interpreter's own machinery counts as the statement that it carries out. What stays is what a Python
//! programmer knows by name: built-ins, extension modules, the C library and the runtime's chores.

use rustc_hash::FxHashMap;

use super::native::{Role, roles};
use crate::binary::symbolize::Symbolized;
use crate::formats::frames::in_language;
use crate::model::builder::ProfileBuilder;
use crate::model::language::{Chore, Language, PythonFrame, PythonStacks};
use crate::model::ownership::{is_agents_wrapper, is_language_runtime};
use crate::model::profile::*;
use crate::model::rewrite::rename_waits;
use crate::model::waiting::Reason;

const PYTHON: Language = Language::Python;

/// Of a profile that has just been read. One without Python stacks stays as it is.
pub fn merge(Symbolized { mut profile, binaries }: Symbolized) -> Symbolized {
    let PythonStacks { frames, stand_ins } = std::mem::take(&mut profile.python);
    if stand_ins.is_empty() {
        return Symbolized { profile, binaries };
    }
    let mut merger = Merger { roles: roles(&profile, &binaries), builder: ProfileBuilder::extending(profile) };
    let mut pairs = Vec::from_iter(stand_ins);
    pairs.sort_unstable_by_key(|(_, stand_in)| *stand_in);
    let merge = |((native, numbers), stand_in): ((NodeId, Vec<u32>), NodeId)| {
        let python: Vec<&PythonFrame> = numbers.iter().filter_map(|&number| frames.get(number as usize)).collect();
        (stand_in, merger.stack(native, &python))
    };
    let merged: FxHashMap<NodeId, NodeId> = pairs.into_iter().map(merge).collect();
    for sample in merger.builder.profile.series.iter_mut().flat_map(|series| &mut series.samples) {
        sample.node = merged.get(&sample.node).copied().unwrap_or(sample.node);
    }
    super::pools::charge_to_callers(&mut merger.builder);
    let mut profile = merger.builder.profile;
    rename_waits(&mut profile, reason_at);
    Symbolized::pruned(profile, binaries)
}

struct Merger {
    builder: ProfileBuilder,
    /// Of the functions that the profile had at first.
    roles: Vec<Role>,
}

impl Merger {
    fn role(&self, location: LocationId) -> &Role {
        self.roles.get(self.builder.profile[location].function.index()).unwrap_or(&Role::Foreign)
    }

    fn is_extensions(&self, location: LocationId) -> bool {
        let module = self.builder.profile.module_of(self.builder.profile[location].function);
        *self.role(location) == Role::Foreign && module.kind == ModuleKind::File && !is_language_runtime(&module.path)
    }

    /// Both stacks are innermost first.
    fn stack(&mut self, leaf: NodeId, python: &[&PythonFrame]) -> NodeId {
        let profile = &self.builder.profile;
        let mut native: Vec<LocationId> = profile.stack(leaf).map(|node| profile[node].location).collect();
        let is_whole = native.pop_if(|root| profile[profile[*root].function].kind == FunctionKind::Marker).is_none();
        if python.is_empty() && native.iter().all(|&it| *self.role(it) == Role::Foreign) {
            return leaf;
        }
        // Before each call of the evaluator: the native frames that its innermost Python frame has called.
        let mut callees: Vec<&[LocationId]> = native.split(|&it| *self.role(it) == Role::Evaluator).collect();
        let calls: Vec<&[&PythonFrame]> = python.split_inclusive(|frame| frame.is_entry).collect();
        let (evaluators, mut merged) = (callees.len() - 1, Vec::new());
        if python.is_empty() {
            // An extension's own threads and callbacks enter the interpreter with no frame.
            merged.extend(callees[0].iter().filter(|&&it| self.is_extensions(it)));
            merged.push(self.builder.chore(PYTHON, if evaluators > 0 { Chore::Unseen } else { Chore::StartOrExit }));
        } else if evaluators > calls.len() {
            // A call of the evaluator was just beginning or ending, and had no frame.
            callees.drain(..evaluators - calls.len());
        } else if evaluators < calls.len() && is_whole {
            // A part of the evaluator has no name, so only what lies beyond the interpreter can be placed.
            callees = vec![&native[..native.iter().take_while(|&&it| *self.role(it) == Role::Foreign).count()]];
        }
        for (index, call) in calls.iter().enumerate() {
            self.add_native(callees.get(index).copied().unwrap_or_default(), &mut merged);
            call.iter().for_each(|frame| self.add_python(frame, &mut merged));
        }
        self.builder.stack(merged.into_iter().rev()).unwrap_or(leaf)
    }

    fn add_python(&mut self, frame: &PythonFrame, merged: &mut Vec<LocationId>) {
        // Unless the time is its own.
        if is_agents_wrapper(&frame.file) && !merged.is_empty() {
            return;
        }
        if Chore::of_python_file(&frame.file).is_none() {
            merged.push(in_language(&mut self.builder, PYTHON, &frame.name, &frame.file, frame.line.max(1)));
            return;
        }
        let [import, exec] = [self.builder.chore(PYTHON, Chore::Import), self.builder.built_in(PYTHON, "exec")];
        merged.pop_if(|last| *last == exec);
        if merged.last() != Some(&import) {
            merged.push(import);
        }
    }

    /// Of the native frames between two Python frames, or beyond the last.
    fn add_native(&mut self, innermost_first: &[LocationId], merged: &mut Vec<LocationId>) {
        let mut kept = Vec::new();
        for (index, &location) in innermost_first.iter().enumerate().rev() {
            let profile = &self.builder.profile;
            let is_called_by_the_interpreter =
                innermost_first.get(index + 1).is_none_or(|&it| *self.role(it) != Role::Foreign);
            let function = profile[location].function;
            let in_the_c_library = is_language_runtime(&profile.module_of(function).path);
            let chore = match self.role(location).clone() {
                // Nothing else in the interpreter waits for a condition.
                Role::Foreign
                    if is_called_by_the_interpreter && profile[function].name.contains("pthread_cond_timedwait") =>
                {
                    Chore::WaitForGil
                }
                // What started the thread.
                Role::Foreign
                    if in_the_c_library
                        && innermost_first[..index].iter().any(|&it| *self.role(it) != Role::Foreign) =>
                {
                    continue;
                }
                Role::Foreign => {
                    kept.push(location);
                    continue;
                }
                Role::BuiltIn(name) => {
                    kept.push(self.builder.built_in(PYTHON, &name));
                    continue;
                }
                Role::Chore(chore) => chore,
                Role::Evaluator | Role::Machinery => continue,
            };
            kept.push(self.builder.chore(PYTHON, chore));
            break;
        }
        kept.dedup();
        merged.extend(kept.into_iter().rev());
    }
}

/// Python builds its locks, conditions and joins on one kind of semaphore, so only its frames tell them apart.
fn reason_at(profile: &Profile, leaf: NodeId) -> Option<Reason> {
    let functions = profile.stack(leaf).map(|node| profile.function_at(node));
    let mut known = functions.skip_while(|&it| is_language_runtime(&profile.module_of(it).path));
    let innermost = known.next().filter(|&it| profile[it].language.is_some())?;
    let caller = [innermost].into_iter().chain(known).find(|&it| !profile.module_of(it).path.starts_with('['))?;
    let waits_for_news = ["threading.py", "queue.py", "queues.py", "synchronize.py", "thread.py"];
    Some(match profile[innermost].bare_name() {
        name if name == Chore::WaitForGil.name() => Reason::Lock,
        _ if waits_for_news.contains(&profile.module_of(caller).name()) => Reason::Condition,
        _ => Reason::Lock,
    })
}
