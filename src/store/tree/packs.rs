//! Keeps a tree under `objects/`. The content that no earlier tree holds goes into one pack, as thousands of small files
//! would be slow to write and take a block each.

use std::collections::HashMap;
use std::collections::hash_map::Entry::Vacant;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::files::{ContentId, Entry, Role, Stamp, Tree, content_id};
use super::scan::MOST_BYTES;
use crate::error::{Error, IoContext, Result};
use crate::formats::sqlite;
use crate::store::record::{BinaryRecord, TreeRecord};
use crate::store::secrets::Secrets;
use crate::store::{Store, files, kinds};

const LARGEST_DATA: u64 = 64 << 20;
/// A change to one, like an index, is an ordinary fix.
const MOST_DATABASE_BYTES: u64 = 1 << 30;

/// Paths are bytes, as they need not be text.
#[derive(Default, Serialize, Deserialize)]
struct Listing {
    files: Vec<(OsString, Entry)>,
    folders: Vec<OsString>,
    outside: Vec<(OsString, Stamp)>,
}

/// Where each content lies: an object's name, or `None` for the pack that is being made, and an offset.
type Places = HashMap<ContentId, (Option<String>, u64)>;

/// Written as it grows. It is named by the ids of its contents, so that no byte is hashed twice.
struct NewPack {
    folder: PathBuf,
    file: BufWriter<NamedTempFile>,
    ids: Vec<ContentId>,
    length: u64,
}

impl NewPack {
    fn begin(store: &Store) -> Result<Self> {
        let folder = store.folder("objects")?;
        let file = NamedTempFile::new_in(&folder).doing("write to", &folder)?;
        Ok(Self { folder, file: BufWriter::with_capacity(256 << 10, file), ids: Vec::new(), length: 0 })
    }

    /// Returns its offset.
    fn add(&mut self, id: ContentId, bytes: &[u8]) -> Result<u64> {
        self.file.write_all(bytes).doing("write to", &self.folder)?;
        self.ids.push(id);
        self.length += bytes.len() as u64;
        Ok(self.length - bytes.len() as u64)
    }

    /// Returns the object's name.
    fn finish(self, is_private: bool) -> Result<String> {
        let name = format!("{}.pack", &files::sha256(self.ids.as_flattened())[..32]);
        let path = self.folder.join(&name);
        let file = self.file.into_inner().map_err(|failure| failure.into_error()).doing("write", &path)?;
        if !path.metadata().is_ok_and(|kept| kept.len() == self.length) {
            if !is_private {
                files::share(file.path(), false);
            }
            file.persist(&path).map_err(|failure| failure.error).doing("write", &path)?;
        }
        Ok(name)
    }
}

impl Store {
    fn kept_earlier(&self, root: &str) -> Places {
        let newest = self.runs().take(200).filter_map(|run| run.record.tree).find(|tree| tree.root == root);
        let tree = newest.and_then(|record| self.load_tree(&record).ok()).unwrap_or_default();
        let is_there: Vec<bool> = tree.packs.iter().map(|name| File::open(self.object(name)).is_ok()).collect();
        let place = |entry: &Entry| {
            let (pack, offset) = entry.kept.filter(|(pack, _)| is_there.get(*pack as usize) == Some(&true))?;
            Some((entry.content?, (Some(tree.packs[pack as usize].clone()), offset)))
        };
        tree.files.values().filter_map(place).collect()
    }

    /// `binaries` are kept already. A file that holds one of `secrets` is not copied.
    pub fn keep_tree(&self, mut tree: Tree, binaries: &[BinaryRecord], secrets: &Secrets) -> Result<TreeRecord> {
        let (root, mut pack) = (self.show(&tree.root), NewPack::begin(self)?);
        let (mut places, mut is_private) = (self.kept_earlier(&root), false);
        let (mut room_for_data, mut room_for_databases) = (MOST_BYTES, MOST_DATABASE_BYTES);
        let binaries: HashMap<PathBuf, &String> =
            binaries.iter().map(|it| (self.resolve(&it.path), &it.kept)).collect();
        let secrets = secrets.certain();
        for (path, entry) in tree.files.iter_mut().filter(|(_, entry)| entry.link.is_none()) {
            let (whole, bytes) = (tree.root.join(path), entry.stamp.bytes);
            let object = binaries.get(&whole).filter(|_| entry.role != Role::Dependency);
            entry.is_used |= object.is_some();
            let is_database = || sqlite::schema_version(&sqlite::header_of(&sqlite::main_file(&whole))).is_some();
            match entry.role {
                Role::Source => {}
                _ if object.is_some() => {}
                Role::Dependency => continue,
                _ if !entry.is_used || kinds::holds_secrets(path) => continue,
                _ if bytes <= room_for_databases && is_database() => room_for_databases -= bytes,
                Role::Data if bytes <= LARGEST_DATA.min(room_for_data) => room_for_data -= bytes,
                _ => continue,
            }
            // What git tracks is no secret, though it may hold a weak password like `postgres`.
            let is_public = object.is_some() || !entry.is_untracked;
            let Some(bytes) = fs::read(&whole).ok().filter(|bytes| is_public || !secrets.is_any_in(bytes)) else {
                // Whether a source is read is not watched.
                (entry.role, entry.is_used) =
                    (if entry.role == Role::Output { Role::Output } else { Role::Data }, true);
                continue;
            };
            let id = *entry.content.insert(content_id(&bytes));
            entry.stamp.bytes = bytes.len() as u64;
            if let Vacant(place) = places.entry(id) {
                is_private |= object.is_none() && entry.mode & 0o044 == 0;
                place.insert(match object {
                    Some(&name) => (Some(name.clone()), 0),
                    None => (None, pack.add(id, &bytes)?),
                });
            }
        }
        let new_pack = pack.finish(is_private)?;
        let mut packs = IndexSet::new();
        for entry in tree.files.values_mut() {
            let Some((name, offset)) = entry.content.and_then(|id| places.get(&id)) else { continue };
            let (index, _) = packs.insert_full(name.as_ref().unwrap_or(&new_pack));
            entry.kept = Some((index as u32, *offset));
        }
        tree.packs = packs.into_iter().cloned().collect();
        self.keep_listings(root, tree)
    }

