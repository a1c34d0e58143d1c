//! Has the kernel hold chosen system calls until we have answered them.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, c_long, c_ulong, seccomp_notif, sock_filter};

use super::calls::ARCHITECTURE;

/// Wakes the other party on the same core, which is several times quicker.
const SYNCHRONOUS_WAKE_UP: c_ulong = 1;

fn program(calls: &[c_long], for_other_architectures: u32) -> Vec<sock_filter> {
    let step = |code: u32, k: u32, jt: u8, jf: u8| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset: usize| step(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0);
    let (test, answer) = (BPF_JMP | BPF_JEQ | BPF_K, |with: u32| step(BPF_RET | BPF_K, with, 0, 0));
    let mut steps = vec![
        load(std::mem::offset_of!(libc::seccomp_data, arch)),
        step(test, ARCHITECTURE, 1, 0),
        answer(for_other_architectures),
        load(std::mem::offset_of!(libc::seccomp_data, nr)),
    ];
    steps.extend(calls.iter().flat_map(|&call| [step(test, call as u32, 0, 1), answer(libc::SECCOMP_RET_USER_NOTIF)]));
    steps.push(answer(libc::SECCOMP_RET_ALLOW));
    steps
}

fn install(steps: &mut [sock_filter], flags: c_ulong) -> io::Result<OwnedFd> {
    let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    // Without the second, some kernels would turn on mitigations that slow the program.
    let flags = flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: `filter` points to `steps`, which the kernel only copies. What it returns is a new descriptor.
    unsafe {
        match libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &filter) {
            ..0 => Err(io::Error::last_os_error()),
            descriptor => Ok(OwnedFd::from_raw_fd(descriptor as i32)),
        }
    }
}

pub struct Listener(OwnedFd);

impl Listener {
    /// For this thread, and the threads and processes that it starts. `is_strict` kills a program of another
    /// architecture, whose calls have other numbers.
    pub fn hold(calls: &[c_long], is_strict: bool) -> io::Result<Self> {
        let others = if is_strict { libc::SECCOMP_RET_KILL_PROCESS } else { libc::SECCOMP_RET_ALLOW };
        let mut steps = program(calls, others);
        // Since Linux 5.19, a signal need not interrupt a call that we are answering.
        let descriptor =
            install(&mut steps, libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| install(&mut steps, 0))?;
        // SAFETY: this request takes a number, and touches no memory of ours.
        unsafe { libc::ioctl(descriptor.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNCHRONOUS_WAKE_UP) };
        Ok(Self(descriptor))
    }

    fn receive(&self) -> io::Result<seccomp_notif> {
        // SAFETY: the struct holds only integers, the kernel wants it zeroed, and writes no more than its size.
        unsafe {
            let mut held: seccomp_notif = std::mem::zeroed();
            match libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut held) {
                0 => Ok(held),
                _ => Err(io::Error::last_os_error()),
            }
        }
    }

    /// Lets each call go on if `is_allowed` says so, and else makes it fail.
    pub fn answer_each(&self, mut is_allowed: impl FnMut(&seccomp_notif) -> bool) {
        loop {
            let held = match self.receive() {
                Ok(held) => held,
                // The caller has died or been interrupted, or we have.
                Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::EINTR)) => continue,
                Err(_) => return,
            };
            let (error, flags) =
                if is_allowed(&held) { (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32) } else { (-libc::EACCES, 0) };
            let mut answer = libc::seccomp_notif_resp { id: held.id, val: 0, error, flags };
            // SAFETY: the kernel only reads `answer`. It fails if the caller has gone, which needs no handling.
            unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &mut answer) };
        }
    }
}
