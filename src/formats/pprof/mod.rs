//! pprof's protocol buffer, gzipped or not.

mod locations;
#[cfg(test)]
mod tests;
pub mod wire;

use std::path::Path;

use prost::Message;
use prost::encoding::{WireType, decode_key, decode_varint};

use super::frames::Frames;
use super::packed;
use crate::binary::catalog::Search;
use crate::binary::symbolize::Symbolized;
use crate::error::{Error, Result};
use crate::model::notice::Code;
use crate::model::profile::*;
use crate::model::units::{Unit, clip};
use locations::Tables;

const SAMPLE_TYPE: u32 = 1;
const SAMPLE: u32 = 2;
const FUNCTION: u32 = 5;
const STRING: u32 = 6;
const MOST_SAMPLE_TYPES: usize = 256;
/// Any number of functions may share a string.
const LONGEST_STRING: usize = 16 << 10;

struct Field<'a> {
    tag: u32,
    whole: &'a [u8],
    /// Of a message or string.
    body: Option<&'a [u8]>,
}

/// The outermost fields, as far as they are whole. Walking them by hand saves what comes before a cut, and keeps
/// only one sample decoded at a time.
fn fields(mut rest: &[u8]) -> impl Iterator<Item = Field<'_>> {
    std::iter::from_fn(move || {
        let start = rest;
        let (tag, kind) = decode_key(&mut rest).ok()?;
        let number = decode_varint(&mut rest).ok()?;
        let body = match kind {
            WireType::Varint => None,
            WireType::LengthDelimited => Some(rest.split_off(..usize::try_from(number).ok()?)?),
            _ => return None,
        };
        Some(Field { tag, whole: &start[..start.len() - rest.len()], body })
    })
}

pub fn recognises(head: &[u8]) -> bool {
    let is_fitting = |field: &Field<'_>| {
        let is_message = field.body.is_some_and(|body| matches!(body.first(), Some(0x08 | 0x0a | 0x10 | 0x12)));
        field.tag <= 15 && (field.tag > FUNCTION || is_message) && wire::Profile::decode(field.whole).is_ok()
    };
    let names_a_type =
        |field: &Field<'_>| field.tag == SAMPLE_TYPE && field.body.is_some_and(|it| it.starts_with(&[8]));
    // Fields come in any order, so the sample types may lie beyond the head.
    let fitting: Vec<Field<'_>> = fields(head).take(64).take_while(is_fitting).collect();
    let starts_strings = |field: &Field<'_>| field.tag == STRING && field.whole.len() == 2;
    fitting.iter().any(names_a_type)
        || (fitting.len() == 64 && fitting.iter().any(|field| field.tag <= FUNCTION || starts_strings(field)))
}

/// One sample type. Shares of a sum that mixes signs mean nothing, so the negative values go apart.
struct Column {
    factor: f64,
    positive: Series,
    negative: Series,
}

fn columns(tables: &Tables, counts: Option<usize>) -> Vec<Column> {
    let mut columns: Vec<Column> = Vec::new();
    let sampled_type = tables.profile.period_type.map(|kind| tables.text(kind.r#type));
    for (index, kind) in tables.profile.sample_type.iter().take(MOST_SAMPLE_TYPES).enumerate() {
        let (mut metric, factor) = tables.metric(kind);
        let is_sampled =
            counts == Some(index) || metric.unit == Unit::Nanoseconds || sampled_type == Some(&metric.name);
        if columns.iter().any(|column| column.positive.metric.name == metric.name) {
            metric.name += &format!("-{}", index + 1);
        }
        let negative = Series::exact(Metric::new(format!("{}-negative", metric.name), metric.unit));
        let positive = Series { sampled: is_sampled && counts.is_some(), ..Series::exact(metric) };
        columns.push(Column { factor, positive, negative });
    }
    columns
}

pub fn read(path: &Path, search: &Search) -> Result<Symbolized> {
    let bytes = packed::whole(path)?;
    let (mut profile, mut strings, mut whole_bytes) = (wire::Profile::default(), Vec::new(), 0);
    for field in fields(&bytes) {
        match (field.tag, field.body) {
            (STRING, Some(text)) => strings.push(clip(&String::from_utf8_lossy(text), LONGEST_STRING)),
            (SAMPLE, _) | (_, Some([])) => {}
            _ if profile.merge(field.whole).is_err() => break,
            _ => {}
        }
        whole_bytes += field.whole.len();
    }
    let tables = Tables { profile, strings };
    let types = &tables.profile.sample_type;
    if types.is_empty() || types.iter().any(|kind| kind.r#type.max(kind.unit) >= tables.strings.len() as i64) {
        let why = "it is a pprof profile cut short before its names and units, so nothing can be read. Copy it again.";
        return Err(Error::format(path, why));
    }
    let mut frames = Frames::default();
    let (locations, binaries) = locations::resolve(&tables, search, &mut frames);
    let counts = types.iter().position(|it| matches!(tables.text(it.r#type), "samples" | "sample"));
    let mut columns = columns(&tables, counts);
    let is_nameless = |function: &wire::Function| function.name >= tables.strings.len() as i64;
    let mut partial = whole_bytes < bytes.len() || tables.profile.function.iter().any(is_nameless);
    for body in fields(&bytes[..whole_bytes]).filter(|field| field.tag == SAMPLE).filter_map(|field| field.body) {
        let Some(sample) = wire::Sample::decode(body).ok().filter(|sample| sample.value.len() == types.len()) else {
            partial = true;
            continue;
        };
        let mut leaf = None;
        for id in sample.location_id.iter().rev() {
            partial |= !locations.contains_key(id);
            let unknown;
            let found = if let Some(found) = locations.get(id) {
                &found[..]
            } else {
                unknown = [frames.printed("", "", ("", 0))];
                &unknown
            };
            leaf = found.iter().fold(leaf, |parent, &location| Some(frames.builder.node(parent, location)));
        }
        let node = leaf.unwrap_or_else(|| frames.stack(&[]));
        let thread = frames.builder.thread(tables.thread(&sample.label));
        let count = counts.map_or(0, |index| sample.value[index].unsigned_abs());
        for (column, &value) in columns.iter_mut().zip(&sample.value).filter(|(_, value)| **value != 0) {
            let weight = value.unsigned_abs() as f64 * column.factor;
            match if value > 0 { &mut column.positive } else { &mut column.negative } {
                series if series.sampled => series.push_many(node, thread, weight, count),
                series => series.samples.push(Sample { node, thread, time: 0, weight }),
            }
        }
    }
    let wanted = tables.text(tables.profile.default_sample_type);
    let default = columns.iter().find(|column| column.positive.metric.name == wanted).or(columns.last());
    let default_metric = default.map(|Column { positive, negative, .. }| {
        if positive.samples.is_empty() && !negative.samples.is_empty() { negative } else { positive }
            .metric
            .name
            .clone()
    });
    let caveats = columns.iter().rfind(|column| !column.negative.samples.is_empty()).map(|column| {
        Code::BlindSpot.says(format!(
            "The profile is a difference of two. A metric holds only its positive values, and one like `{}` the rest.",
            column.negative.metric.name
        ))
    });
    let both = |it: Column| [Some(it.positive), Some(it.negative).filter(|series| !series.samples.is_empty())];
    let profile =
        frames.finish_with(Calls::ReportedStacks, columns.into_iter().flat_map(both).flatten().collect(), partial);
    Ok(Symbolized { profile: Profile { default_metric, caveats: caveats.into_iter().collect(), ..profile }, binaries })
}
