//! The temporary folder that holds a comparison's views, and the barrier that this system can put around them.

use std::cell::Cell;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::error::{Error, IoContext, Result};
use crate::process::control::Control;
use crate::process::guard::settings::{Barrier, Guard, Watch};
use crate::process::own::own_command;
use crate::process::plan::{Launch, Plan};
use crate::store::files::children;
use crate::store::git::Repository;
use crate::store::scratch::Scratch;
use crate::store::{Store, kinds};

/// In the flags of a mount. Only Linux tells it there.
const NOEXEC: u64 = 8;

pub struct Sandbox {
    pub path: PathBuf,
    pub barrier: Barrier,
    /// Whether a run's accesses can be seen.
    pub can_watch: bool,
    /// The user's files, with no link in their paths.
    pub protected: Vec<PathBuf>,
    /// Git's own folders, where they lie outside the roots.
    pub history: Vec<PathBuf>,
    /// Cleared once a step has failed, which a linked folder of dependencies may have caused.
    pub links_dependencies: Cell<bool>,
    /// How many have been made.
    pub places: Cell<u64>,
    _scratch: Scratch,
}

/// On the project's own disk if that can be, where copies are quickest and files behave as they do in the project.
fn choose_parent(roots: &[&Path]) -> Result<PathBuf> {
    let cache = std::env::home_dir().map(|home| home.join(".cache"));
    let usual = [Some(std::env::temp_dir()), cache, Some("/var/tmp".into()), Some("/tmp".into())];
    let fits = |folder: &PathBuf| {
        !roots.iter().any(|root| folder.starts_with(root))
            && rustix::fs::access(folder, rustix::fs::Access::WRITE_OK).is_ok()
            && rustix::fs::statvfs(folder).is_ok_and(|it| it.f_flag.bits() & NOEXEC == 0)
    };
    let disk = |path: &Path| path.metadata().ok().map(|folder| folder.dev());
    let fitting = usual.into_iter().flatten().filter_map(|it| it.canonicalize().ok()).filter(fits);
    fitting.min_by_key(|folder| disk(folder) != disk(roots[0])).ok_or_else(|| {
        Error::unavailable(
            format!("There is no folder outside {} where copies of it can be made and run.", roots[0].display()),
            "Set TMPDIR to one, or give a `cwd` within a smaller project.",
        )
    })
}

/// The hidden folders of a home hold the caches of all tools, and are no part of a project there.
fn parts_to_protect(root: &Path) -> Vec<PathBuf> {
    if !kinds::is_home(root) {
        return vec![root.into()];
    }
    let is_shared = |path: &Path| {
        let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        is_hidden && path.is_dir() && kinds::may_hold_own_files(path) && !kinds::holds_secrets(path)
    };
    children(root).map(|it| it.path()).filter(|it| !it.is_symlink() && !is_shared(it)).collect()
}

impl Sandbox {
    /// `roots` are those of the versions. An error if this system cannot guard them.
    pub fn new(store: &Store, roots: &[&Path], control: &Control) -> Result<Self> {
        // A short name, as it adds to every path, and that of a socket has a limit.
        let scratch = Scratch::new(&choose_parent(roots)?, ".", 4)?;
        let mut sandbox = Self {
            path: scratch.path.clone(),
            barrier: Barrier::Mounts,
            can_watch: true,
            protected: roots.iter().flat_map(|root| parts_to_protect(root)).collect(),
            history: roots.iter().filter_map(|root| Repository { root: root.into() }.own_folder()).collect(),
            links_dependencies: Cell::new(true),
            places: Cell::new(0),
            _scratch: scratch,
        };
        let beside = [store.project.clone(), store.root.clone()].into_iter().chain(sandbox.history.clone());
        sandbox.protected.extend(beside.filter_map(|it| sandbox.protectable(&it)).collect::<Vec<_>>());
        sandbox.choose_barrier(roots[0], control)?;
        sandbox.links_dependencies.set(sandbox.can_watch);
        Ok(sandbox)
    }

    /// `None` for a place that all programs use, and so is no part of a project.
    pub fn protectable(&self, path: &Path) -> Option<PathBuf> {
        let is_common = |real: &PathBuf| {
            self.path.starts_with(real)
                || kinds::is_home(real)
                || *real == std::env::temp_dir()
                || kinds::is_system(real)
        };
        path.canonicalize().ok().filter(|real| !is_common(real))
    }

    fn choose_barrier(&mut self, root: &Path, control: &Control) -> Result<()> {
        let (own, mut failures) = (self.new_place()?, Vec::new());
        let (copy, original) = (own.join("copy"), own.join("original/project"));
        [&copy, &own.join("original")].iter().try_for_each(|it| fs::create_dir(it).doing("create", it))?;
        let on_linux = [(Barrier::Mounts, true), (Barrier::Landlock, true), (Barrier::Mounts, false)];
        for &(barrier, can_watch) in
            if cfg!(target_os = "macos") { &[(Barrier::Seatbelt, false)][..] } else { &on_linux }
        {
            let guard = Guard {
                barrier,
                protected: vec![root.into()],
                project: root.into(),
                own: own.clone(),
                copy: copy.clone(),
                original: original.clone(),
                watch: if can_watch { Watch::Accesses } else { Watch::Nothing },
                log: own.join("log"),
            };
            let launch = Launch { program: own_command("").get_program().into(), ..Launch::of_self(&["--version"]) };
            let outcome =
                crate::process::execute_whole(&Plan { guard: Some(guard), ..Plan::new(launch, 60.0) }, control);
            let has_seen = !crate::process::guard::accesses::Accesses::take(&own.join("log")).read.is_empty();
            match outcome {
                Ok(_) if has_seen || !can_watch => {
                    (self.barrier, self.can_watch) = (barrier, can_watch);
                    return Ok(());
                }
                Ok(_) => failures.push("A program's calls cannot be read from /proc.".into()),
                Err(Error::Unavailable { cause, .. }) => failures.push(cause),
                Err(error) => return Err(error),
            }
        }
        Err(Error::unavailable(
            format!(
                "Nothing was run, as the old version could change your files here. {}",
                failures[failures.len().saturating_sub(2)..].join(" ")
            ),
            "`compare` needs mount namespaces, or else Landlock and seccomp (Linux 5.13). Allow either in this sandbox, or compare outside it.",
        ))
    }

    /// The names are equally long, so that neither side's paths and variables take more room.
    pub fn new_place(&self) -> Result<PathBuf> {
        let place = self.path.join(format!("{:02x}", self.places.replace(self.places.get() + 1)));
        fs::create_dir(&place).doing("create", &place).map(|()| place)
    }
}
