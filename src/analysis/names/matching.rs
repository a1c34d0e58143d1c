//! Which functions a name that a person typed refers to.

use itertools::Itertools;

use crate::analysis::costs::{Amounts, Costs, under};
use crate::binary::derived::host_of_closure;
use crate::binary::names::{plain, plain_method, plain_of};
use crate::model::language::Language;
use crate::model::profile::{FunctionId, FunctionKind, NodeId, Profile};
use crate::model::units::clip;

/// Whether `asked` names this function: in full, by the end of its path, or by its type. Both are [`plain`].
fn is_named(name: &str, asked: &str) -> bool {
    let ends_path = |path: &str| {
        path.strip_suffix(asked).is_some_and(|rest| rest.is_empty() || rest.ends_with([':', '.', '/', '#', '$']))
    };
    let by_type = || {
        asked.starts_with(char::is_uppercase)
            && name.rsplit_once("::").or(name.rsplit_once('.')).is_some_and(|(owner, _)| ends_path(owner))
    };
    ends_path(name) || by_type() || c_library_name(name) == c_library_name(asked)
}

/// What a programmer calls the C library's inner names: `memcpy` for `__memmove_avx_unaligned_erms`.
pub fn c_library_name(name: &str) -> &str {
    let mut inner = name;
    for prefix in ["__GI_", "__libc_", "_int_", "__ieee754_", "_IO_", "___", "__"] {
        inner = inner.strip_prefix(prefix).unwrap_or(inner);
    }
    if inner.len() < name.len() {
        let variants = ["_avx", "_sse", "_ssse", "_evex", "_erms", "_fma", "_generic", "_simd", "_sve", "_aarch64"];
        inner = &inner[..variants.iter().filter_map(|variant| inner.find(variant)).min().unwrap_or(inner.len())];
    }
    match inner {
        "memmove" => "memcpy",
        "malloc2" => "malloc",
        "calloc2" => "calloc",
        "cfree" => "free",
        _ if name.starts_with("_int_free") => "free",
        other => other,
    }
}

/// For each function, inlined ones too, whether any of `names` refers to it.
pub fn mark(profile: &Profile, names: &[String]) -> Vec<bool> {
    let [symbols, methods] = [plain, plain_method].map(|plain| Vec::from_iter(names.iter().map(|name| plain(name))));
    let matches = |id: FunctionId| {
        let (name, asked) = (plain_of(&profile[id]), if profile[id].language.is_some() { &methods } else { &symbols });
        // A script's function is also asked for with its module or class before it, which its frame may lack.
        let is_scripts = matches!(profile[id].language, Some(Language::Python | Language::JavaScript));
        let method = Some(&*profile[id].full_name).filter(|it| is_scripts && !it.is_empty());
        let with_owner = |asked: &str| {
            let names_a_class = asked.rsplit('.').nth(1).is_some_and(|it| it.starts_with(char::is_uppercase));
            (is_scripts && is_named(asked, method.filter(|_| names_a_class).unwrap_or(&name)))
                || method.is_some_and(|it| is_named(it, asked))
        };
        let is_clipped = |asked: &str| profile[id].bare_name().ends_with("...") && asked.starts_with(&name);
        let program = profile[id].name.strip_prefix("[short runs of ").and_then(|it| it.strip_suffix(']'));
        let host = program.map_or_else(|| host_of_closure(&name), str::to_owned);
        // A symbol's suffix that we do not know is one all the same.
        let is_symbol = profile[id].language.is_none() && profile[id].range.is_some();
        let stem = name.split('.').next().filter(|it| is_symbol && !is_entry_point(it)).unwrap_or(&name);
        let all = || [&name, &host, stem].into_iter().chain(profile[id].aliases.iter().map(String::as_str));
        profile[id].kind != FunctionKind::Marker
            && asked.iter().any(|it| all().any(|name| is_named(name, it)) || with_owner(it) || is_clipped(it))
    };
    profile.function_ids().map(|id| !names.is_empty() && matches(id)).collect()
}

/// The functions whose calls count as calls of `name`. An exact name excludes its inner forms, which it calls.
pub fn mark_calls(profile: &Profile, name: &str) -> Vec<bool> {
    let is_real = |id: FunctionId| profile[id].kind != FunctionKind::Inlined;
    let exact: Vec<bool> = profile
        .function_ids()
        .map(|id| is_real(id) && [&profile[id].name, profile[id].bare_name()].contains(&name))
        .collect();
    if exact.contains(&true) {
        exact
    } else {
        profile.function_ids().zip(mark(profile, &[name.into()])).map(|(id, named)| named && is_real(id)).collect()
    }
}

