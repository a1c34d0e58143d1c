//! The log of `TraceCompilation` and `TracePerformanceWarnings`.

use std::path::Path;

use rustc_hash::FxHashMap;

use super::guest::stable_name;
use super::tables::leading_number;
use crate::error::Result;
use crate::formats::text;
use crate::model::guest::{Compiled, JitLog, PerformanceWarning};
use crate::model::style::{Paragraph, Term};
use crate::model::units::clip;

/// What a warning says, and its kind.
const KINDS: [(&str, &str); 6] = [
    ("virtual runtime call", "virtual_call"),
    ("instanceof", "instanceof"),
    ("store location", "store"),
    ("frame", "frame_merge"),
    ("trivial", "trivial"),
    ("bailout", "bailout"),
];

pub fn recognises(text: &str) -> bool {
    text.lines().any(|line| event(line).is_some())
}

/// The verb, and what follows it.
fn event(line: &str) -> Option<(&str, &str)> {
    let (_, rest) = line.split_once("[engine] ").or_else(|| line.split_once("[truffle] "))?;
    rest.strip_prefix("opt ").or_else(|| rest.strip_prefix("perf "))?.split_once(' ')
}

pub fn read(path: &Path) -> Result<JitLog> {
    let mut reader = Reader::default();
    text::each_line(path, |line| reader.line(line))?;
    Ok(reader.finish())
}

#[derive(Default)]
pub(super) struct Reader {
    log: JitLog,
    by_name: FxHashMap<String, Vec<usize>>,
    /// How often each call target was compiled for each tier.
    done: FxHashMap<(String, Option<u8>), u64>,
    /// The last warning, until its stack has shown its place.
    pending: Option<PerformanceWarning>,
    warnings: FxHashMap<(String, String), usize>,
}

/// Without the engine and id before it, and the marks of a loop or a split copy after it.
fn function_name(target: &str) -> &str {
    let mut name = target.trim();
    for key in ["engine=", "id="] {
        name = name.strip_prefix(key).map_or(name, |rest| rest.trim_start_matches(|c: char| c.is_ascii_digit())).trim();
    }
    let end = ["<OSR", " <split-", " <opt>"].iter().filter_map(|mark| name.find(mark)).min().unwrap_or(name.len());
    stable_name(name[..end].trim())
}

impl Reader {
    pub fn line(&mut self, line: &str) {
        let Some((verb, rest)) = event(line) else {
            if let Some((frame, warning)) = line.trim().strip_prefix("at ").zip(self.pending.as_mut()) {
                warning.place = clip(frame, 200);
                self.settle_warning();
            }
            return;
        };
        self.settle_warning();
        // A name may hold a `|`, but not after a space.
        let (target, details) = rest.split_once(" |").or_else(|| rest.split_once('|')).unwrap_or((rest, ""));
        let name = clip(function_name(target), 200);
        let field = |key: &str| details.split('|').find_map(|field| Some(field.trim().strip_prefix(key)?.trim()));
        let reason = details.split_once("Reason").map(|(_, rest)| {
            let end = ["|Timestamp", "|UTC", "|Src"].iter().filter_map(|next| rest.find(next)).min();
            clip(rest[..end.unwrap_or(rest.len())].trim_start_matches(':').trim(), 240)
        });
        let reason = reason.filter(|reason| !matches!(reason.as_str(), "" | "null"));
        let source = field("Src ").or_else(|| field("Source ")).and_then(|place| {
            let (file, line) = place.rsplit_once(':')?;
            Some((clip(file, 200), leading_number(line)?.try_into().ok()?))
        });
        match verb.trim_end_matches('.') {
            "done" => {
                let tier = field("Tier").and_then(|tier| match tier {
                    "First" => Some(1),
                    "Last" => Some(2),
                    _ => leading_number(tier)?.try_into().ok(),
                });
                // Older logs give a target no id, and many functions may share a name.
                let times =
                    self.done.entry((format!("{} {source:?}", target.trim().replace(" <opt>", "")), tier)).or_default();
                let again = std::mem::replace(times, *times + 1);
                let function = self.function(name, source);
                function.compilations += 1;
                (function.tier, function.recompilations) = (tier, function.recompilations.max(again));
                let ms = field("Time ").and_then(leading_number).unwrap_or(0);
                function.compile_ms += ms.min(u32::MAX.into());
            }
            "failed" | "fail" => {
                let function = self.function(name, source);
                function.failures += 1;
                function.reason = reason.or(function.reason.take());
            }
            "inval" | "inv" | "invalidated" => {
                let function = self.function(name, source);
                function.invalidations += 1;
                function.reason = reason.filter(|_| function.failures == 0).or(function.reason.take());
            }
            "deopt" => self.function(name, source).deoptimizations += 1,
            "warn" | "info" => {
                let message = details.split("|Nodes").next().unwrap_or_default();
                let lower = message.to_lowercase();
                let kind = KINDS.iter().find(|(words, _)| lower.contains(words)).map_or("other", |(_, kind)| kind);
                // The number of the compiler's node differs each time.
                let message =
                    message.rsplit_once(" (").filter(|(_, node)| node.contains('|')).map_or(message, |it| it.0);
                self.pending = Some(PerformanceWarning {
                    kind: Term(kind.into()),
                    functions: vec![name],
                    message: Paragraph(clip(message.trim(), 240)),
                    ..PerformanceWarning::default()
                });
            }
            _ => {}
        }
    }

    /// A loop's events, and older releases' deoptimisations, name no source.
    fn function(&mut self, name: String, source: Option<(String, u32)>) -> &mut Compiled {
        let (functions, namesakes) = (&mut self.log.functions, self.by_name.entry(name.clone()).or_default());
        let fits =
            |&index: &usize| source.is_none() || functions[index].source.is_none() || functions[index].source == source;
        let index = namesakes.iter().copied().find(fits).unwrap_or_else(|| {
            functions.push(Compiled { name, ..Compiled::default() });
            namesakes.push(functions.len() - 1);
            functions.len() - 1
        });
        let function = &mut functions[index];
        function.source = function.source.take().or(source);
        function
    }

    fn settle_warning(&mut self) {
        let Some(mut warning) = self.pending.take() else { return };
        let (all, functions) = (&mut self.log.warnings, std::mem::take(&mut warning.functions));
        let place = if warning.place.is_empty() { &warning.message.0 } else { &warning.place };
        let index = *self.warnings.entry((warning.kind.0.clone(), place.clone())).or_insert_with(|| {
            all.push(warning);
            all.len() - 1
        });
        let group = &mut all[index];
        group.count += 1;
        if group.functions.len() < 5 && !functions.iter().all(|name| group.functions.contains(name)) {
            group.functions.extend(functions);
        }
    }

    pub fn finish(mut self) -> JitLog {
        self.settle_warning();
        self.log
    }
}
