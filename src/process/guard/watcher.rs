//! Sees each call that names a file before it happens: to note it, and to refuse what Landlock lets pass.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, mpsc};

use super::accesses::Accesses;
use super::calls::{self, Intent, Operand};
use super::seccomp::Listener;
use super::settings::{Barrier, Guard, Watch};

/// They hold no files that last.
const SYSTEM: [&str; 3] = ["/proc", "/sys", "/dev"];
/// Any number of programs can write to these.
const PLAIN_DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/tty", "/dev/pts", "/dev/stdout", "/dev/stderr"];
const LONGEST_PATH: usize = 4096;

/// Adds what it has seen to the guard's log when it is dropped.
pub struct Watcher {
    seen: Arc<Mutex<Accesses>>,
    log: Option<File>,
}

impl Watcher {
    /// `None` if there is nothing to see. This thread's own calls are held too, and pass unnoted.
    pub fn start(guard: &Guard) -> io::Result<Option<Self>> {
        let (takes_notes, is_landlock) = (!matches!(guard.watch, Watch::Nothing), guard.barrier == Barrier::Landlock);
        if !takes_notes && !is_landlock {
            return Ok(None);
        }
        let log = takes_notes.then(|| File::options().create(true).append(true).open(&guard.log)).transpose()?;
        let (seen, (sender, listener)) = (Arc::<Mutex<Accesses>>::default(), mpsc::channel::<Listener>());
        let (guard, notes) = (guard.clone(), seen.clone());
        // It starts before the filter, and so is free of it.
        std::thread::spawn(move || {
            let Ok(listener) = listener.recv() else { return };
            listener.answer_each(|held| {
                let caller = Caller { thread: held.pid, arguments: held.data.args };
                let mut rows = calls::all().filter(|call| call.0 == libc::c_long::from(held.data.nr));
                let seen = &mut *notes.lock().unwrap_or_else(PoisonError::into_inner);
                caller.is_ours() || rows.all(|&(_, intent, operand)| caller.judge(&guard, intent, operand, seen))
            });
        });
        let held = calls::all().filter(|call| takes_notes || call.1.escapes_landlock()).map(|call| call.0);
        let _ = sender.send(Listener::hold(&held.collect::<Vec<_>>(), is_landlock)?);
        Ok(Some(Self { seen, log }))
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let text = serde_json::to_vec(&*self.seen.lock().unwrap_or_else(PoisonError::into_inner));
        // In one write, as a load's supervisor shares the file.
        let _ = self.log.as_mut().zip(text.ok()).map(|(log, text)| log.write_all(&text));
    }
}

/// A thread whose call is held.
struct Caller {
    thread: u32,
    arguments: [u64; 6],
}

impl Caller {
    fn is_ours(&self) -> bool {
        Path::new(&format!("/proc/self/task/{}", self.thread)).exists()
    }