/// A frame at the root of a thread. A stack that has one is whole.
pub fn is_entry_point(name: &str) -> bool {
    matches!(
        name.trim_start_matches('_').trim_end_matches(".abi0"),
        "main"
            | "start"
            | "libc_start_main"
            | "libc_start_main_impl"
            | "libc_start_call_main"
            | "(below main)"
            | "start_thread"
            | "clone"
            | "clone3"
            | "GI___clone"
            | "GI___clone3"
            | "thread_start"
            | "ret_from_fork"
            | "runtime.goexit"
            | "runtime.main"
            | "dl_start"
            | "dl_start_user"
            | "runtime.mstart"
            | "runtime.mcall"
            | "runtime.rt0_go"
            | "ret_from_fork_asm"
            | "cpu_startup_entry"
            | "start_wqthread"
    )
}

/// A frame that is on every stack whatever the program does, so that naming it predicts nothing.
pub fn only_starts_the_program(name: &str) -> bool {
    // Go's `main.partition` is no part of `main`.
    let name = plain_method(name);
    let runtime =
        ["std::rt::", "std::panic", "std::sys::backtrace::", "std::thread::", "core::ops::function::", "core::panic::"];
    is_entry_point(&name)
        || name.ends_with("::main")
        || name.ends_with(".main")
        || name.ends_with("::thread_start")
        || matches!(name.as_str(), "<module>" | "<main>" | ":program" | "TopLevelExceptionHandler")
        || name == "execute_native_thread_routine"
        || runtime.iter().any(|prefix| name.starts_with(prefix))
}

/// How a profile bears out a claim that some functions are hot.
pub struct Claim {
    /// Of the total, in or under the named functions.
    pub share: f64,
    /// The costliest function outside them, with its share.
    pub rival: Option<(FunctionId, f64)>,
}

pub fn weigh_claim(costs: &Costs<'_>, names: &[String]) -> Claim {
    let profile = costs.profile;
    let named = mark(profile, names);
    let with_callees = |id: FunctionId| named[id.index()] && !only_starts_the_program(&profile[id].name);
    let with_callees: Vec<bool> = profile.function_ids().map(with_callees).collect();
    let covered = under(profile, &with_callees);
    let is_claimed = |node: NodeId| covered[node.index()] || named[profile.function_at(node).index()];
    let mut claimed = costs.sum_where(is_claimed);
    for edge in &costs.series.edges {
        if with_callees[profile[edge.call_site].function.index()] && !named[edge.callee.index()] {
            claimed += edge.weight;
        }
    }
    let stated = profile.function_ids().filter(|id| with_callees[id.index()]).map(|id| costs.stated_total(id));
    let stated = stated.fold(0.0, f64::max);
    // Without stacks, any other function may be one of their callees.
    let knows_callees = costs.series.edges.is_empty() && stated <= claimed;
    claimed = claimed.max(stated);
    let others = costs.leaves().filter(|&(node, _)| !is_claimed(node) && knows_callees);
    let rival = others.map(|(node, weight)| (profile.function_at(node), weight)).largest();
    Claim { share: costs.share(claimed).min(1.0), rival: rival.map(|(function, cost)| (function, costs.share(cost))) }
}

/// The candidates that look most like `name`, best first.
pub fn nearest<'a>(name: &str, candidates: impl Iterator<Item = &'a str>, count: usize) -> Vec<&'a str> {
    let name = clip(name, 200);
    let likeness = |candidate: &str| {
        strsim::jaro_winkler(&name, candidate)
            .max(strsim::jaro_winkler(&name, candidate.rsplit("::").next().unwrap_or_default()))
    };
    let scored = candidates.map(|candidate| (likeness(candidate), candidate)).filter(|(score, _)| *score > 0.7);
    scored.sorted_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1))).dedup().take(count).map(|it| it.1).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::builder::profile_of;

    #[test]
    fn a_claim_counts_callees_but_not_those_of_main() {
        let profile = profile_of(&[
            "_start;main 2",
            "_start;main;app::Parser::parse;scan.constprop.0 60",
            "_start;main;render;__memmove_avx_unaligned_erms 38",
        ]);
        let costs = Costs::new(&profile, &profile.series[0]);
        for (name, share) in [
            ("parse", 0.6),
            ("Parser::parse(int)", 0.6),
            ("Parser", 0.6),
            ("scan", 0.6),
            ("memcpy", 0.38),
            ("main", 0.02),
            ("_start", 0.0),
            ("arse", 0.0),
            ("app", 0.0),
        ] {
            assert_eq!(weigh_claim(&costs, &[name.into()]).share, share, "{name}");
        }
    }

    #[test]
    fn a_name_that_is_too_long_to_show_still_matches() {
        let path = format!("{}Table::find", "a_namespace::".repeat(12));
        for full in [path.clone(), format!("store::Table<{}int>::find(int)", "long, ".repeat(30))] {
            let mut profile = profile_of(&["main;f 1"]);
            (profile.functions[1].name, profile.functions[1].full_name) = (clip(&full, 140), full.clone());
            for asked in ["find", "Table::find", &full] {
                assert_eq!(mark(&profile, &[asked.into()]), [false, true], "{asked}");
            }
            assert_eq!(mark(&profile, &["insert".into()]), [false, false]);
        }
    }
}
