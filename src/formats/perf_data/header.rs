//! What a capture says about itself: its events, its machine and its binaries.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use rustc_hash::FxHashMap;

use super::bytes::Bytes;
use super::event::Event;

const PIPE_HEADER_SIZE: u64 = 16;
/// No table or feature that we read comes near this.
const LARGEST_SECTION: u64 = 64 << 20;

const BUILD_IDS: u64 = 2;
const HOSTNAME: u64 = 3;
const OS_RELEASE: u64 = 4;
const ARCH: u64 = 6;
const EVENT_NAMES: u64 = 12;
const DIRECTORY: u64 = 24;

#[derive(Default)]
pub struct Header {
    pub big_endian: bool,
    pub data: Range<u64>,
    /// perf was killed before it could finish the file, or the file has lost its end.
    pub is_cut_short: bool,
    pub is_directory_index: bool,
    pub events: Vec<Event>,
    pub hostname: String,
    pub os_release: String,
    pub arch: String,
    pub build_ids: FxHashMap<String, Vec<u8>>,
}

impl Header {
    /// `None` if even the fixed part cannot be read.
    pub fn read(file: &File) -> Option<Self> {
        let length = file.metadata().ok()?.len();
        let section = |offset: u64, size: u64| {
            let mut bytes = vec![0; usize::try_from(size).ok().filter(|_| size <= LARGEST_SECTION.min(length))?];
            file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
        };
        let start = section(0, length.min(104))?;
        let big_endian = start.starts_with(b"2ELIFREP");
        let mut header = Self { big_endian, ..Self::default() };
        let mut fixed = Bytes { rest: &start, big_endian }.after(8)?;
        if fixed.u64()? == PIPE_HEADER_SIZE {
            // Everything else comes as records.
            header.data = PIPE_HEADER_SIZE..length;
            return Some(header);
        }
        let entry_size = fixed.u64().filter(|&size| size > 16)?;
        let table = section(fixed.u64()?, fixed.u64()?)?;
        let mut table = Bytes { rest: &table, big_endian };
        while let Some(mut entry) = table.take(entry_size) {
            let mut event = Event::parse(entry.take(entry_size - 16)?)?;
            event.ids = Bytes { rest: &section(entry.u64()?, entry.u64()?)?, big_endian }.all_words().collect();
            header.events.push(event);
        }
        let (data_start, data_size) = (fixed.u64()?, fixed.u64()?);
        let data_end = data_start.checked_add(data_size)?;
        header.is_cut_short = data_size == 0 || data_end > length;
        header.data = data_start..if header.is_cut_short { length } else { data_end };
        let present = fixed.after(16).and_then(|mut flags| flags.u64()).unwrap_or(0);
        header.is_directory_index = present >> DIRECTORY & 1 == 1;
        let features = (0..64).filter(|feature| present >> feature & 1 == 1 && !header.is_cut_short);
        for (slot, feature) in features.collect::<Vec<u64>>().into_iter().enumerate() {
            if matches!(feature, BUILD_IDS | HOSTNAME | OS_RELEASE | ARCH | EVENT_NAMES) {
                let content = section(data_end + 16 * slot as u64, 16).and_then(|place| {
                    let mut place = Bytes { rest: &place, big_endian };
                    section(place.u64()?, place.u64()?)
                });
                match content {
                    Some(content) => drop(header.add_feature(feature, Bytes { rest: &content, big_endian })),
                    None => header.is_cut_short = true,
                }
            }
        }
        Some(header)
    }

    pub fn add_feature(&mut self, feature: u64, mut content: Bytes<'_>) -> Option<()> {
        match feature {
            HOSTNAME => self.hostname = content.counted_text()?,
            OS_RELEASE => self.os_release = content.counted_text()?,
            ARCH => self.arch = content.counted_text()?,
            BUILD_IDS => loop {
                let (_, misc, size) = (content.u32()?, content.u16()?, content.u16()?);
                self.add_build_id(misc, content.take(size.checked_sub(8)?.into())?);
            },
            EVENT_NAMES => {
                let (count, attr_size) = (content.u32()?, content.u32()?);
                for index in 0..count as usize {
                    content.take(attr_size.into())?;
                    let (id_count, name) = (content.u32()?, content.counted_text()?);
                    let first_id = content.words(id_count.into())?.u64();
                    let by_id = first_id.and_then(|id| self.events.iter().position(|event| event.ids.contains(&id)));
                    self.events.get_mut(by_id.unwrap_or(index))?.name = Some(name);
                }
            }
            _ => {}
        }
        Some(())
    }

    pub fn add_build_id(&mut self, misc: u16, body: Bytes<'_>) -> Option<()> {
        let mut body = body.after(4)?;
        let field = body.take(24)?.rest;
        let size = if misc & (1 << 15) != 0 { usize::from(field[20]).min(20) } else { 20 };
        self.build_ids.insert(body.text(), field[..size].to_vec());
        Some(())
    }

    /// In pipe mode.
    pub fn add_event(&mut self, mut body: Bytes<'_>) -> Option<()> {
        let size = body.after(4)?.u32()?;
        let mut event = Event::parse(body.take(size.into())?)?;
        event.ids = body.all_words().collect();
        self.events.push(event);
        Some(())
    }
}