    /// Dependencies are many and seldom change, so they get a listing of their own.
    fn keep_listings(&self, root: String, tree: Tree) -> Result<TreeRecord> {
        let files = tree.files.into_iter().map(|(path, entry)| (path.into_os_string(), entry));
        let (dependencies, files) = files.partition(|(_, entry)| entry.role == Role::Dependency);
        let listings = [
            Listing { files, ..Listing::default() },
            Listing {
                files: dependencies,
                folders: tree.folders.into_iter().map(PathBuf::into_os_string).collect(),
                outside: tree.outside.into_iter().map(|(path, stamp)| (path.into_os_string(), stamp)).collect(),
            },
        ];
        let keep = |listing: &Listing| {
            let bytes = rmp_serde::to_vec(listing).map_err(Error::internal)?;
            self.keep(&zstd::bulk::compress(&bytes, 1).map_err(Error::internal)?, "", ".tree", false)
        };
        Ok(TreeRecord { root, listings: listings.iter().map(keep).collect::<Result<_>>()?, packs: tree.packs })
    }

    pub fn load_tree(&self, record: &TreeRecord) -> Result<Tree> {
        let mut tree = Tree { root: self.resolve(&record.root), packs: record.packs.clone(), ..Tree::default() };
        for path in record.listings.iter().map(|name| self.object(name)) {
            let bytes = zstd::decode_all(File::open(&path).doing("read", &path)?).map_err(|_| damaged(&path))?;
            let listing: Listing = rmp_serde::from_slice(&bytes).map_err(|_| damaged(&path))?;
            tree.files.extend(listing.files.into_iter().map(|(path, entry)| (path.into(), entry)));
            tree.folders.extend(listing.folders.into_iter().map(PathBuf::from));
            tree.outside.extend(listing.outside.into_iter().map(|(path, stamp)| (path.into(), stamp)));
            let stays_inside =
                |path: &PathBuf| path.components().all(|it| matches!(it, std::path::Component::Normal(_)));
            if !tree.files.keys().chain(&tree.folders).all(stays_inside) {
                return Err(damaged(&path));
            }
        }
        Ok(tree)
    }
}

fn damaged(path: &Path) -> Error {
    Error::format(path, "it is damaged. Take a new baseline, or compare with a `revision`.")
}

/// A kept tree's packs, open for reading.
pub struct Packs(Vec<(PathBuf, File)>);

impl Packs {
    pub fn open(store: &Store, tree: &Tree) -> Result<Self> {
        let open = |path: PathBuf| File::open(&path).doing("read", &path).map(|file| (path, file));
        tree.packs.iter().map(|name| open(store.object(name))).collect::<Result<_>>().map(Self)
    }

    fn place_of(&self, entry: &Entry) -> Option<(&(PathBuf, File), u64)> {
        entry.kept.and_then(|(pack, offset)| Some((self.0.get(pack as usize)?, offset)))
    }

    /// As much as tells a database. Empty for a file that was not kept.
    pub fn start_of(&self, entry: &Entry) -> Vec<u8> {
        let mut bytes = vec![0; entry.stamp.bytes.min(sqlite::HEADER_BYTES as u64) as usize];
        let is_read =
            self.place_of(entry).is_some_and(|((_, file), offset)| file.read_exact_at(&mut bytes, offset).is_ok());
        if is_read { bytes } else { Vec::new() }
    }

    /// `None` for a file that was not kept.
    pub fn read(&self, entry: &Entry) -> Result<Option<Vec<u8>>> {
        let Some(((path, file), offset)) = self.place_of(entry) else { return Ok(None) };
        let mut bytes = vec![0; entry.stamp.bytes.min(file.metadata().doing("read", path)?.len()) as usize];
        let is_whole = file.read_exact_at(&mut bytes, offset).is_ok() && Some(content_id(&bytes)) == entry.content;
        if is_whole { Ok(Some(bytes)) } else { Err(damaged(path)) }
    }
}
