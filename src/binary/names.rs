//! Function names for people: demangled, short, and still unique.

use rustc_hash::FxHashMap;

use super::derived::without_suffixes;
use crate::model::language::Language;
use crate::model::ownership::{is_foreign, is_language_runtime};
use crate::model::profile::{Function, FunctionKind, Profile, without_distinction};
use crate::model::units::clip;

const LONGEST_NAME: usize = 140;

#[derive(Debug, PartialEq, Eq)]
pub struct Names {
    pub short: String,
    /// Empty when it would equal `short`.
    pub full: String,
}

/// From a C, C++ or Rust symbol, mangled or not.
pub fn of_symbol(symbol: &str) -> Names {
    // mold's names for its stubs.
    if let Some(target) = symbol.strip_suffix("$plt").or(symbol.strip_suffix("$pltgot")) {
        return Names { short: format!("{}@plt", of_symbol(target).short), full: String::new() };
    }
    let full = demangle(symbol);
    let short = clip(&shorten(&full), LONGEST_NAME);
    if let Some(short) = super::cython::demangle(&short) {
        return Names { short, full: String::new() };
    }
    Names { full: if full == short { String::new() } else { full }, short }
}

/// From a name that has no parameters or templates to lose.
pub fn verbatim(name: &str) -> Names {
    let short = clip(name, LONGEST_NAME);
    Names { full: if short == name { String::new() } else { name.into() }, short }
}

fn demangle(symbol: &str) -> String {
    // Older Rust names are also valid C++ ones, but for their hash, and C++ ones would lose their parameters here.
    let is_rust = symbol.starts_with("_R") || symbol.contains("17h");
    if let Some(name) = is_rust.then(|| rustc_demangle::try_demangle(symbol).ok()).flatten() {
        return format!("{name:#}");
    }
    let options = cpp_demangle::DemangleOptions::new().no_return_type();
    let cpp = |name: &str| cpp_demangle::Symbol::new(name).ok()?.demangle_with_options(&options).ok();
    // Not every suffix is known to the demangler.
    let ends = symbol.rmatch_indices('.').map(|(at, _)| at).take(4);
    let with_suffix = |at: usize| Some(format!("{} [clone {}]", cpp(&symbol[..at])?, &symbol[at..]));
    let demangled = symbol.starts_with("_Z").then(|| cpp(symbol).or_else(|| ends.into_iter().find_map(with_suffix)));
    demangled.flatten().unwrap_or_else(|| symbol.into())
}

/// The offset just past the bracket that closes the one at the start of `text`.
fn past_closing(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut depth = 0;
    for (index, &byte) in bytes.iter().enumerate() {
        let is_arrow = byte == b'>' && index > 0 && bytes[index - 1] == b'-';
        match byte {
            b'<' | b'(' | b'[' | b'{' => depth += 1,
            b'>' | b')' | b']' | b'}' if !is_arrow => depth -= 1,
            _ => {}
        }
        if depth == 0 {
            return Some(index + 1);
        }
    }
    None
}

/// Drops template arguments, parameters, the return type and Rust's `as Trait`.
fn shorten(full: &str) -> String {
    let mut short = String::new();
    let mut rest = full;
    // `<Type as Trait>::method`
    if let Some(end) = rest.starts_with('<').then(|| past_closing(rest)).flatten() {
        if !rest[end..].starts_with("::") {
            return full.into();
        }
        let inner =
            rest[1..end - 1].trim_start_matches(['&', '<']).trim_start_matches("mut ").trim_start_matches("dyn ");
        let end_of_type = inner.find('<').into_iter().chain(inner.find(" as ")).min().unwrap_or(inner.len());
        short.push_str(&inner[..end_of_type]);
        rest = &rest[end..];
    }
    while let Some(next) = rest.chars().next() {
        let taken = if let Some(after) =
            rest.strip_prefix("operator").filter(|_| short.is_empty() || short.ends_with([':', ' ']))
        {
            let length = "operator".len() + operator_length(after);
            short.push_str(&rest[..length].replace(' ', "\u{a0}"));
            length
        } else if rest.starts_with("(anonymous namespace)::") {
            "(anonymous namespace)::".len()
        } else if matches!(next, '<' | '(' | '[' | '{') {
            let Some(end) = past_closing(rest) else { return full.into() };
            match rest[..end].strip_prefix("[clone ") {
                Some(clone) => short.push_str(clone.trim_end_matches(']')),
                None if rest.starts_with("{lambda") => short.push_str("{lambda}"),
                None if next == '{' || short.is_empty() => short.push_str(&rest[..end]),
                // Rust's `name::<T>`
                None if next == '<' && short.ends_with("::") => short.truncate(short.len() - 2),
                None => {}
            }
            let qualifiers = [" const", " volatile", " &&", " &"].iter();
            end + qualifiers
                .fold(0, |skip, word| skip + if rest[end + skip..].starts_with(word) { word.len() } else { 0 })
        } else if rest.starts_with(" [clone ") || rest.starts_with(" <") {
            1
        } else {
            // An operator's name may follow a colon or a space.
            let is_plain = |byte: &u8| !b": <([{".contains(byte);
            let length = rest.bytes().take_while(is_plain).count().max(1);
            short.push_str(&rest[..length]);
            length
        };
        rest = &rest[taken..];
    }
    let has_return_type = full.contains('(') && full.contains('<') && !short.contains('{') && !short.contains(" for ");
    // Callgrind may put the callers after it, each with a return type of its own.
    let end_of_type = short.trim_end().split('\'').next().and_then(|own| own.rfind(' ')).filter(|_| has_return_type);
    let name = short[end_of_type.map_or(0, |at| at + 1)..].trim_end();
    if name.is_empty() { full.into() } else { name.replace('\u{a0}', " ") }
}

