//! `objects/`: copies of binaries and sources, named by content, so that a run outlives rebuilds and edits.

use std::io::Write;
use std::path::PathBuf;

use super::record::BinaryRecord;
use super::{Store, files};
use crate::binary::build_facts::BuildFacts;
use crate::binary::elf::Elf;
use crate::binary::shipped::Binary;
use crate::error::Result;
use crate::model::ownership::is_language_runtime;
use crate::model::units::hex;

impl Store {
    pub fn objects_folder(&self) -> PathBuf {
        self.root.join("objects")
    }

    /// Names come from saved files, so one is never taken as a path.
    pub fn object(&self, name: &str) -> PathBuf {
        self.objects_folder().join(name.replace('/', "_"))
    }

    /// Returns the object's name: `prefix`, a digest, `suffix`.
    pub(super) fn keep(&self, bytes: &[u8], prefix: &str, suffix: &str, is_program: bool) -> Result<String> {
        let name = format!("{prefix}{}{suffix}", &files::sha256(bytes)[..32]);
        let path = self.folder("objects")?.join(&name);
        if !path.metadata().is_ok_and(|kept| kept.len() == bytes.len() as u64) {
            files::write_with(&path, is_program, |file| file.write_all(bytes))?;
        }
        Ok(name)
    }

    /// The name starts with the build id, by which a later import finds it.
    fn keep_elf(&self, elf: &Elf, suffix: &str) -> Result<String> {
        let prefix = elf.build_id.as_ref().map(|id| hex(&id[..id.len().min(20)]) + "-").unwrap_or_default();
        self.keep(elf.bytes(), &prefix, suffix, true)
    }

    pub fn keep_binary(&self, path: &str, binary: &Binary) -> Result<BinaryRecord> {
        let build = if is_language_runtime(path) {
            // Its compiler is of no interest, and costs inflating its debug file.
            BuildFacts { build_id: binary.elf.build_id.as_deref().map(hex), ..BuildFacts::default() }
        } else {
            BuildFacts::stated(binary)
        };
        let kept_debug = binary.debug.as_ref().map(|debug| self.keep_elf(debug, ".debug")).transpose()?;
        Ok(BinaryRecord { path: self.show(path), kept: self.keep_elf(&binary.elf, "")?, kept_debug, build })
    }

    /// Whether the file at `path` is still the one that was kept under this name.
    pub fn is_unchanged(&self, path: &str, kept: &str) -> bool {
        files::sha256_of_file(&self.resolve(path)).is_ok_and(|digest| kept.contains(&digest[..32]))
    }
}
