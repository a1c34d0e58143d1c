//! The sandbox of macOS.

use std::ffi::{CString, c_char, c_int};
use std::io;

use rustix::fs::{Access, access};

use super::settings::Guard;

unsafe extern "C" {
    fn sandbox_init(profile: *const c_char, flags: u64, error: *mut *mut c_char) -> c_int;
}

pub fn enter(guard: &Guard) -> io::Result<()> {
    let quoted = |path: &std::path::Path| path.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"");
    let rule = |verdict, path| format!("({verdict} file-write* (subpath \"{}\"))", quoted(path));
    let denied: String = guard.protected.iter().map(|path| rule("deny", path)).collect();
    let profile = CString::new(format!("(version 1)(allow default){denied}{}", rule("allow", &guard.own)))?;
    // SAFETY: the profile is a C string, and the error's text, which is never read, is stored in a local.
    let has_failed = unsafe { sandbox_init(profile.as_ptr(), 0, &mut std::ptr::null_mut()) } != 0;
    if has_failed || guard.protected.iter().any(|path| access(path, Access::WRITE_OK).is_ok()) {
        return Err(io::Error::other("it left the project open to writing"));
    }
    Ok(())
}
