//! Puts the counts of a further run on the functions of a sampled profile.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::analysis::costs::Costs;
use crate::analysis::costs::calls::calls_by_function;
use crate::binary::names::{plain, plain_of};
use crate::model::language::Language;
use crate::model::profile::*;
use crate::model::repeats::Watched;

#[derive(Default)]
pub struct CallCounts {
    /// By function. Empty if nothing was counted.
    pub calls: Vec<Option<u64>>,
    pub repeats: Vec<Repeating>,
    /// Breakpoints give one count for all instances of a native function, and put it on one of them.
    pub joins_instances: bool,
}

pub struct Repeating {
    pub callee: Callee,
    pub calls: u64,
    pub seen: Watched,
}

#[derive(Clone, PartialEq)]
pub enum Callee {
    Function(FunctionId),
    /// Its cost is that of the lines that call it.
    BuiltIn {
        name: String,
        lines: Vec<SourceLine>,
    },
}

impl CallCounts {
    /// From the runs that `count_calls` has added to the profile: those at one size, or those of its main figures.
    pub fn within(sampled: &Profile, size: Option<u64>) -> Self {
        let size = size.or(sampled.counted.first().and_then(|main| main.size));
        let counted = sampled.counted.iter().filter(|it| it.size == size).map(|it| &it.profile);
        Self { joins_instances: true, ..Self::of(sampled, counted) }
    }

    pub fn of<'a>(sampled: &Profile, counted: impl IntoIterator<Item = &'a Profile>) -> Self {
        let mut counts = Self::default();
        for counted in counted {
            let Some(series) = counted.default_series() else { continue };
            let calls = calls_by_function(&Costs::new(counted, series));
            counts.calls.resize(sampled.functions.len(), None);
            for (function, same) in sampled.function_ids().zip(counterparts(sampled, counted)) {
                let sum = same.iter().filter_map(|it| calls[it.index()]).reduce(u64::saturating_add);
                counts.calls[function.index()] = counts.calls[function.index()].or(sum);
                let repeat = counted.repeats.iter().find(|it| same == [it.function] && it.site.is_none());
                let callee = Callee::Function(function);
                counts.repeats.extend(repeat.zip(sum).map(|(it, calls)| Repeating { callee, calls, seen: it.seen }));
            }
            counts.repeats.extend(built_ins(sampled, counted, &calls));
        }
        counts
    }

    pub fn of_function(&self, function: FunctionId) -> Option<u64> {
        *self.calls.get(function.index())?
    }

    /// `None` if its count includes the calls of other instances that were sampled.
    pub fn of_instance(&self, sampled: &Profile, id: FunctionId) -> Option<u64> {
        let (calls, function) = (self.of_function(id)?, &sampled[id]);
        let is_instance = |it: &&Function| it.module == function.module && plain_of(it) == plain_of(function);
        let is_joined = self.joins_instances && function.language.is_none();
        (!is_joined || sampled.functions.iter().filter(is_instance).count() == 1).then_some(calls)
    }
}

/// One for each built-in, with those of its lines that mostly repeat.
fn built_ins(sampled: &Profile, counted: &Profile, calls: &[Option<u64>]) -> Vec<Repeating> {
    let in_sampled = |site: LocationId| {
        let at = counted[site].source?;
        Some(SourceLine { file: FileId::at(sampled.files.iter().position(|it| *it == counted[at.file])?), ..at })
    };
    let repeating = counted.repeats.iter().filter(|it| it.seen.share >= 0.5);
    let sites = repeating.filter_map(|it| Some((it.function, (in_sampled(it.site?)?, it.seen)))).into_group_map();
    let join = |(function, sites): (FunctionId, Vec<(SourceLine, Watched)>)| {
        let callee =
            Callee::BuiltIn { name: counted[function].name.clone(), lines: sites.iter().map(|it| it.0).collect() };
        Some(Repeating {
            callee,
            calls: calls[function.index()]?,
            seen: sites.iter().map(|it| it.1).reduce(Watched::and)?,
        })
    };
    sites.into_iter().sorted_by_key(|it| it.0).filter_map(join).collect()
}

#[derive(PartialEq, Eq, Hash)]
enum Identity<'a> {
    Code(&'a str, &'a std::ops::Range<u64>),
    /// A file, and the last part of a name. Older Pythons know no more of it.
    Script(&'a str, &'a str),
    Name(String),
}

/// The best first.
fn identities(profile: &Profile, id: FunctionId) -> Vec<Identity<'_>> {
    let (function, module) = (&profile[id], profile.module_of(id));
    match function.language {
        Some(Language::Python | Language::JavaScript) => {
            vec![Identity::Script(&module.path, function.bare_name().rsplit('.').next().unwrap_or_default())]
        }
        _ if function.kind == FunctionKind::Inlined => Vec::new(),
        _ if profile.guest.is_some() && !function.full_name.is_empty() => {
            vec![Identity::Name(function.full_name.clone())]
        }
        _ => {
            let code = function.range.as_ref().map(|range| Identity::Code(module.name(), range));
            code.into_iter().chain([Identity::Name(plain(&function.name))]).collect()
        }
    }
}

/// By function of `sampled`: the functions of `counted` that it stands for.
pub fn counterparts(sampled: &Profile, counted: &Profile) -> Vec<Vec<FunctionId>> {
    let known = counted.function_ids().flat_map(|id| identities(counted, id).into_iter().map(move |it| (it, id)));
    let known: FxHashMap<Identity<'_>, Vec<FunctionId>> = known.into_group_map().into_iter().collect();
    let mut lines = vec![Vec::new(); sampled.functions.len()];
    for location in sampled.locations.iter().filter(|it| sampled[it.function].language == Some(Language::Python)) {
        lines[location.function.index()].extend(location.source.map(|source| source.line));
    }
    let find = |id: FunctionId| {
        let function = &sampled[id];
        let alike = identities(sampled, id).iter().find_map(|it| known.get(it)).into_iter().flatten().copied();
        match function.language {
            // Its samples say only which lines have run.
            Some(Language::Python) => {
                let alike = alike.filter(|&it| function.bare_name().ends_with(counted[it].bare_name()));
                let around = |&line: &u32| {
                    let earlier = alike.clone().filter(|&it| counted[it].first_line <= Some(line));
                    earlier.max_by_key(|&it| counted[it].first_line)
                };
                lines[id.index()].iter().filter_map(around).unique().collect()
            }
            Some(Language::JavaScript) => alike.filter(|&it| counted[it].first_line == function.first_line).collect(),
            // Where both know the code, a name proves nothing.
            _ => alike
                .filter(|&it| {
                    function.range.is_none()
                        || counted[it].range.as_ref().is_none_or(|it| Some(it) == function.range.as_ref())
                })
                .take(1)
                .collect(),
        }
    };
    sampled.function_ids().map(find).collect()
}
