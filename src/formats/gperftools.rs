//! gperftools' CPU profile: machine words, and then the text of /proc/self/maps.
//!
//! A header `0 3 0 PERIOD_US 0`, records `COUNT DEPTH ADDRESS...` with the leaf first, and a trailer `0 1 0`.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::packed;
use crate::binary::address_space::{Change, History, Mapping};
use crate::binary::catalog::{Image, Origin, Search};
use crate::binary::collector::Collector;
use crate::binary::maps::{self, MapsLine};
use crate::binary::symbolize::Symbolized;
use crate::error::{Error, Result};
use crate::model::profile::*;
use crate::model::units::Unit;

pub fn recognises(head: &[u8]) -> bool {
    Words::of(head).is_some()
}

#[derive(Clone, Copy)]
struct Words<'a> {
    rest: &'a [u8],
    size: usize,
    is_big_endian: bool,
}

impl Iterator for Words<'_> {
    type Item = u64;

    fn next(&mut self) -> Option<u64> {
        let (word, rest) = self.rest.split_at_checked(self.size)?;
        self.rest = rest;
        let shift_in = |value: u64, &byte: &u8| value << 8 | u64::from(byte);
        Some(if self.is_big_endian { word.iter().fold(0, shift_in) } else { word.iter().rev().fold(0, shift_in) })
    }
}

impl<'a> Words<'a> {
    /// The records, and the period in microseconds.
    fn of(bytes: &'a [u8]) -> Option<(Self, u64)> {
        [(8, false), (4, false), (8, true), (4, true)].into_iter().find_map(|(size, is_big_endian)| {
            let mut words = Self { rest: bytes, size, is_big_endian };
            let [0, length @ 3..=16, 0, period @ 1..=u64::MAX] =
                [words.next()?, words.next()?, words.next()?, words.next()?]
            else {
                return None;
            };
            words.nth(length as usize - 3).map(|_| (words, period))
        })
    }

    /// `None` at the trailer, or where the file is cut short.
    fn record(&mut self) -> Option<(u64, Self)> {
        let (count, depth) = (self.next()?, self.next()?);
        let Some((addresses, rest)) =
            usize::try_from(depth).ok().and_then(|it| self.rest.split_at_checked(it.checked_mul(self.size)?))
        else {
            self.rest = &[];
            return None;
        };
        self.rest = rest;
        (count > 0).then_some((count, Self { rest: addresses, ..*self }))
    }
}

pub(super) fn mapping(line: &str, build: &str) -> Option<(Mapping, Image)> {
    let MapsLine { start, end, file_offset, inode, path, .. } = maps::parse(line).filter(|line| line.is_code)?;
    let path = Some(path.trim().replace("$build", build)).filter(|path| !path.is_empty())?;
    let inode = Some(inode).filter(|&inode| inode != 0);
    Some((Mapping { start, end, file_offset, image: 0 }, Image { path, inode, ..Image::default() }))
}

/// Each file is one process.
pub fn read(paths: &[PathBuf], search: &Search) -> Result<Symbolized> {
    let files: Vec<Vec<u8>> = paths.iter().map(|path| packed::whole(path)).collect::<Result<_>>()?;
    let (mut images, mut changes, mut processes, mut is_whole) = (IndexSet::new(), Vec::new(), Vec::new(), true);
    for (pid, (bytes, path)) in (0..).zip(files.iter().zip(paths)) {
        let (records, period) = Words::of(bytes)
            .ok_or_else(|| Error::format(path, "its gperftools header is damaged. Record it again."))?;
        let mut end = records;
        while end.record().is_some() {}
        let maps = String::from_utf8_lossy(end.rest);
        let build = maps
            .lines()
            .find_map(|line| line.trim_start().strip_prefix("build="))
            .filter(|it| it.len() < 4096)
            .unwrap_or_default();
        let mut program = None;
        for (mapping, image) in maps.lines().filter(|line| line.len() < 4096).filter_map(|line| mapping(line, build)) {
            program.get_or_insert_with(|| image.path.rsplit('/').next().unwrap_or_default().to_owned());
            let image = images.insert_full(image).0;
            changes.push((0, Change::Map { pid, mapping: Mapping { image, ..mapping } }));
        }
        is_whole &= program.is_some();
        processes.push((pid, program.unwrap_or_default(), records, period));
    }
    let history = History::new(changes);
    let origin = origin(paths.first().map_or(Path::new(""), PathBuf::as_path), images.iter());
    let mut collector = Collector::new(&history, Vec::from_iter(images), search, origin);
    let mut series = Series { skids: true, ..Series::sampled(Metric::new("cpu-clock", Unit::Nanoseconds)) };
    for (pid, name, mut records, period) in processes {
        let (space, thread) = (history.space(pid, 0), collector.builder.thread(Thread { pid, tid: pid, name }));
        while let Some((count, mut addresses)) = records.record() {
            let leaf = addresses.next().unwrap_or(0);
            collector.push_user(space, leaf);
            // Some unwinders repeat the leaf. A return address may belong to the line after its call.
            let callers = addresses.enumerate().filter(|&(depth, address)| depth > 0 || address != leaf);
            callers.for_each(|(_, address)| collector.push_user(space, address.wrapping_sub(1)));
            series.push_many(collector.finish_stack(), thread, count as f64 * period as f64 * 1e3, count);
        }
    }
    let profile = &mut collector.builder.profile;
    (profile.series, profile.calls, profile.partial) = (vec![series], Calls::Stacks, !is_whole);
    Ok(collector.finish())
}

/// The capture has no build ids and no host name. A file that still has its inode shows that it is ours.
pub(super) fn origin<'a>(path: &Path, mut images: impl Iterator<Item = &'a Image>) -> Origin {
    let is_here = |image: &Image| {
        image.inode.is_some() && Path::new(&image.path).metadata().ok().map(|it| it.ino()) == image.inode
    };
    Origin::of_file(path, images.any(is_here))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_32_bit_big_endian_capture_is_read_by_module_and_a_cut_one_is_partial() {
        let words = [0u32, 3, 0, 10_000, 0, 7, 2, 0x1010, 0x9005, 2, 1, 0x9100, 0, 1, 0].map(u32::to_be_bytes).concat();
        let maps =
            "build=/gone/app\n1000-2000 r-xp 00000000 08:01 5 /gone/libz.so\n9000-a000 r-xp 00000000 08:01 6 $build\n";
        let outline = |bytes: &[u8]| {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, bytes).unwrap();
            crate::model::builder::outline(&read(&[file.path().into()], &Search::default()).unwrap().profile)
        };
        insta::assert_snapshot!(outline(&[&words, maps.as_bytes()].concat()) + "\n\n" + &outline(&words[..42]));
    }
}
