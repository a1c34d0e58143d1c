//! Another process's memory, read through /proc, which sandboxes allow that deny `process_vm_readv`.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use rustc_hash::FxHashMap;

const PAGE: u64 = 4096;

/// It keeps the pages that it has read until it is told to `forget` them. After an exec it reads nothing.
pub struct Memory {
    file: File,
    pages: FxHashMap<u64, usize>,
    contents: Vec<u8>,
}

impl Memory {
    pub fn open(pid: u32) -> io::Result<Self> {
        Ok(Self { file: File::open(format!("/proc/{pid}/mem"))?, pages: FxHashMap::default(), contents: Vec::new() })
    }

    pub fn forget(&mut self) {
        self.pages.clear();
    }

    /// As much of `length` bytes as is mapped.
    pub fn copy(&self, address: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        let read = self.file.read_at(&mut bytes, address).unwrap_or(0);
        bytes.truncate(read);
        bytes
    }

    /// A value that lies within one page, as an aligned one does.
    pub fn value<const N: usize>(&mut self, address: u64) -> Option<[u8; N]> {
        let (page, size) = (address / PAGE, PAGE as usize);
        let start = match self.pages.get(&page) {
            Some(&start) => start,
            None => {
                let start = self.pages.len() * size;
                self.contents.resize(self.contents.len().max(start + size), 0);
                self.file.read_exact_at(&mut self.contents[start..start + size], page * PAGE).ok()?;
                *self.pages.entry(page).or_insert(start)
            }
        };
        self.contents[start..start + size][(address % PAGE) as usize..].first_chunk().copied()
    }

    /// The field at `offset` in the structure at `address`, which may be any garbage.
    pub fn word(&mut self, address: u64, offset: u64) -> Option<u64> {
        self.value(address.checked_add(offset)?).map(u64::from_ne_bytes)
    }

    pub fn int(&mut self, address: u64, offset: u64) -> Option<i32> {
        self.value(address.checked_add(offset)?).map(i32::from_ne_bytes)
    }

    pub fn byte(&mut self, address: u64, offset: u64) -> Option<u8> {
        self.value(address.checked_add(offset)?).map(u8::from_ne_bytes)
    }
}
