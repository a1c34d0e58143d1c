//! The memory in which threads post their samples. `runtimes/mailbox.h` is the other side.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::{Duration, Instant};

use rustix::mm::{MapFlags, ProtFlags, mmap};
use rustix::thread::futex::{self, Flags};

/// So few that threads never queue for long, however many cores they have.
const SLOTS: usize = 8;
const WORDS: usize = 63;
const FILLING: u32 = 1;

#[derive(Clone, Copy)]
pub enum Door {
    /// The time is not to be sampled.
    Closed,
    Open,
    /// The time goes to each thread's next sample.
    Busy,
}

#[repr(C)]
pub struct Mailbox {
    bell: AtomicU32,
    door: AtomicU32,
    pid_namespace: AtomicU64,
    /// Each library has its own.
    pub settings: [AtomicU64; 4],
    slots: [Slot; SLOTS],
}

#[repr(C)]
struct Slot {
    ticket: AtomicU32,
    pid: AtomicU32,
    words: [AtomicU64; WORDS],
}

/// Its thread stands still until it is released.
pub struct Post {
    slot: &'static Slot,
    pub pid: u32,
    pub tid: u32,
    pub words: [u64; WORDS],
}

impl Mailbox {
    /// Beside the library that posts to it.
    pub fn create(library: &Path, settings: [u64; 2]) -> io::Result<&'static Self> {
        let path = library.with_extension("so.mailbox");
        let _ = std::fs::remove_file(&path);
        let file = File::create_new(path)?;
        file.set_permissions(Permissions::from_mode(0o666))?;
        io::Write::write_all(&mut &file, &[0; size_of::<Self>()])?;
        // SAFETY: the file covers the mapping, which is never unmapped. Its fields are all atomic, and any bits are valid.
        let mailbox: &Self = unsafe {
            let access = ProtFlags::READ | ProtFlags::WRITE;
            &*mmap(std::ptr::null_mut(), size_of::<Self>(), access, MapFlags::SHARED, &file, 0)?.cast()
        };
        mailbox.pid_namespace.store(std::fs::metadata("/proc/self/ns/pid").map_or(0, |it| it.ino()), SeqCst);
        mailbox.settings.iter().zip(settings).for_each(|(place, value)| place.store(value, SeqCst));
        Ok(mailbox)
    }

    pub fn set(&self, door: Door) {
        self.door.store(door as u32, SeqCst);
    }

    /// For at most so long. It spares [`Self::posts`] a sleep.
    pub fn spin_until_posted(&self, patience: Duration) {
        let began = Instant::now();
        while self.slots.iter().all(|slot| slot.ticket.load(SeqCst) <= FILLING) && began.elapsed() < patience {
            std::hint::spin_loop();
        }
    }

    /// Waits for at most so long if there is none.
    pub fn posts(&'static self, patience: Duration) -> Vec<Post> {
        let (rung, posts) = (self.bell.load(SeqCst), || Vec::from_iter(self.slots.iter().filter_map(Slot::post)));
        Some(posts()).filter(|it| !it.is_empty()).unwrap_or_else(|| {
            let _ = futex::wait(&self.bell, Flags::empty(), rung, patience.try_into().ok().as_ref());
            posts()
        })
    }
}

impl Slot {
    fn post(&'static self) -> Option<Post> {
        let tid = self.ticket.load(SeqCst).checked_sub(FILLING).filter(|&tid| tid > 0)?;
        Some(Post {
            slot: self,
            pid: self.pid.load(SeqCst),
            tid,
            words: self.words.each_ref().map(|it| it.load(SeqCst)),
        })
    }
}

impl Post {
    /// False if the thread had lost patience, so that what was read of it may be torn.
    pub fn release(&self) -> bool {
        let has_waited = self.slot.ticket.compare_exchange(self.tid + FILLING, 0, SeqCst, SeqCst).is_ok();
        let _ = futex::wake(&self.slot.ticket, Flags::empty(), i32::MAX as u32);
        has_waited
    }
}
