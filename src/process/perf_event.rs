//! One of the kernel's events, on one thread.

use std::fs::File;
use std::io;
use std::os::fd::FromRawFd;

use perf_event_open_sys::bindings::{PERF_FLAG_FD_CLOEXEC, perf_event_attr};
use perf_event_open_sys::perf_event_open;

/// Of user code alone, as any user may.
pub fn open(mut wanted: perf_event_attr, tid: u32) -> io::Result<File> {
    wanted.size = size_of::<perf_event_attr>() as u32;
    wanted.set_exclude_kernel(1);
    wanted.set_exclude_hv(1);
    // SAFETY: `wanted` states its own size and outlives the call. What that returns is a new descriptor.
    unsafe {
        match perf_event_open(&mut wanted, tid as i32, -1, -1, PERF_FLAG_FD_CLOEXEC.into()) {
            ..0 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor)),
        }
    }
}
