//! Reads what a checker wrote elsewhere.

use std::path::Path;

use super::gather::{Found, Gathered};
use super::sanitizers;
use crate::analysis::faults::Checker;
use crate::error::{Error, Result};
use crate::formats::addresses::Finder;
use crate::formats::frames::Frames;
use crate::formats::{Content, Format, Reader, memcheck, sanitizer, text};
use crate::gate::Observation;
use crate::model::memory::LeakKind;
use crate::model::notice::Code;
use crate::model::units::clip;

/// The output around a sanitizer's report may look like anything.
pub fn detect(path: &Path) -> Result<&'static Content> {
    match Format::detect(path).and_then(|format| format.require(Reader::Memcheck, path)) {
        Err(_) if path.is_file() && is_text(path)? && sanitizer::is_in(path)? => Ok(&Content::Sanitizer),
        other => Ok(&other?.content),
    }
}

fn is_text(path: &Path) -> Result<bool> {
    Ok(!std::io::BufRead::fill_buf(&mut text::open(path)?)
        .is_ok_and(|start| start.iter().take(64).any(|&byte| byte == 0)))
}

pub fn gather(path: &Path, content: &Content, finder: &Finder, observation: &mut Observation) -> Result<Found> {
    let mut frames = Frames::default();
    let leaks = match content {
        Content::Sanitizer => {
            let log = sanitizer::read(&[path], finder, &mut frames)?;
            let cut = "The log ends inside a report, so some of it is missing. Pass the whole output.";
            observation.warnings.extend(log.is_cut_short.then(|| Code::Partial.says(cut)));
            return Ok((sanitizers::of_log(log, Vec::new()), frames.finish()));
        }
        Content::Leaks(read) => read(path, &mut frames)?,
        _ => return of_xml(path, observation),
    };
    let mut gathered = Gathered { checker: Checker::Leaks, leaks: leaks.listed, ..Gathered::default() };
    let listed = gathered.bytes(LeakKind::Definite).saturating_add(gathered.bytes(LeakKind::Indirect));
    gathered.unlisted.extend(leaks.total.map(|total| (LeakKind::Definite, total.saturating_sub(listed))));
    Ok((gathered, frames.finish()))
}

fn of_xml(path: &Path, observation: &mut Observation) -> Result<Found> {
    let mut frames = Frames::default();
    let report = memcheck::read(text::open(path)?, &mut frames);
    if !matches!(report.tool.as_str(), "" | "memcheck" | "helgrind") {
        return Err(Error::format(
            path,
            format!(
                "it is from Valgrind's {}, and only the XML of Memcheck and Helgrind is supported.",
                clip(&report.tool, 40)
            ),
        ));
    }
    if report.tool.is_empty() && report.faults.is_empty() && report.leaks.is_empty() && !report.is_whole {
        return Err(Error::broken(
            Code::NoSamples,
            "The file ends before Memcheck reported anything. Record it again.",
        ));
    }
    let checker = if report.tool == "helgrind" { Checker::Helgrind } else { Checker::Memcheck };
    let mut gathered = Gathered { checker, has_skipped_leaks: !report.checks_leaks, ..Gathered::default() };
    if !report.is_whole {
        let message = "The file ends early (after an `exec` or a kill), so later errors and all leaks may be missing. Pass `command` instead.";
        observation.warnings.push(Code::Partial.says(message));
        gathered.gaps.push(message.into());
    }
    gathered
        .gaps
        .extend((!report.checks_leaks).then(|| "Leaks were not checked. Record with --leak-check=full.".into()));
    gathered.gaps.extend(
        report.fatal_signal.as_ref().map(|(signal, _)| format!("The program was killed by {signal} before its end.")),
    );
    gathered.add(report, &frames);
    Ok((gathered, frames.finish()))
}