    fn about(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.thread).into()
    }

    /// Up to `length` bytes of its memory, from where an argument points.
    fn bytes(&self, argument: usize, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        let count = File::open(self.about("mem")).ok()?.read_at(&mut bytes, self.arguments[argument]).ok()?;
        bytes.truncate(count);
        Some(bytes)
    }

    /// As the kernel will resolve it, or as near as its folders exist. `None` if its memory is closed to us.
    fn file(&self, operand: Operand, follows_link: bool) -> Option<PathBuf> {
        let text = match operand.path.filter(|&at| self.arguments[at] != 0) {
            Some(at) => self.bytes(at, LONGEST_PATH)?,
            None => Vec::new(),
        };
        let given = Path::new(OsStr::from_bytes(text.split(|&byte| byte == 0).next()?));
        let own = [("/proc/self", ""), ("/proc/thread-self", ""), ("/dev/fd", "fd")];
        let own = own.iter().find_map(|(start, name)| Some(self.about(name).join(given.strip_prefix(start).ok()?)));
        let path = match operand.from.map(|at| self.arguments[at] as i32).filter(|&it| it != libc::AT_FDCWD) {
            _ if given.is_absolute() => own.unwrap_or(given.into()),
            Some(descriptor) => fs::read_link(self.about(&format!("fd/{descriptor}"))).ok()?.join(given),
            None => fs::read_link(self.about("cwd")).ok()?.join(given),
        };
        let in_real_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
        let whole = (follows_link || path.file_name().is_none()).then(|| path.canonicalize().ok()).flatten();
        Some(whole.or_else(in_real_folder).unwrap_or(path.components().collect()))
    }

    /// `None` for the name services and the system's log, which any program may ask.
    fn peer(&self) -> Option<String> {
        let address = self.bytes(1, (self.arguments[2] as usize).min(128))?;
        let (family, rest) = address.split_first_chunk::<2>()?;
        let port = u16::from_be_bytes(*rest.first_chunk()?);
        let host = match u16::from_ne_bytes(*family).into() {
            libc::AF_INET => Ipv4Addr::from(*rest.get(2..)?.first_chunk::<4>()?).into(),
            libc::AF_INET6 => Ipv6Addr::from(*rest.get(6..)?.first_chunk::<16>()?).into(),
            libc::AF_UNIX => {
                let name = String::from_utf8_lossy(rest.split(|&byte| byte == 0).find(|it| !it.is_empty())?);
                let is_service = ["/nscd/", "/run/systemd/", "/dev/log", "/sss/"].iter().any(|it| name.contains(it));
                return (!is_service).then(|| name.into());
            }
            _ => return None,
        };
        (![0, 53, 65535].contains(&port)).then(|| SocketAddr::new(host, port).to_string())
    }

    /// Whether it reads, and whether it writes.
    fn effects(&self, intent: Intent, path: &Path) -> (bool, bool) {
        let of_flags = |flags: i32| {
            let (mode, empties) = (flags & libc::O_ACCMODE, flags & libc::O_TRUNC != 0);
            let opens = flags & libc::O_PATH == 0;
            let creates = flags & libc::O_CREAT != 0 && !path.exists();
            let is_nameless = flags & libc::O_TMPFILE == libc::O_TMPFILE;
            let writes = (mode != libc::O_RDONLY || empties || creates) && !is_nameless;
            (opens && mode != libc::O_WRONLY && !empties, opens && writes)
        };
        let exists = || path.symlink_metadata().is_ok();
        match intent {
            Intent::Open(at) => of_flags(self.arguments[at] as i32),
            Intent::OpenHow(at) => of_flags(
                self.bytes(at, 8).and_then(|it| Some(u64::from_ne_bytes(*it.first_chunk()?))).unwrap_or(0) as i32,
            ),
            Intent::Run => (true, false),
            Intent::Create => (false, !exists()),
            Intent::Remove | Intent::Alter | Intent::AlterLink => (false, exists()),
            Intent::Write | Intent::Replace => (false, true),
            Intent::Connect | Intent::Bind | Intent::Lock | Intent::Socket | Intent::Share => (false, false),
        }
    }

    /// What another copy of the program would claim too. A run has its own folder to itself.
    fn claim(&self, guard: &Guard, intent: Intent, operand: Operand) -> Option<String> {
        let is_shared = |path: &Path| !path.starts_with(&guard.own) && !path.starts_with(&guard.project);
        let [family, kind] = [0, 1].map(|at| self.arguments[at] as i32);
        match intent {
            Intent::Bind => self.peer().filter(|it| is_shared(Path::new(it))).map(|it| format!("the address {it}")),
            Intent::Lock => {
                self.file(operand, true).filter(|it| is_shared(it)).map(|it| format!("a lock on {}", it.display()))
            }
            Intent::Socket => ([libc::AF_INET, libc::AF_INET6].contains(&family) && kind & 0xf != libc::SOCK_STREAM)
                .then(|| "a socket for datagrams".into()),
            _ => (self.arguments[0] != libc::IPC_PRIVATE as u64).then(|| "shared memory or a semaphore".into()),
        }
    }

    /// Notes the call in `seen`, and says whether it may go on.
    fn judge(&self, guard: &Guard, intent: Intent, operand: Operand, seen: &mut Accesses) -> bool {
        let known = if let Watch::Confined(known) = &guard.watch { Some(known) } else { None };
        if intent == Intent::Connect {
            let Some(peer) = self.peer().filter(|it| !Path::new(it).starts_with(&guard.own)) else { return true };
            let is_allowed = known.is_none_or(|known| known.peers.contains(&peer));
            seen.peers.insert(peer);
            return is_allowed;
        }
        if matches!(intent, Intent::Bind | Intent::Lock | Intent::Socket | Intent::Share) {
            seen.claimed.extend(self.claim(guard, intent, operand));
            return true;
        }
        let stops_at_link = matches!(intent, Intent::Create | Intent::Remove | Intent::Replace | Intent::AlterLink)
            || operand.flags.is_some_and(|at| self.arguments[at] as i32 & libc::AT_SYMLINK_NOFOLLOW != 0);
        let is_unguarded = guard.barrier == Barrier::Landlock && intent.escapes_landlock();
        let Some(path) = self.file(operand, !stops_at_link) else { return !is_unguarded };
        let is_system = SYSTEM.iter().any(|it| path.starts_with(it)) && !path.starts_with("/dev/shm");
        if is_system || path.is_relative() {
            let is_device = path.starts_with("/dev") && !PLAIN_DEVICES.iter().any(|it| path.starts_with(it));
            let is_claimed = is_device && self.effects(intent, &path).1;
            seen.claimed.extend(is_claimed.then(|| format!("the device {}", path.display())));
            return true;
        }
        let (reads, writes) = self.effects(intent, &path);
        let kind = path.metadata().ok().filter(|_| reads).map(|it| it.file_type());
        let (reads, is_protected) = (kind.is_some_and(|it| it.is_file()), guard.protects(&path));
        let covered = path.strip_prefix(&guard.project).ok().filter(|_| guard.barrier == Barrier::Mounts);
        let path = match (covered, path.strip_prefix(&guard.original)) {
            (Some(inside), _) => guard.copy.join(inside),
            (_, Ok(inside)) => guard.project.join(inside),
            _ => path,
        };
        let strays = writes && known.is_some_and(|it| !path.starts_with(&guard.own) && !it.written.contains(&path));
        // The log is JSON, which holds only text.
        let path = PathBuf::from(&*path.to_string_lossy());
        if !matches!(guard.watch, Watch::Nothing) {
            match seen.written.contains(&path) {
                false if reads => _ = seen.read.insert(path.clone()),
                true if reads && !writes => _ = seen.read_back.insert(path.clone()),
                _ => {}
            }
            seen.listed.extend(kind.is_some_and(|it| it.is_dir()).then(|| path.clone()));
            seen.written.extend(writes.then_some(path));
        }
        !(strays || (is_unguarded && is_protected))
    }
}
