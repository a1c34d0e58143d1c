//! Undoes what a pause did to the system call that the thread was in.
//!
//! The kernel restarts most calls by itself. A few fail with EINTR instead, and a transfer that has begun returns a
//! short count. AArch64 has overwritten the call's first argument by then, so only x86-64 can be repaired.

#[cfg(not(target_arch = "x86_64"))]
pub use unrepaired::*;
#[cfg(target_arch = "x86_64")]
pub use x86::*;

/// How a stop leaves a thread's system call.
pub enum Outcome {
    /// As it would have been without us. The thread is to be released.
    Intact,
    /// The thread runs on, still traced.
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
    Finishing(Remainder),
    /// The call of this number may be short. The thread is to be released.
    Shortened(i64),
}

#[allow(non_upper_case_globals)]
pub fn name_of(call: i64) -> String {
    use libc::*;
    let name = match call {
        SYS_readv => "readv",
        SYS_write => "write",
        SYS_writev => "writev",
        SYS_sendto => "send",
        SYS_sendmsg => "sendmsg",
        SYS_sendmmsg => "sendmmsg",
        SYS_recvfrom => "recv",
        SYS_recvmsg => "recvmsg",
        SYS_recvmmsg => "recvmmsg",
        SYS_splice => "splice",
        SYS_copy_file_range => "copy_file_range",
        SYS_io_getevents => "io_getevents",
        #[cfg(target_arch = "x86_64")]
        SYS_sendfile => "sendfile",
        _ => return format!("system call {call}"),
    };
    format!("`{name}`")
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::super::transfer::{self, Call, Part, Rest};
    use super::Outcome;
    use crate::process::ptrace::{self, Event, RawRegisters, Request};
    use crate::process::tree::status;

    /// The kernel's own code for "restart, unless a signal handler runs; then fail with EINTR".
    const RESTART_UNLESS_HANDLED: i64 = -514;
    const RESTARTS: std::ops::RangeInclusive<i64> = -516..=-512;
    const INTERRUPTED: i64 = -libc::EINTR as i64;
    const SYSCALL_INSTRUCTION_BYTES: u64 = 2;
    const IO_PGETEVENTS: i64 = 333;

    pub fn interrupted_call(tid: u32, registers: &RawRegisters, event: Event) -> Outcome {
        restart_if_failed(tid, registers);
        let is_in_transfer = registers.orig_rax as i64 >= 0 && registers.rax as i64 > 0;
        if is_in_transfer && is_our_doing(tid, event) { Remainder::begin(tid, registers) } else { Outcome::Intact }
    }

    fn restart_if_failed(tid: u32, registers: &RawRegisters) {
        use libc::*;
        let waits = [SYS_epoll_wait, SYS_epoll_pwait, SYS_epoll_pwait2, SYS_rt_sigtimedwait, SYS_semop, SYS_semtimedop];
        let queues = [SYS_io_getevents, IO_PGETEVENTS, SYS_io_uring_enter];
        // On a socket with a time-out.
        let receives = [SYS_accept, SYS_accept4, SYS_read, SYS_readv, SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg];
        let sends = [SYS_connect, SYS_write, SYS_writev, SYS_sendto, SYS_sendmsg, SYS_sendmmsg];
        let copies = [SYS_preadv2, SYS_pwritev2, SYS_sendfile, SYS_splice, SYS_copy_file_range];
        let mut repeatable = waits.iter().chain(&queues).chain(&receives).chain(&sends).chain(&copies);
        if registers.rax as i64 == INTERRUPTED && repeatable.any(|&call| call == registers.orig_rax as i64) {
            let _ = ptrace::set_registers(tid, RawRegisters { rax: RESTART_UNLESS_HANDLED as u64, ..*registers });
        }
    }

    /// A signal that the program ignores reaches a thread only because it is traced.
    fn is_our_doing(tid: u32, event: Event) -> bool {
        let Event::Signalled(signal) = event else { return event == Event::Paused };
        let [ignored, caught] =
            status(tid).map_or([0; 2], |it| [it.sigign, it.sigcgt]).map(|set| set >> (signal - 1) & 1 == 1);
        ignored || (!caught && matches!(signal, libc::SIGCHLD | libc::SIGWINCH | libc::SIGURG | libc::SIGCONT))
    }

    fn has_signal(tid: u32) -> bool {
        status(tid).is_some_and(|it| (it.sigpnd | it.shdpnd) & !it.sigblk != 0)
    }

    fn rest(tid: u32, r: &RawRegisters) -> Rest {
        let arguments = [r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9];
        transfer::rest(tid, Call { number: r.orig_rax as i64, arguments }, r.rax)
    }

    /// The rest of a transfer that was cut short, made as further calls that the program never sees.
    pub struct Remainder {
        /// What the program is to see, with the count so far.
        returned: Box<RawRegisters>,
        part: Part,
        has_entered: bool,
    }

    impl Remainder {
        /// Sets the thread going on the next part, if there is one.
        fn begin(tid: u32, r: &RawRegisters) -> Outcome {
            let part = match rest(tid, r) {
                Rest::Nothing => return Outcome::Intact,
                Rest::Unrepeatable => return Outcome::Shortened(r.orig_rax as i64),
                Rest::Next(part) => part,
            };
            let [rdi, rsi, rdx, r10, r8, r9] = part.call.arguments;
            let (rax, rip) = (part.call.number as u64, r.rip.wrapping_sub(SYSCALL_INSTRUCTION_BYTES));
            // These fail only for a thread that has been killed.
            ptrace::set_registers(tid, RawRegisters { rax, rip, rdi, rsi, rdx, r10, r8, r9, ..*r })
                .and_then(|()| ptrace::send(tid, Request::ToSystemCall))
                .map_or(Outcome::Intact, |()| {
                    Outcome::Finishing(Self { returned: Box::new(*r), part, has_entered: false })
                })
        }

        /// With `must_end`, we are leaving and keep interrupting the thread, so nothing more is begun.
        pub fn advance(mut self, tid: u32, event: Event, must_end: bool) -> Outcome {
            let is_at_call = event == Event::AtSystemCall;
            if is_at_call && !std::mem::replace(&mut self.has_entered, true) {
                return ptrace::send(tid, Request::ToSystemCall).map_or(Outcome::Intact, |()| Outcome::Finishing(self));
            }
            let goes_on = if is_at_call { self.count_result(tid) } else { is_our_doing(tid, event) };
            let _ = ptrace::set_registers(tid, *self.returned);
            match must_end {
                true if !matches!(rest(tid, &self.returned), Rest::Nothing) => {
                    Outcome::Shortened(self.returned.orig_rax as i64)
                }
                false if goes_on => Self::begin(tid, &self.returned),
                _ => Outcome::Intact,
            }
        }

        /// False if the part ended for a cause of its own, like the end of a file.
        fn count_result(&mut self, tid: u32) -> bool {
            let result = ptrace::registers(tid).map_or(0, |registers| registers.rax as i64);
            let moved = result.max(0) as u64;
            match self.part.message_length {
                Some(address) => ptrace::add_to_u32(tid, address, moved as u32),
                None => self.returned.rax += moved,
            }
            // A signal that the program handles will end the transfer at the next stop.
            result == INTERRUPTED
                || RESTARTS.contains(&result)
                || (moved > 0 && (moved == self.part.wanted || has_signal(tid)))
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod unrepaired {
    use super::Outcome;
    use crate::process::ptrace::{self, Event, RawRegisters};

    const SVC: [u8; 4] = 0xd400_0001u32.to_le_bytes();

    #[allow(non_upper_case_globals)]
    pub fn interrupted_call(tid: u32, registers: &RawRegisters, _: Event) -> Outcome {
        use libc::*;
        const SENDFILE: i64 = 71;
        let (call, result) = (registers.regs[8] as i64, registers.regs[0]);
        let may_be_short = match call {
            SYS_write | SYS_sendto => result < registers.regs[2],
            SYS_getrandom => result < registers.regs[1],
            SYS_writev | SYS_sendmsg | SYS_sendmmsg | SENDFILE | SYS_splice | SYS_copy_file_range => true,
            _ => result as i64 == -i64::from(EINTR),
        };
        let is_in_call = || ptrace::memory(tid, registers.pc.wrapping_sub(4), 4) == SVC;
        if may_be_short && is_in_call() { Outcome::Shortened(call) } else { Outcome::Intact }
    }

    pub enum Remainder {}

    impl Remainder {
        pub fn advance(self, _: u32, _: Event, _: bool) -> Outcome {
            match self {}
        }
    }
}
