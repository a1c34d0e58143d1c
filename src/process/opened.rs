//! Sees which files are opened while something runs. The kernel does not say by whom.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

#[derive(Default)]
pub struct Opened {
    pub files: BTreeSet<PathBuf>,
    /// There were too many to list.
    pub is_partial: bool,
}

/// Runs `work`, and returns the files directly in `folders` that were opened meanwhile.
#[cfg(target_os = "linux")]
pub fn during<T>(folders: &BTreeSet<PathBuf>, work: impl FnOnce() -> T) -> (T, io::Result<Opened>) {
    use std::os::unix::ffi::OsStrExt;

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
    use rustix::io::Errno;

    if folders.is_empty() {
        return (work(), Ok(Opened::default()));
    }
    let watch = || {
        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        let mut watched = std::collections::HashMap::new();
        for folder in folders {
            match inotify::add_watch(&events, folder, WatchFlags::OPEN) {
                Ok(id) => _ = watched.insert(id, folder),
                Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => {}
                Err(error) => return Err(io::Error::from(error)),
            }
        }
        Ok((events, watched))
    };
    let (events, watched) = match watch() {
        Ok(watching) => watching,
        Err(error) => return (work(), Err(error)),
    };
    let (mut opened, mut buffer) = (Opened::default(), vec![std::mem::MaybeUninit::uninit(); 64 << 10]);
    // The kernel's queue is short, so it is emptied as the work goes on.
    let empty_queue = || {
        let mut reader = inotify::Reader::new(&events, &mut buffer);
        while let Ok(event) = reader.next() {
            opened.is_partial |= event.events().contains(ReadFlags::QUEUE_OVERFLOW);
            let name = event.file_name().map(|name| std::ffi::OsStr::from_bytes(name.to_bytes()));
            opened.files.extend(watched.get(&event.wd()).zip(name).map(|(folder, name)| folder.join(name)));
        }
    };
    (super::meanwhile::meanwhile(std::time::Duration::from_millis(20), empty_queue, work), Ok(opened))
}

#[cfg(not(target_os = "linux"))]
pub fn during<T>(folders: &BTreeSet<PathBuf>, work: impl FnOnce() -> T) -> (T, io::Result<Opened>) {
    (work(), if folders.is_empty() { Ok(Opened::default()) } else { Err(io::ErrorKind::Unsupported.into()) })
}
