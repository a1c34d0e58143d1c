//! The system calls that pause, read and release a thread.

use std::io;
use std::mem::MaybeUninit;
use std::time::Duration;

use super::memory::Memory;
use crate::binary::unwind::Registers;

pub type RawRegisters = libc::user_regs_struct;

/// Requests that take no pointer, and so cannot touch our memory.
#[derive(Clone, Copy)]
pub enum Request {
    Seize,
    Interrupt,
    /// Run until the next entry to a system call, or exit from one.
    ToSystemCall,
    /// With the signal to pass on, or 0.
    Detach(i32),
    Continue(i32),
    /// Of a child, before it starts its program.
    TraceMe,
    /// Also trace its threads and children, and stop each at an exec and at its end.
    FollowFamily,
    /// The same for a thread that is not traced yet, whose stops by job control then show as such.
    SeizeFamily,
    /// Leave it stopped until it gets SIGCONT.
    Listen,
}

pub fn send(tid: u32, request: Request) -> io::Result<()> {
    let (code, data) = match request {
        Request::Seize => (libc::PTRACE_SEIZE, libc::PTRACE_O_TRACESYSGOOD),
        Request::Interrupt => (libc::PTRACE_INTERRUPT, 0),
        Request::ToSystemCall => (libc::PTRACE_SYSCALL, 0),
        Request::Detach(signal) => (libc::PTRACE_DETACH, signal),
        Request::Continue(signal) => (libc::PTRACE_CONT, signal),
        Request::TraceMe => (libc::PTRACE_TRACEME, 0),
        Request::Listen => (libc::PTRACE_LISTEN, 0),
        Request::FollowFamily | Request::SeizeFamily => {
            let code =
                if matches!(request, Request::SeizeFamily) { libc::PTRACE_SEIZE } else { libc::PTRACE_SETOPTIONS };
            let children = libc::PTRACE_O_TRACECLONE | libc::PTRACE_O_TRACEFORK | libc::PTRACE_O_TRACEVFORK;
            let calls = libc::PTRACE_O_TRACESECCOMP | libc::PTRACE_O_TRACESYSGOOD;
            (code, children | calls | libc::PTRACE_O_TRACEEXEC | libc::PTRACE_O_TRACEEXIT)
        }
    };
    // SAFETY: each of these requests takes `data` as a number.
    checked(unsafe { libc::ptrace(code, tid as libc::pid_t, 0usize, data as usize) })
}

/// Of a traced child, before it starts its program: it and its descendants stop at each `mmap` of executable memory.
pub fn report_code_mappings() -> io::Result<()> {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W, seccomp_data};
    let step = |code: u32, k: u32, skipped: u8| libc::sock_filter { code: code as u16, jt: 0, jf: skipped, k };
    let load = |offset: usize| step(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0);
    let mut steps = [
        load(std::mem::offset_of!(seccomp_data, nr)),
        step(BPF_JMP | BPF_JEQ | BPF_K, libc::SYS_mmap as u32, 3),
        load(std::mem::offset_of!(seccomp_data, args) + 2 * size_of::<u64>()),
        step(BPF_JMP | BPF_JSET | BPF_K, libc::PROT_EXEC as u32, 1),
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_TRACE, 0),
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    // SAFETY: the first call takes only numbers. `filter` points to `steps`, which the kernel only copies.
    unsafe {
        checked(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize).into())?;
        checked(libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER as usize, &filter).into())
    }
}

fn checked(result: libc::c_long) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Fails for a 32-bit program, whose set is smaller.
fn transfer_registers(tid: u32, registers: &mut RawRegisters, sets: bool) -> io::Result<()> {
    let mut span = libc::iovec { iov_base: (&raw mut *registers).cast(), iov_len: size_of::<RawRegisters>() };
    let code = if sets { libc::PTRACE_SETREGSET } else { libc::PTRACE_GETREGSET };
    // SAFETY: the kernel keeps within `span`, which covers exactly `registers`, and any bits are valid there.
    checked(unsafe { libc::ptrace(code, tid as libc::pid_t, libc::NT_PRSTATUS as usize, &raw mut span) })?;
    if span.iov_len == size_of::<RawRegisters>() { Ok(()) } else { Err(io::ErrorKind::Unsupported.into()) }
}

pub fn registers(tid: u32) -> io::Result<RawRegisters> {
    // SAFETY: the struct holds only integers.
    let mut registers: RawRegisters = unsafe { MaybeUninit::zeroed().assume_init() };
    transfer_registers(tid, &mut registers, false).map(|()| registers)
}

#[cfg(target_arch = "x86_64")]
pub fn set_registers(tid: u32, mut registers: RawRegisters) -> io::Result<()> {
    transfer_registers(tid, &mut registers, true)
}

