//! What GraalVM's Truffle tools write: the CPU sampler's and tracer's text and JSON, and the compiler's log.

pub mod compilations;
mod guest;
mod json;
mod tables;
#[cfg(test)]
mod tests;

use std::io::Read;
use std::path::Path;

use super::text;
use crate::error::{Error, Result};
use crate::model::profile::Profile;
use tables::{SAMPLER_TITLES, TRACER_TITLE};

const LARGEST: u64 = 1 << 30;

pub fn is_sampler(head: &str) -> bool {
    let keys = ["\"self_hit_count\"", "\"self_tier_count\"", "\"gathered_hit_times\""];
    SAMPLER_TITLES.iter().chain(&keys).any(|sign| head.contains(sign)) || is_json_of("cpusampler", head)
}

pub fn is_tracer(head: &str) -> bool {
    [TRACER_TITLE, "\"interpreted_count\""].iter().any(|sign| head.contains(sign)) || is_json_of("cputracer", head)
}

fn is_json_of(tool: &str, text: &str) -> bool {
    text.contains("\"tool\"") && text.contains(&format!("\"{tool}\""))
}

fn title_in(line: &str) -> Option<&'static str> {
    SAMPLER_TITLES.into_iter().chain([TRACER_TITLE]).find(|title| line.contains(title))
}

/// A table comes after all that the program printed, which may be far past the head of the file.
pub fn title_after_output(path: &Path) -> Option<&'static str> {
    let mut found = None;
    let look = |line: &str| found = found.filter(|&title| title != TRACER_TITLE).or_else(|| title_in(line)).or(found);
    text::each_line_of(path, text::open(path).ok()?.take(LARGEST), look).ok()?;
    found
}

pub fn read(path: &Path) -> Result<Profile> {
    parse(&text::start(path, LARGEST)?).map_err(|problem| Error::format(path, problem))
}

fn parse(text: &str) -> std::result::Result<Profile, &'static str> {
    // A program may print JSON of its own around a table.
    if title_in(text).is_some() { tables::parse(text) } else { json::parse(text) }
}