/// How much of `text`, which follows the word `operator`, names the operator.
fn operator_length(text: &str) -> usize {
    if text.starts_with("()") || text.starts_with("[]") {
        return 2;
    }
    if text.starts_with(' ') {
        return text.find(['(', '<']).unwrap_or(text.len());
    }
    text.find(|c: char| !"<>=!+-*/%&|^~,".contains(c)).unwrap_or(text.len())
}

/// Lengthens the names that clash, and no others.
pub fn make_unique(profile: &mut Profile) {
    let is_systems: Vec<bool> = profile.modules.iter().map(|module| is_language_runtime(&module.path)).collect();
    let mut own_cost = vec![0.0; profile.functions.len()];
    for sample in profile.series.iter().take(1).flat_map(|series| &series.samples) {
        let function = profile.function_at(sample.node);
        // Of a script's functions with one name in one file, the costliest keeps it. So does that of the system's libraries.
        let competes = profile[function].language.is_some() || is_systems[profile[function].module.index()];
        own_cost[function.index()] += if competes { sample.weight } else { 0.0 };
    }
    for round in 0..3 {
        let mut by_name: FxHashMap<&str, Vec<usize>> = FxHashMap::default();
        for (index, function) in profile.functions.iter().enumerate() {
            if function.kind != FunctionKind::Inlined {
                by_name.entry(&function.name).or_default().push(index);
            }
        }
        let clashes: Vec<Vec<usize>> = by_name.into_values().filter(|indexes| indexes.len() > 1).collect();
        if clashes.is_empty() {
            return;
        }
        for mut clash in clashes {
            clash.sort_by(|&a, &b| own_cost[b].total_cmp(&own_cost[a]));
            let first_module = profile.modules[profile.functions[clash[0]].module.index()].name();
            let spans_modules =
                clash.iter().any(|&index| profile[profile.functions[index].module].name() != first_module);
            // A script's libraries have many a `main` and `run`, and the user's own is the one that is asked for.
            let is_users = |index: usize| {
                let function = &profile.functions[index];
                function.language.is_some() && !is_foreign(&profile[function.module].path)
            };
            let users: Vec<usize> = clash.iter().copied().filter(|&index| is_users(index)).collect();
            // One stray sample in the loader's own `strcmp` must not rename the C library's.
            let are_systems = clash.iter().all(|&index| is_systems[profile.functions[index].module.index()]);
            let keepers = if are_systems && own_cost[clash[0]] > 0.0 { vec![clash[0]] } else { users };
            for (rank, &index) in clash.iter().enumerate() {
                let function = &profile.functions[index];
                profile.functions[index].name = match round {
                    0 if !function.full_name.is_empty() && function.language.is_none_or(|it| it == Language::Go) => {
                        clip(&function.full_name, LONGEST_NAME)
                    }
                    1 if spans_modules && keepers != [index] => {
                        format!("{} [{}]", function.name, profile[function.module].name())
                    }
                    2 if rank > 0 => format!("{} #{}", function.name, rank + 1),
                    _ => continue,
                };
            }
        }
    }
}

/// The name as a person would ask for it: without arguments, compiler suffixes, or what [`make_unique`] added.
pub fn plain(name: &str) -> String {
    without_suffixes(&plain_method(name)).into()
}

/// Likewise in a language where a dot comes before a method, and so `Table.partition` has no suffix.
pub fn plain_method(name: &str) -> String {
    // What is left of Python's `f.<genexpr>` is `f.`.
    shorten(&without_receiver_marks(without_distinction(name.trim()))).trim_end_matches('.').into()
}

pub fn plain_of(function: &Function) -> String {
    match function.language {
        Some(_) => plain_method(&function.name),
        // The mangled name has told a suffix for what it is, whichever word it is.
        None if function.full_name.contains(" [clone .") => {
            plain_method(&function.full_name).split('.').next().unwrap_or_default().into()
        }
        None if function.bare_name().ends_with("...") && !function.full_name.is_empty() => plain(&function.full_name),
        None => plain(&function.name),
    }
}

/// Go's `main.(*Parser).next` is `main.Parser.next`.
fn without_receiver_marks(name: &str) -> String {
    let marked = name.split_once("(*").filter(|(package, _)| package.is_empty() || package.ends_with('.'));
    marked.map_or_else(|| name.into(), |(package, rest)| format!("{package}{}", rest.replacen(").", ".", 1)))
}

