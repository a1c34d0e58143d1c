//! What a blocked thread waits for, from the system call that it is in.

use std::os::unix::fs::FileTypeExt;

use crate::model::waiting::{EPOLL, NEW_CONNECTION, Reason, Wait};
use crate::process::ptrace;

/// A line of `/proc/TID/syscall`: `202 0x55d0 0x80 0x2 0x0 0x0 0x0 0x7ffc1d38 0x7f20e6b3`, or `-1 SP PC` outside
/// any call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blocked {
    call: i64,
    arguments: [u64; 6],
    pub sp: u64,
    pub pc: u64,
}

impl Blocked {
    /// `None` for `running`.
    pub fn parse(line: &str) -> Option<Self> {
        let mut words = line.split_whitespace();
        let call = words.next()?.parse().ok()?;
        let numbers: Vec<u64> =
            words.filter_map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok()).collect();
        let (arguments, &[sp, pc]) = numbers.split_last_chunk()?;
        Some(Self { call, arguments: arguments.try_into().unwrap_or_default(), sp, pc })
    }

    pub fn is_on_futex(&self) -> bool {
        self.call == libc::SYS_futex
    }

    pub fn wait(&self, pid: u32, tid: u32, is_stopped: bool) -> Wait {
        use libc::*;
        let plain = |reason, object: &str| Wait { reason, object: object.into(), holder: None, has_timeout: false };
        let [first, _, third, ..] = self.arguments;
        // With no descriptors, these only sleep.
        let several = |count: u64| plain(if count as u32 == 0 { Reason::Sleep } else { Reason::PollIo }, "");
        #[allow(non_upper_case_globals)]
        match self.call {
            _ if is_stopped => plain(Reason::Stopped, ""),
            -1 => plain(Reason::PageFault, ""),
            SYS_nanosleep | SYS_clock_nanosleep => plain(Reason::Sleep, ""),
            SYS_futex => self.futex(pid, tid),
            SYS_flock | SYS_fcntl => plain(Reason::Lock, &descriptor(tid, first).1),
            SYS_semop | SYS_semtimedop => plain(Reason::Lock, "System V semaphore"),
            SYS_wait4 if first as i32 > 0 => plain(Reason::Child, &format!("process {}", first as i32)),
            SYS_wait4 | SYS_waitid | SYS_clone | SYS_clone3 => plain(Reason::Child, ""),
            SYS_rt_sigsuspend | SYS_rt_sigtimedwait => plain(Reason::Signal, ""),
            SYS_ppoll if first == 0 && third == 0 => plain(Reason::Signal, ""),
            SYS_ppoll => self.poll(tid),
            SYS_pselect6 => several(first),
            SYS_epoll_pwait | SYS_epoll_pwait2 => plain(Reason::PollIo, EPOLL),
            SYS_io_uring_enter | SYS_io_getevents => plain(Reason::PollIo, "asynchronous I/O"),
            SYS_accept | SYS_accept4 => plain(Reason::SocketIo, NEW_CONNECTION),
            SYS_read | SYS_readv | SYS_pread64 | SYS_preadv | SYS_preadv2 | SYS_write | SYS_writev | SYS_pwrite64
            | SYS_pwritev | SYS_pwritev2 | SYS_recvfrom | SYS_recvmsg | SYS_recvmmsg | SYS_sendto | SYS_sendmsg
            | SYS_sendmmsg | SYS_connect | SYS_fsync | SYS_fdatasync | SYS_fallocate | SYS_ftruncate | SYS_splice
            | SYS_copy_file_range | SYS_getdents64 | SYS_ioctl | SYS_syncfs => {
                let (reason, object) = descriptor(tid, first);
                plain(reason, &object)
            }
            SYS_openat | SYS_statx | SYS_newfstatat | SYS_unlinkat | SYS_mkdirat | SYS_renameat2 | SYS_close
            | SYS_sync | SYS_msync | SYS_execve => plain(Reason::FileIo, ""),
            SYS_msgrcv | SYS_msgsnd | SYS_mq_timedreceive | SYS_mq_timedsend => plain(Reason::PipeIo, "message queue"),
            // After a stop, the kernel continues a sleep, poll or timed futex wait under this number.
            SYS_restart_syscall
                if matches!(self.arguments[1] & FUTEX_COMMAND, 0 | 9)
                    && self.arguments[1] & FUTEX_PRIVATE != 0
                    && self.arguments[1] < 1024 =>
            {
                self.futex(pid, tid)
            }
            SYS_restart_syscall if first > 0xffff && (1..=0xffff).contains(&self.arguments[1]) => self.poll(tid),
            SYS_restart_syscall => plain(Reason::Sleep, ""),
            #[cfg(target_arch = "x86_64")]
            SYS_epoll_wait => plain(Reason::PollIo, EPOLL),
            #[cfg(target_arch = "x86_64")]
            SYS_poll => self.poll(tid),
            #[cfg(target_arch = "x86_64")]
            SYS_select => several(first),
            #[cfg(target_arch = "x86_64")]
            SYS_pause => plain(Reason::Signal, ""),
            #[cfg(target_arch = "x86_64")]
            SYS_vfork => plain(Reason::Child, ""),
            #[cfg(target_arch = "x86_64")]
            SYS_open | SYS_stat | SYS_unlink | SYS_rename | SYS_mkdir | SYS_sync_file_range => {
                plain(Reason::FileIo, "")
            }
            #[cfg(target_arch = "x86_64")]
            SYS_sendfile => plain(descriptor(tid, first).0, ""),
            call => plain(Reason::Other, &format!("system call {call}")),
        }
    }

    /// A poll of one descriptor is how libraries read with a time-out.
    fn poll(&self, tid: u32) -> Wait {
        let only = ptrace::memory(tid, self.arguments[0], 4).first_chunk().map(|bytes| u32::from_ne_bytes(*bytes));
        let (reason, object) = match (self.arguments[1] as u32, only) {
            (0, _) => (Reason::Sleep, String::new()),
            (1, Some(only)) => descriptor(tid, only.into()),
            (count, _) => (Reason::PollIo, format!("{count} descriptors")),
        };
        Wait { reason, object, holder: None, has_timeout: false }
    }

    fn futex(&self, pid: u32, tid: u32) -> Wait {
        let [address, operation, expected, timeout, ..] = self.arguments;
        let holder = self.holder(pid, tid);
        let (reason, object) = match holder {
            Some(joined) if joined == expected as u32 && operation & FUTEX_PRIVATE == 0 => {
                (Reason::Join, String::new())
            }
            Some(_) => (Reason::Lock, format!("mutex {address:#x}")),
            None => (Reason::Lock, format!("futex {address:#x}")),
        };
        Wait { reason, object, holder, has_timeout: timeout != 0 }
    }

    /// The thread that holds the mutex or is being joined, where the C library keeps its id.
    pub fn holder(&self, pid: u32, tid: u32) -> Option<u32> {
        const LOCK_PI: [u64; 2] = [6, 13];
        const CONTENDED: u32 = 2;
        const THREAD_BITS: u32 = 0x3fff_ffff;
        let [address, operation, expected, ..] = self.arguments;
        let bytes = ptrace::memory(tid, address, if self.is_on_futex() { 16 } else { return None });
        let word = |index: usize| Some(u32::from_ne_bytes(*bytes.get(4 * index..)?.first_chunk()?));
        let id = match expected as u32 {
            _ if LOCK_PI.contains(&(operation & FUTEX_COMMAND)) => word(0)? & THREAD_BITS,
            // glibc's mutex: the lock word, a count of recursion, the owner, a count of users.
            CONTENDED if word(0)? == CONTENDED && word(1)? < 1 << 16 && (1..1 << 16).contains(&word(3)?) => word(2)?,
            CONTENDED => return None,
            // A join waits for the kernel to clear the thread's id. A robust mutex has it beside a flag.
            id if operation & FUTEX_PRIVATE == 0 => id & THREAD_BITS,
            _ => return None,
        };
        Some(id).filter(|id| std::path::Path::new(&format!("/proc/{pid}/task/{id}")).exists())
    }
}

