//! The system calls that name a file or a peer, and what each means to do.

use libc::c_long;

#[derive(Clone, Copy, PartialEq)]
pub enum Intent {
    /// With the place of its flags.
    Open(usize),
    /// With the place of a pointer to its flags.
    OpenHow(usize),
    Run,
    Write,
    /// It fails, and so changes nothing, if the name is taken.
    Create,
    /// It fails if the name is free.
    Remove,
    Replace,
    /// Changes a file's mode, owner, times, length or attributes. Landlock lets these pass.
    Alter,
    /// The same, of a link itself.
    AlterLink,
    Connect,
    Bind,
    Lock,
    /// Makes a socket, which may then send datagrams without a connection.
    Socket,
    /// Gets System V's or POSIX's shared memory, semaphores or queues.
    Share,
}

/// The places of the arguments that name a file.
#[derive(Clone, Copy)]
pub struct Operand {
    /// A descriptor: of the folder where a relative path starts, or of the file itself if there is no path.
    pub from: Option<usize>,
    pub path: Option<usize>,
    /// Flags, which may say not to follow a link.
    pub flags: Option<usize>,
}

const fn path(at: usize) -> Operand {
    Operand { from: None, path: Some(at), flags: None }
}

const fn relative(at: usize) -> Operand {
    Operand { from: Some(at), path: Some(at + 1), flags: None }
}

const fn flagged(flags: usize) -> Operand {
    Operand { flags: Some(flags), ..relative(0) }
}

const DESCRIPTOR: Operand = Operand { from: Some(0), path: None, flags: None };

/// A call that names two files has two rows.
pub type Call = (c_long, Intent, Operand);

/// These have one number on every processor, and are newer than some C libraries.
const FCHMODAT2: c_long = 452;
const SETXATTRAT: c_long = 463;
const REMOVEXATTRAT: c_long = 466;
const FILE_SETATTR: c_long = 469;

const COMMON: &[Call] = &[
    (libc::SYS_openat, Intent::Open(2), relative(0)),
    (libc::SYS_openat2, Intent::OpenHow(2), relative(0)),
    (libc::SYS_execve, Intent::Run, path(0)),
    (libc::SYS_execveat, Intent::Run, relative(0)),
    (libc::SYS_connect, Intent::Connect, DESCRIPTOR),
    (libc::SYS_bind, Intent::Bind, DESCRIPTOR),
    (libc::SYS_flock, Intent::Lock, DESCRIPTOR),
    (libc::SYS_socket, Intent::Socket, DESCRIPTOR),
    (libc::SYS_shmget, Intent::Share, DESCRIPTOR),
    (libc::SYS_semget, Intent::Share, DESCRIPTOR),
    (libc::SYS_msgget, Intent::Share, DESCRIPTOR),
    (libc::SYS_mq_open, Intent::Share, DESCRIPTOR),
    (libc::SYS_mkdirat, Intent::Create, relative(0)),
    (libc::SYS_mknodat, Intent::Create, relative(0)),
    (libc::SYS_symlinkat, Intent::Create, relative(1)),
    (libc::SYS_linkat, Intent::Create, relative(2)),
    (libc::SYS_unlinkat, Intent::Remove, relative(0)),
    (libc::SYS_renameat, Intent::Remove, relative(0)),
    (libc::SYS_renameat, Intent::Replace, relative(2)),
    (libc::SYS_renameat2, Intent::Remove, relative(0)),
    (libc::SYS_renameat2, Intent::Replace, relative(2)),
    (libc::SYS_truncate, Intent::Alter, path(0)),
    (libc::SYS_fchmod, Intent::Alter, DESCRIPTOR),
    (libc::SYS_fchmodat, Intent::Alter, relative(0)),
    (FCHMODAT2, Intent::Alter, flagged(3)),
    (libc::SYS_fchown, Intent::Alter, DESCRIPTOR),
    (libc::SYS_fchownat, Intent::Alter, flagged(4)),
    (libc::SYS_utimensat, Intent::Alter, flagged(3)),
    (libc::SYS_setxattr, Intent::Alter, path(0)),
    (libc::SYS_lsetxattr, Intent::AlterLink, path(0)),
    (libc::SYS_fsetxattr, Intent::Alter, DESCRIPTOR),
    (SETXATTRAT, Intent::Alter, flagged(2)),
    (libc::SYS_removexattr, Intent::Alter, path(0)),
    (libc::SYS_lremovexattr, Intent::AlterLink, path(0)),
    (libc::SYS_fremovexattr, Intent::Alter, DESCRIPTOR),
    (REMOVEXATTRAT, Intent::Alter, flagged(2)),
    (FILE_SETATTR, Intent::Alter, flagged(4)),
];

/// How the kernel names this processor to a filter.
#[cfg(target_arch = "x86_64")]
pub const ARCHITECTURE: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
pub const ARCHITECTURE: u32 = 0xc000_00b7;

#[cfg(target_arch = "x86_64")]
const OLDER: &[Call] = &[
    (libc::SYS_open, Intent::Open(1), path(0)),
    (libc::SYS_creat, Intent::Write, path(0)),
    (libc::SYS_mkdir, Intent::Create, path(0)),
    (libc::SYS_mknod, Intent::Create, path(0)),
    (libc::SYS_symlink, Intent::Create, path(1)),
    (libc::SYS_link, Intent::Create, path(1)),
    (libc::SYS_unlink, Intent::Remove, path(0)),
    (libc::SYS_rmdir, Intent::Remove, path(0)),
    (libc::SYS_rename, Intent::Remove, path(0)),
    (libc::SYS_rename, Intent::Replace, path(1)),
    (libc::SYS_chmod, Intent::Alter, path(0)),
    (libc::SYS_chown, Intent::Alter, path(0)),
    (libc::SYS_lchown, Intent::AlterLink, path(0)),
    (libc::SYS_utime, Intent::Alter, path(0)),
    (libc::SYS_utimes, Intent::Alter, path(0)),
    (libc::SYS_futimesat, Intent::Alter, relative(0)),
];
#[cfg(target_arch = "aarch64")]
const OLDER: &[Call] = &[];

pub fn all() -> impl Iterator<Item = &'static Call> {
    COMMON.iter().chain(OLDER)
}

impl Intent {
    pub fn escapes_landlock(self) -> bool {
        matches!(self, Self::Alter | Self::AlterLink)
    }
}