/// Resolves `.` and `..`, so that one file has one name.
pub fn tidy_path(path: &str) -> String {
    // Bazel's name for wherever the project is.
    let (path, mut parts) = (path.strip_prefix("/proc/self/cwd/").unwrap_or(path), Vec::<&str>::new());
    for (index, part) in path.split('/').enumerate() {
        match part {
            "." | "" if index > 0 => {}
            "." => {}
            ".." if parts.last().is_some_and(|last| !matches!(*last, "" | "..")) => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::builder::ProfileBuilder;

    #[test]
    fn names_are_demangled_and_shortened() {
        for (symbol, short) in [
            ("parse_line", "parse_line"),
            ("operator_table", "operator_table"),
            ("scan.constprop.0", "scan.constprop.0"),
            ("_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector::push_back"),
            ("_ZN12_GLOBAL__N_14workEi", "work"),
            ("_ZNK4GridclEii", "Grid::operator()"),
            ("_ZN3geoltERKNS_1PES2_", "geo::operator<"),
            ("_Znwm", "operator new"),
            ("_Z4scanPii.cold", "scan.cold"),
            ("_Z5relaxi._omp_fn.0", "relax._omp_fn.0"),
            ("_ZN1n6crunchEPZNS_6crunchEiE20_ZN1n6crunchEi.Frame.actor", "n::crunch.actor"),
            ("_ZN1n6crunchEi.resume", "n::crunch.resume"),
            ("_RNCNvCscAEuU5ehQ2G_3app6digest0B3_", "app::digest::{closure#0}"),
            ("_Znwm$plt", "operator new@plt"),
            ("_ZZ4mainENKUliE_clEi", "main::{lambda}::operator()"),
            ("void std::sort<int*>(int*, int*)", "std::sort"),
            ("void sort<int>(int*)'int rank<int>()", "sort'int rank"),
            ("operator new[](unsigned long)", "operator new[]"),
            ("_ZN3app5parse17h0123456789abcdefE", "app::parse"),
            ("<alloc::vec::Vec<T,A> as core::ops::drop::Drop>::drop", "alloc::vec::Vec::drop"),
            ("core::ptr::drop_in_place::<fn(u8) -> u8>", "core::ptr::drop_in_place"),
            ("app::main::{{closure}}", "app::main::{{closure}}"),
            ("<module>", "<module>"),
            ("(below main)", "(below main)"),
        ] {
            assert_eq!(of_symbol(symbol).short, short, "{symbol}");
        }
    }

    #[test]
    fn only_clashing_names_grow() {
        let mut builder = ProfileBuilder::default();
        let (app, lib) = (builder.module("/p/app"), builder.module("/p/lib.so"));
        let symbols = [(app, "_Z1fi"), (app, "_Z1fd"), (app, "_Z1gi"), (app, "h"), (lib, "h"), (app, "s"), (app, "s")];
        for (module, symbol) in symbols {
            let names = of_symbol(symbol);
            let id = builder.add_function(module, FunctionKind::Named, names.short);
            builder.profile.functions[id.index()].full_name = names.full;
        }
        make_unique(&mut builder.profile);
        let names: Vec<&str> = builder.profile.functions.iter().map(|function| function.name.as_str()).collect();
        assert_eq!(names, ["f(int)", "f(double)", "g", "h [app]", "h [lib.so]", "s", "s #2"]);
        assert_eq!(names.iter().map(|name| plain(name)).collect::<Vec<_>>(), ["f", "f", "g", "h", "h", "s", "s"]);
    }

    #[test]
    fn other_languages_names_are_made_plain() {
        for (name, expected) in [
            ("main.(*Parser).next", "main.Parser.next"),
            ("(*Parser).next", "Parser.next"),
            ("main.Sum[...]", "main.Sum"),
            ("Table.partition", "Table.partition"),
            ("load.<genexpr>", "load"),
            ("<module> [app.py] #2", "<module>"),
        ] {
            assert_eq!(plain_method(name), expected);
        }
    }

    #[test]
    fn paths_lose_their_detours() {
        assert_eq!(tidy_path("/p/build/../src/./a.c"), "/p/src/a.c");
        assert_eq!(tidy_path("/proc/self/cwd/./src/a.c"), "src/a.c");
        assert_eq!(tidy_path("./../a.c"), "../a.c");
    }

    #[test]
    fn a_stray_sample_in_the_loader_renames_nothing_else() {
        let mut profile =
            crate::model::builder::profile_of(&["strcmp`/lib/ld-linux-x86-64.so.2 1", "strcmp`/lib/libc.so.6 90"]);
        make_unique(&mut profile);
        assert_eq!(
            Vec::from_iter(profile.functions.iter().map(|it| &*it.name)),
            ["strcmp [ld-linux-x86-64.so.2]", "strcmp"]
        );
    }
}
