//! The first pass over a capture: everything but the samples.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::bytes::Bytes;
use super::header::Header;
use super::records::{self, Record};
use crate::binary::address_space::{Change, Mapping};
use crate::binary::catalog::{Image, VDSO};
use crate::formats::printed_frames::KERNEL;
use crate::model::builder::intern;
use crate::model::profile::ModuleKind;

const MISC_MODE: u16 = 7;
const MODE_KERNEL: u16 = 1;
const MODE_GUEST_KERNEL: u16 = 4;
/// On a mapping: it is not code. On a rename: it comes from an exec.
const MISC_DATA_OR_EXEC: u16 = 1 << 13;
const MISC_HAS_BUILD_ID: u16 = 1 << 14;

pub fn is_kernel_mode(misc: u16) -> bool {
    matches!(misc & MISC_MODE, MODE_KERNEL | MODE_GUEST_KERNEL)
}

pub fn maps_data(record: &Record<'_>) -> bool {
    matches!(record.kind, records::MMAP | records::MMAP2)
        && record.misc & MISC_DATA_OR_EXEC != 0
        && !is_kernel_mode(record.misc)
}

#[derive(Default)]
pub struct Survey {
    /// Each with its time, if it has one, and its place in the file.
    pub changes: Vec<(Option<u64>, u64, Change)>,
    pub images: Vec<Image>,
    image_index: FxHashMap<Image, usize>,
    pub kernel_anchor: Option<(String, u64)>,
    /// The user's part of call chains, which the kernel may write after their samples, by the cookie that those have.
    pub deferred_chains: FxHashMap<u64, Vec<u64>>,
    /// A process id, a time, and whether it ended then or began.
    births_and_deaths: Vec<(u32, u64, bool)>,
    lost_in_buffer: u64,
    lost_by_event: u64,
    records_seen: u64,
    pub samples_seen: usize,
    /// What else it holds, which we cannot read.
    pub unsupported: Option<&'static str>,
}

impl Survey {
    /// Newer versions of perf report one loss in both ways.
    pub fn lost_samples(&self) -> u64 {
        self.lost_in_buffer.max(self.lost_by_event)
    }

    /// Each process's id, and when it began and ended. An id comes again once the kernel's have wrapped around.
    pub fn lives(&self) -> impl Iterator<Item = (u32, u64, u64)> {
        self.births_and_deaths.iter().sorted().tuple_windows().filter_map(|pair| match pair {
            (&(pid, began, false), &(same, ended, true)) if pid == same => Some((pid, began, ended)),
            _ => None,
        })
    }

    pub fn add(&mut self, header: &mut Header, record: &Record<'_>) -> Option<()> {
        self.records_seen += 1;
        let mut body = record.body;
        let change = match record.kind {
            records::MMAP | records::MMAP2 => self.mapping(record)?,
            records::COMM => {
                let (pid, tid) = (body.u32()?, body.u32()?);
                Change::Rename { pid, tid, name: body.text(), is_exec: record.misc & MISC_DATA_OR_EXEC != 0 }
            }
            records::FORK | records::EXIT => {
                let (pid, parent_pid, tid, parent_tid) = (body.u32()?, body.u32()?, body.u32()?, body.u32()?);
                let has_ended = record.kind == records::EXIT;
                let time = body.u64().filter(|&time| time > 0 && pid == tid);
                self.births_and_deaths.extend(time.map(|time| (pid, time, has_ended)));
                (!has_ended).then_some(())?;
                Change::Fork { pid, tid, parent_pid, parent_tid }
            }
            _ => return self.add_fact(header, record),
        };
        let first = header.events.first()?;
        let id = first.id_of_record(record.body);
        let event = header.events.iter().find(|event| id.is_some_and(|id| event.ids.contains(&id))).unwrap_or(first);
        self.changes.push((event.time_of_record(record.body), self.records_seen, change));
        Some(())
    }

    fn add_fact(&mut self, header: &mut Header, record: &Record<'_>) -> Option<()> {
        let mut body = record.body;
        match record.kind {
            records::SAMPLE => self.samples_seen += 1,
            records::CALLCHAIN_DEFERRED => {
                let (cookie, count) = (body.u64()?, body.u64()?);
                self.deferred_chains.insert(cookie, body.words(count)?.all_words().collect());
            }
            records::AUXTRACE => {
                self.unsupported = Some(
                    "a hardware trace (Intel PT, Arm SPE or CoreSight), which fermiscope does not decode. Turn it into \
                     samples with `perf inject --itrace=i100usg --strip -i FILE -o NEW`.",
                )
            }
            records::STAT => {
                self.unsupported =
                    Some("counts from `perf stat record`, and no samples. Read it with `perf stat report`.")
            }
            records::LOST => self.lost_in_buffer = self.lost_in_buffer.saturating_add(body.after(8)?.u64()?),
            records::LOST_SAMPLES => self.lost_by_event = self.lost_by_event.saturating_add(body.u64()?),
            records::HEADER_ATTR => header.add_event(body)?,
            records::HEADER_BUILD_ID => header.add_build_id(record.misc, body)?,
            records::HEADER_FEATURE => header.add_feature(body.u64()?, body)?,
            _ => {}
        }
        Some(())
    }

    fn mapping(&mut self, record: &Record<'_>) -> Option<Change> {
        let in_kernel = is_kernel_mode(record.misc);
        if maps_data(record) {
            return None;
        }
        let mut body = record.body;
        let (pid, _tid, start, size, mut file_offset) =
            (body.u32()?, body.u32()?, body.u64()?, body.u64()?, body.u64()?);
        let mut image = Image::default();
        if record.kind == records::MMAP2 {
            identify(&mut image, record.misc, body.take(32)?);
        }
        image.path = body.text();
        if in_kernel {
            image.kind = ModuleKind::Kernel;
            if let Some(anchor) = image.path.strip_prefix(KERNEL) {
                self.kernel_anchor = Some((anchor.into(), file_offset));
                image.path = KERNEL.into();
            }
        } else if is_anonymous(&image.path) {
            (image, file_offset) = (Image::of_generated_code(pid), start);
        }
        let image = intern(&mut self.image_index, &mut self.images, image, |index| index);
        let mapping = Mapping { start, end: start.saturating_add(size), file_offset, image };
        Some(if in_kernel { Change::MapKernel(mapping) } else { Change::Map { pid, mapping } })
    }
}

fn identify(image: &mut Image, misc: u16, mut fields: Bytes<'_>) -> Option<()> {
    if misc & MISC_HAS_BUILD_ID != 0 {
        let size = fields.u8()?.min(20);
        image.build_id = Some(fields.after(3)?.take(size.into())?.rest.to_vec()).filter(|id| !id.is_empty());
    } else {
        image.inode = fields.after(8)?.u64().filter(|&inode| inode != 0);
    }
    Some(())
}

fn is_anonymous(path: &str) -> bool {
    let prefixes = ["//anon", "/dev/zero", "/anon_hugepage", "/memfd:", "/SYSV", "[heap]", "[stack", "[anon"];
    path != VDSO && (path.is_empty() || prefixes.iter().any(|prefix| path.starts_with(prefix)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_id_that_is_used_again_has_a_life_each_time() {
        // Each CPU has a buffer of its own, so the records are not in the order of their times.
        let births_and_deaths =
            vec![(7, 20, true), (7, 50, false), (6, 5, false), (7, 10, false), (8, 30, true), (7, 60, true)];
        let survey = Survey { births_and_deaths, ..Survey::default() };
        assert_eq!(Vec::from_iter(survey.lives()), [(7, 10, 20), (7, 50, 60)]);
    }
}
