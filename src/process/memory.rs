//! Another process's memory, read through /proc, which sandboxes allow that deny `process_vm_readv`.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use rustc_hash::FxHashMap;

const PAGE: u64 = 4096;
const MOST_LIKELY: usize = 256;

/// Copies these addresses and lengths, one after the other, until one is not mapped. Returns the bytes copied.
#[cfg(target_os = "linux")]
pub fn gather(pid: u32, parts: &[(u64, usize)], bytes: &mut [u8]) -> io::Result<usize> {
    let here = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
    let there = Vec::from_iter(parts.iter().map(|&(at, iov_len)| libc::iovec { iov_base: at as *mut _, iov_len }));
    // SAFETY: the kernel writes only within `here`, which is `bytes`. `there` is never dereferenced in this process.
    let read = unsafe { libc::process_vm_readv(pid as libc::pid_t, &here, 1, there.as_ptr(), there.len() as _, 0) };
    usize::try_from(read).map_err(|_| io::Error::last_os_error())
}

#[cfg(not(target_os = "linux"))]
fn gather(_: u32, _: &[(u64, usize)], _: &mut [u8]) -> io::Result<usize> {
    Err(io::ErrorKind::Unsupported.into())
}

/// It keeps the pages that it has read until it is told to `forget` them. After an exec it reads nothing.
pub struct Memory {
    file: File,
    pid: u32,
    /// Each with its place in `contents`, and whether it has been used.
    pages: FxHashMap<u64, (usize, bool)>,
    /// Those that were used before the last `forget`. They are likely to be again, and one call reads them all.
    likely: Vec<u64>,
    contents: Vec<u8>,
}

impl Memory {
    pub fn open(pid: u32) -> io::Result<Self> {
        let (pages, likely, contents) = Default::default();
        Ok(Self { file: File::open(format!("/proc/{pid}/mem"))?, pid, pages, likely, contents })
    }

    pub fn forget(&mut self) {
        self.likely.clear();
        self.likely
            .extend(self.pages.drain().filter(|(_, (_, is_used))| *is_used).map(|(page, _)| page).take(MOST_LIKELY));
    }

    /// Only after a read of the file, which shows that there has been no exec.
    fn read_likely(&mut self) {
        let (size, mut likely) = (PAGE as usize, std::mem::take(&mut self.likely));
        likely.retain(|page| !self.pages.contains_key(page));
        let (start, parts) = (self.pages.len() * size, Vec::from_iter(likely.iter().map(|page| (page * PAGE, size))));
        self.contents.resize(self.contents.len().max(start + parts.len() * size), 0);
        let read = gather(self.pid, &parts, &mut self.contents[start..]).unwrap_or(0) / size;
        self.pages.extend(likely.into_iter().take(read).zip((start..).step_by(size).map(|at| (at, false))));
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
        let start = match self.pages.get_mut(&page) {
            Some((start, is_used)) => {
                *is_used = true;
                *start
            }
            None => {
                let start = self.pages.len() * size;
                self.contents.resize(self.contents.len().max(start + size), 0);
                self.file.read_exact_at(&mut self.contents[start..start + size], page * PAGE).ok()?;
                self.pages.insert(page, (start, true));
                if !self.likely.is_empty() {
                    self.read_likely();
                }
                start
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
