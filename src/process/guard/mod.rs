//! Keeps a run from changing the user's files, by the kernel's own means.
//!
//! The supervisor enters the guard itself, before the clock starts, and all that it starts inherits it.

pub mod accesses;
#[cfg(target_os = "linux")]
mod calls;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg(target_os = "linux")]
mod rights;
#[cfg(target_os = "macos")]
mod seatbelt;
#[cfg(target_os = "linux")]
mod seccomp;
pub mod settings;
#[cfg(target_os = "linux")]
mod watcher;

/// Must be called while this process has one thread.
#[cfg(target_os = "linux")]
pub fn enter(guard: &settings::Guard) -> std::io::Result<Option<watcher::Watcher>> {
    std::env::set_current_dir("/")?;
    match guard.barrier {
        settings::Barrier::Mounts => mounts::enter(guard)?,
        settings::Barrier::Landlock => rights::enter(guard)?,
        settings::Barrier::Seatbelt => return Err(std::io::ErrorKind::Unsupported.into()),
    }
    watcher::Watcher::start(guard)
}

#[cfg(target_os = "macos")]
pub fn enter(guard: &settings::Guard) -> std::io::Result<()> {
    seatbelt::enter(guard)
}