const FUTEX_COMMAND: u64 = 0x7f;
const FUTEX_PRIVATE: u64 = 0x80;

fn descriptor(tid: u32, number: u64) -> (Reason, String) {
    let link = format!("/proc/{tid}/fd/{}", number as i32);
    let target = std::fs::read_link(&link).unwrap_or_default().to_string_lossy().into_owned();
    let numbered = |kind: &str| format!("{kind} (descriptor {})", number as i32);
    match target.split([':', '[', ']']).find(|word| !word.is_empty() && *word != "anon_inode").unwrap_or_default() {
        "socket" => (Reason::SocketIo, numbered("socket")),
        "pipe" => (Reason::PipeIo, numbered("pipe")),
        "timerfd" => (Reason::Sleep, numbered("timer")),
        "signalfd" => (Reason::Signal, numbered("signalfd")),
        "eventfd" => (Reason::Condition, numbered("eventfd")),
        "pidfd" => (Reason::Child, numbered("pidfd")),
        _ if std::fs::metadata(&link).is_ok_and(|file| file.file_type().is_fifo()) => (Reason::PipeIo, target),
        _ => (Reason::FileIo, target),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_the_line_is_read() {
        assert_eq!(Blocked::parse("running\n"), None);
        assert_eq!(Blocked::parse("-1 0x10 0x20\n"), Some(Blocked { call: -1, arguments: [0; 6], sp: 16, pc: 32 }));
        assert_eq!(
            Blocked::parse("7 0x1 0x2 0x3 0x4 0x5 0x6 0x10 0x20\n"),
            Some(Blocked { call: 7, arguments: [1, 2, 3, 4, 5, 6], sp: 16, pc: 32 })
        );
    }
}
