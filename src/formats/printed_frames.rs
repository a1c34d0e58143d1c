//! Names as other profilers print them, in whatever language.

use std::borrow::Cow;

use super::frames::{Frames, in_language};
use crate::binary::names;
use crate::model::language::Language;
use crate::model::profile::*;

pub const KERNEL: &str = "[kernel.kallsyms]";

pub fn is_hex(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub fn is_digits(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

pub fn build_id(hex: &str) -> Option<Vec<u8>> {
    data_encoding::HEXLOWER_PERMISSIVE.decode(hex.as_bytes()).ok().filter(|id| !id.is_empty())
}

/// A number that stays finite however many are summed.
pub fn amount(word: &str) -> Option<f64> {
    word.parse().ok().filter(|value| (0.0..1e30).contains(value))
}

/// `parse` for `parse+0x1f`.
pub fn without_offset(symbol: &str) -> &str {
    symbol.rsplit_once("+0x").filter(|(_, offset)| is_hex(offset)).map_or(symbol, |(name, _)| name)
}

/// From `file:line`. Line 0 is none.
pub fn place(text: &str) -> Option<(&str, u32)> {
    let (file, line) = text.rsplit_once(':')?;
    Some((file, if line == "?" { 0 } else { line.parse().ok()? }))
}

/// A C++ demangler leaves an older Rust name with its hash and its escapes: `_$LT$T$GT$::run::h0123456789abcdef`.
fn finish_demangling(name: &str) -> Cow<'_, str> {
    let name = name.split(" (.llvm.").next().unwrap_or(name);
    let hashed = name.rsplit_once("::h").filter(|(_, hash)| hash.len() == 16 && is_hex(hash));
    let name = hashed.map_or(name, |(path, _)| path);
    if !["$LT$", "$u7b$", "$u20$"].iter().any(|escape| name.contains(escape)) || !name.contains("::") {
        return name.into();
    }
    let parts: String = name.split("::").map(|part| format!("{}{part}", part.len())).collect();
    rustc_demangle::try_demangle(&format!("_ZN{parts}E")).map_or(name.into(), |it| format!("{it:#}").into())
}

/// Brackets mean other things in Go, Java, Python and JavaScript, so only these names may be shortened.
fn is_native(name: &str) -> bool {
    let has_parameters = name.ends_with(')') && name.split('(').next().is_some_and(|it| !it.contains(['.', ' ', ':']));
    let is_java = name.contains(";::");
    name.starts_with("_Z")
        || name.starts_with("_R")
        || name.starts_with("operator")
        || name.contains("@GLIBC")
        || name.contains("@@")
        || has_parameters
        || (name.contains("::") && !is_java && !name.ends_with("@plt"))
}

fn kind_of(object: &str) -> ModuleKind {
    let name = object.rsplit('/').next().unwrap_or_default();
    if name.starts_with("[kernel") || name.starts_with("vmlinux") || name.ends_with(".ko") || name.contains(".ko.") {
        ModuleKind::Kernel
    } else if (name.starts_with("perf-") && name.ends_with(".map")) || name.starts_with("jitted-") {
        ModuleKind::Jit
    } else if name == "[unknown]" {
        ModuleKind::Unknown
    } else {
        ModuleKind::File
    }
}

impl Frames {
    /// A bare address joins the rest of its module's unnamed code.
    pub fn printed(&mut self, object: &str, name: &str, (file, line): (&str, u32)) -> LocationId {
        let name = if name.starts_with("0x") { "".into() } else { finish_demangling(name) };
        if name == INCOMPLETE_STACK {
            return self.builder.lost_callers();
        }
        let kind = kind_of(object);
        let location = if is_native(&name) && (kind != ModuleKind::Jit || name.starts_with('_')) {
            self.location(object, &name, file, line)
        } else {
            self.literal(object, &name, file, line)
        };
        let profile = &mut self.builder.profile;
        let module = profile[profile[location].function].module;
        profile.modules[module.index()].kind = kind;
        location
    }

    /// For a frame whose language only its file tells.
    pub fn in_source(&mut self, name: &str, file: &str, line: u32) -> LocationId {
        let language = Language::of_source(file).or(file.starts_with("<frozen ").then_some(Language::Python));
        match language {
            Some(language) => in_language(&mut self.builder, language, name, file, line),
            None if line == 0 && file.contains(".so") => self.printed(file, name, ("", 0)),
            None => self.printed("", name, (file, line)),
        }
    }

    /// `outer`, with these calls inlined into it, innermost first.
    pub fn with_inlined<'a>(
        &mut self,
        outer: LocationId,
        calls: impl Iterator<Item = (&'a str, (&'a str, u32))>,
    ) -> LocationId {
        let builder = &mut self.builder;
        let mut location = builder.profile[outer].clone();
        let module = builder.profile[location.function].module;
        location.inlined.extend(calls.map(|(name, (file, line))| {
            let name = finish_demangling(name);
            let names = if is_native(&name) { names::of_symbol(&name) } else { names::verbatim(&name) };
            InlinedFrame {
                function: builder.function(module, FunctionKind::Inlined, &names.short),
                source: builder.source_line(&names::tidy_path(file), line),
            }
        }));
        builder.location(location)
    }

    pub fn finish_with(mut self, calls: Calls, series: Vec<Series>, partial: bool) -> Profile {
        self.builder.profile.series = series;
        Profile { calls, partial, ..self.finish() }
    }
}