/// For a thread that stands at a breakpoint: says whether it has hit it already, and has it hit it when it goes on.
#[cfg(target_arch = "x86_64")]
pub fn take_back_hit(tid: u32, registers: RawRegisters) -> io::Result<bool> {
    const RESUME_FLAG: u64 = 1 << 16;
    set_registers(tid, RawRegisters { eflags: registers.eflags & !RESUME_FLAG, ..registers })?;
    Ok(registers.eflags & RESUME_FLAG != 0)
}

/// Here only the kernel knows.
#[cfg(target_arch = "aarch64")]
pub fn take_back_hit(_: u32, _: RawRegisters) -> io::Result<bool> {
    Err(io::Error::other("a signal came at a breakpoint, which AArch64 may then count twice"))
}

#[cfg(target_arch = "x86_64")]
pub fn for_unwinding(r: &RawRegisters) -> Registers {
    let mut general = [0; 32];
    general[..8].copy_from_slice(&[r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp]);
    general[8..16].copy_from_slice(&[r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15]);
    Registers { pc: r.rip, general }
}

#[cfg(target_arch = "aarch64")]
pub fn for_unwinding(r: &RawRegisters) -> Registers {
    let mut general = [r.sp; 32];
    general[..31].copy_from_slice(&r.regs);
    Registers { pc: r.pc, general }
}

/// As much of `length` bytes at `address` as is mapped.
pub fn memory(tid: u32, address: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    let read = super::memory::gather(tid, &[(address, length)], &mut bytes);
    if matches!(read.as_ref().map_err(io::Error::raw_os_error), Err(Some(libc::EPERM | libc::ENOSYS))) {
        return Memory::open(tid).map(|it| it.copy(address, length)).unwrap_or_default();
    }
    bytes.truncate(read.unwrap_or(0));
    bytes
}

/// For a count that the kernel would have written there.
#[cfg(target_arch = "x86_64")]
pub fn add_to_u32(tid: u32, address: u64, more: u32) {
    let Some(&before) = memory(tid, address, 4).first_chunk() else { return };
    let mut sum = u32::from_ne_bytes(before).wrapping_add(more);
    let here = libc::iovec { iov_base: (&raw mut sum).cast(), iov_len: 4 };
    let there = libc::iovec { iov_base: address as *mut _, iov_len: 4 };
    // SAFETY: the kernel only reads `here`, which is `sum`. `there` is never dereferenced in this process.
    unsafe { libc::process_vm_writev(tid as libc::pid_t, &here, 1, &there, 1, 0) };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Event {
    /// By our interrupt.
    Paused,
    /// By job control.
    Stopped,
    /// A signal came first, and must be passed on.
    Signalled(i32),
    AtSystemCall,
    /// It has started another program.
    Executed,
    /// It is about to make a system call that a filter reports, as that of [`report_code_mappings`] does.
    Filtered,
    /// Its memory is still there.
    Leaving,
    Ended,
}

/// What has happened to a traced thread or to our child, if anything.
pub fn poll() -> Option<(u32, Event)> {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    let tid = unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG | libc::__WALL) };
    let event = match libc::WSTOPSIG(status) {
        _ if !libc::WIFSTOPPED(status) => Event::Ended,
        _ if status >> 16 == libc::PTRACE_EVENT_EXEC => Event::Executed,
        _ if status >> 16 == libc::PTRACE_EVENT_EXIT => Event::Leaving,
        _ if status >> 16 == libc::PTRACE_EVENT_SECCOMP => Event::Filtered,
        libc::SIGTRAP if status >> 16 != 0 => Event::Paused,
        _ if status >> 16 != 0 => Event::Stopped,
        signal if signal == libc::SIGTRAP | 0x80 => Event::AtSystemCall,
        signal => Event::Signalled(signal),
    };
    (tid > 0).then_some((tid as u32, event))
}

/// Sleeps that end as soon as [`poll`] has news, or we are asked to leave.
pub struct Alarm(libc::sigset_t);

impl Alarm {
    pub fn new() -> Self {
        let mut set = MaybeUninit::zeroed();
        // SAFETY: `sigemptyset` initialises the set before anything reads it.
        unsafe {
            libc::sigemptyset(set.as_mut_ptr());
            for signal in [libc::SIGCHLD, libc::SIGTERM, libc::SIGINT, libc::SIGHUP, libc::SIGQUIT, libc::SIGXFSZ] {
                libc::sigaddset(set.as_mut_ptr(), signal);
            }
            libc::sigprocmask(libc::SIG_BLOCK, set.as_ptr(), std::ptr::null_mut());
            Self(set.assume_init())
        }
    }

    /// False if we are asked to leave.
    pub fn sleep(&self, at_most: Duration) -> bool {
        let limit = libc::timespec { tv_sec: at_most.as_secs() as _, tv_nsec: at_most.subsec_nanos() as _ };
        // SAFETY: both pointers are to live values, and no details are asked for.
        matches!(unsafe { libc::sigtimedwait(&self.0, std::ptr::null_mut(), &limit) }, -1 | libc::SIGCHLD)
    }
}
