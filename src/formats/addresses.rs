//! Names the bare addresses of a memory tool's capture, from the binaries that it ran.

use std::collections::BTreeMap;
use std::path::PathBuf;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::frames::Frames;
use crate::binary::catalog::{Image, Origin, Search};
use crate::binary::source_frames::{self, SourceFrame};
use crate::model::notice::Code;
use crate::model::ownership::{is_foreign, is_language_runtime};
use crate::model::profile::LocationId;
use crate::model::units::clip;

/// Where the binaries are.
#[derive(Clone, Default)]
pub struct Finder {
    pub search: Search,
    /// Relative paths start here.
    pub cwd: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Address {
    /// As the binary states it.
    Stated(u64),
    /// An offset in its file.
    InFile(u64),
}

/// Its index in what [`Addresses::resolve`] returns.
pub type Ticket = usize;

/// Gathers addresses, so that each binary is read once.
#[derive(Default)]
pub struct Addresses {
    by_image: IndexMap<Image, BTreeMap<Address, Ticket>, FxBuildHasher>,
    count: usize,
}

impl Addresses {
    pub fn add(&mut self, image: &Image, address: Address) -> Ticket {
        let index = self.by_image.get_index_of(image);
        let index = index.unwrap_or_else(|| self.by_image.insert_full(image.clone(), BTreeMap::new()).0);
        *self.by_image[index].entry(address).or_insert_with(|| {
            self.count += 1;
            self.count - 1
        })
    }

    /// The frames of each ticket, innermost first.
    pub fn resolve(self, finder: &Finder, origin: &Origin, frames: &mut Frames) -> Vec<Vec<LocationId>> {
        let mut resolved = vec![Vec::new(); self.count];
        for (image, tickets) in self.by_image {
            let path = if image.path.contains('/') { finder.cwd.join(&image.path) } else { image.path.clone().into() };
            let image = Image { path: path.to_string_lossy().into(), ..image };
            let named = match finder.search.find(&image, origin) {
                Ok(mut binary) => {
                    if !is_foreign(&image.path) {
                        binary.ask_debuginfod();
                    }
                    let stated = tickets.keys().map(|address| match *address {
                        Address::Stated(address) => address,
                        Address::InFile(offset) => binary.elf.address_of_offset(offset).unwrap_or(0),
                    });
                    source_frames::at(&binary, stated, !finder.search.names_only && !is_language_runtime(&image.path))
                }
                Err(_) => {
                    warn_of_missing(&image.path, frames);
                    vec![vec![SourceFrame::default()]; tickets.len()]
                }
            };
            for (ticket, calls) in tickets.into_values().zip(named) {
                let locate = |it: SourceFrame| frames.location(&image.path, &it.function, &it.file, it.line);
                resolved[ticket] = calls.into_iter().map(locate).collect();
            }
        }
        resolved
    }
}

fn warn_of_missing(path: &str, frames: &mut Frames) {
    let caveats = &mut frames.builder.profile.caveats;
    let is_users = !path.is_empty() && !is_foreign(path) && !is_language_runtime(path) && !path.contains("vdso");
    if is_users && caveats.iter().all(|it| it.code != Code::BinaryMissing) {
        caveats.push(Code::BinaryMissing.says(format!(
            "{} is missing, or has changed since, so its functions have no names. Pass the build that ran in `binaries`.",
            clip(path, 200)
        )));
    }
}
