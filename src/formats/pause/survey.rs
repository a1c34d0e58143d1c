//! What a capture says of its processes.

use rustc_hash::FxHashMap;

use super::records::{Disturbance, Record, Region};
use crate::binary::address_space::{Change, Mapping};
use crate::binary::catalog::Image;
use crate::model::builder::intern;
use crate::model::code::Arch;
use crate::model::language::{PythonFrame, RuntimeUse};
use crate::model::profile::ModuleKind;
use crate::model::waiting::WallClock;

/// All but the looks.
#[derive(Default)]
pub struct Survey {
    pub arch: Option<Arch>,
    pub host: String,
    pub wall: Option<WallClock>,
    pub changes: Vec<(u64, Change)>,
    pub images: Vec<Image>,
    image_index: FxHashMap<Image, usize>,
    pub names: FxHashMap<u32, String>,
    pub denial: Option<String>,
    pub monotonic_zero: Option<u64>,
    pub disturbances: Vec<Disturbance>,
    pub runtimes: Vec<RuntimeUse>,
    pub python_frames: Vec<PythonFrame>,
    pub unreadable: Option<String>,
    pub lost: u64,
}

impl Survey {
    pub fn add(&mut self, record: Record) {
        match record {
            Record::Start { arch, host, root, is_wall, is_open_ended } => {
                (self.arch, self.host) = (Arch::from_name(&arch), host);
                self.wall = is_wall.then(|| WallClock { root, is_open_ended, ..WallClock::default() });
            }
            Record::Program { time, pid } => {
                self.changes.push((time, Change::Rename { pid, tid: pid, name: String::new(), is_exec: true }))
            }
            Record::Map { time, pid, region: Region { start, end, mut file_offset, path, inode, build_id } } => {
                let image = if path.is_empty() {
                    file_offset = start;
                    Image::of_generated_code(pid)
                } else {
                    Image { path, kind: ModuleKind::File, build_id, inode: Some(inode).filter(|&inode| inode != 0) }
                };
                let image = intern(&mut self.image_index, &mut self.images, image, |index| index);
                self.changes.push((time, Change::Map { pid, mapping: Mapping { start, end, file_offset, image } }));
            }
            Record::Name { tid, name } => _ = self.names.insert(tid, name),
            Record::Denied(why) => self.denial = Some(why),
            Record::Zero { monotonic } => self.monotonic_zero = Some(monotonic),
            Record::Disturbed(how) => self.disturbances.push(how),
            Record::Runtime(runtime) => self.runtimes.push(runtime),
            Record::PythonFrame(frame) => self.python_frames.push(frame),
            Record::Unreadable(why) => self.unreadable = Some(why),
            Record::Lost(count) => self.lost = self.lost.saturating_add(count),
            Record::Look(_) | Record::Still { .. } | Record::End => {}
        }
    }
}
