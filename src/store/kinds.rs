//! What a file's or a folder's name, or its first bytes, say of it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn is_among(word: &str, words: &str) -> bool {
    words.split(' ').any(|it| it == word)
}

fn has_extension(path: &Path, extensions: &str) -> bool {
    name(path).rsplit_once('.').is_some_and(|(_, extension)| is_among(extension, extensions))
}

pub fn is_product(path: &Path) -> bool {
    has_extension(path, "o a so lo la gch pch dwo rlib class jar war wasm node pyc dylib")
        || name(path).contains(".so.")
}

pub fn is_elf(path: &Path) -> bool {
    let mut magic = [0; 4];
    File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok() && magic == *b"\x7fELF"
}

/// Code, or what is built from it.
pub fn is_runnable(path: &Path) -> bool {
    is_code(path)
        || is_product(path)
        || (path.metadata().is_ok_and(|it| super::files::is_executable(&it)) && is_elf(path))
}

/// What Python and Numba compile on a first run, and check against the source themselves.
pub fn is_bytecode(path: &Path) -> bool {
    has_extension(path, "pyc nbi nbc")
}

pub fn is_log(path: &Path) -> bool {
    has_extension(path, "log")
}

/// What tools write beside a program's results: their caches, coverage, profiles and locks.
pub fn is_tools_note(path: &Path) -> bool {
    const NAMES: &str = ".vite .hypothesis .benchmarks .nyc_output .gradle .turbo .nx .git gmon.out";
    let is_note = |part: &str| {
        is_among(part, NAMES) || part.starts_with(".coverage") || (part.starts_with('.') && part.contains("cache"))
    };
    path.iter().any(|part| part.to_str().is_some_and(is_note))
        || is_installed(path)
        || has_extension(path, "gcda profraw prof cpuprofile tsbuildinfo pid lock")
}

/// What people write, and programs only read.
pub fn is_setting(path: &Path) -> bool {
    let is_like_one = has_extension(path, "toml cfg ini conf yaml yml lock mod sum md map")
        || is_among(
            name(path),
            "package.json tsconfig.json .python-version .tool-versions .nvmrc .gitignore .gitconfig .curlrc",
        )
        || pins_dependencies(path);
    is_like_one && !is_named_cache(path)
}

pub fn is_named_cache(path: &Path) -> bool {
    path.to_string_lossy().to_lowercase().contains("cache")
}

pub fn may_be_cache(path: &Path) -> bool {
    !is_runnable(path) && !holds_secrets(path) && (!is_installed(path) || is_runtime_cache(path))
}

pub fn is_migration(path: &Path) -> bool {
    path.iter().any(|part| part.to_str().is_some_and(|part| is_among(part, "migrations migration migrate alembic")))
        || (has_extension(path, "sql")
            && name(path).trim_start_matches('V').starts_with(|it: char| it.is_ascii_digit()))
        || is_among(name(path), "schema.sql structure.sql schema.prisma schema.rb")
}

/// Of the operating system, and so of no project.
pub fn is_system(path: &Path) -> bool {
    ["/dev", "/proc", "/sys", "/etc", "/run"].iter().any(|it| path.starts_with(it)) && !path.starts_with("/dev/shm")
}

/// Source that is run as it is.
fn is_script(path: &Path) -> bool {
    has_extension(path, "py js mjs cjs rb pl pm php lua r R tcl sh bash")
}

pub fn is_handwritten_script(path: &Path) -> bool {
    has_extension(path, "py sh bash")
}

/// Source that is run or compiled, and the scripts that build it.
pub fn is_code(path: &Path) -> bool {
    is_script(path)
        || is_build_script(path)
        || has_extension(
            path,
            "pyx jsx ts mts cts tsx java kt scala go rs c h cc cpp cxx hh hpp hxx inc s S zig cs swift",
        )
}

fn is_build_script(path: &Path) -> bool {
    has_extension(path, "sh bash mk make cmake ninja") || is_among(name(path), "Makefile makefile GNUmakefile")
}

/// How an editable install tells Python where the code is.
pub fn is_python_pointer(path: &Path) -> bool {
    has_extension(path, "pth egg-link") || name(path).contains("_editable")
}

/// Says which versions of the dependencies to install.
pub fn pins_dependencies(path: &Path) -> bool {
    is_among(name(path), "package-lock.json yarn.lock pnpm-lock.yaml uv.lock poetry.lock Pipfile.lock requirements.txt")
}

pub fn holds_secrets(path: &Path) -> bool {
    let name = name(path);
    let is_example = has_extension(path, "example sample template md rst html");
    (name.starts_with(".env") && !is_example)
        || (["id_rsa", "id_dsa", "id_ed25519", "id_ecdsa", "credentials", "secrets."]
            .iter()
            .any(|it| name.starts_with(it))
            && !is_code(path))
        || is_among(name, ".npmrc .netrc .pypirc .pgpass .git-credentials")
        || path.ancestors().any(|folder| is_among(self::name(folder), ".ssh .aws .kube .gnupg"))
        || has_extension(path, "env pem key p12 pfx jks keystore")
}

/// Of no version: a repository's own data, and saved runs.
pub fn is_bookkeeping(path: &Path) -> bool {
    is_among(name(path), ".git .hg .svn .jj tool-outputs")
}

/// Python and bundlers fill these as they run, and check them against the sources themselves.
pub fn is_runtime_cache(path: &Path) -> bool {
    path.iter().any(|part| part.to_str().is_some_and(|part| is_among(part, "__pycache__ .cache .vite")))
}

/// Whether it lies in a folder of installed packages.
pub fn is_installed(path: &Path) -> bool {
    path.iter().any(|part| part.to_str().is_some_and(|part| is_among(part, "node_modules site-packages dist-packages")))
}

pub fn is_dependency_folder(folder: &Path) -> bool {
    is_among(name(folder), "node_modules site-packages dist-packages")
        || ["pyvenv.cfg", "conda-meta"].iter().any(|sign| folder.join(sign).exists())
}

pub fn is_build_cache(folder: &Path) -> bool {
    ["CACHEDIR.TAG", ".rustc_info.json"].iter().any(|sign| folder.join(sign).exists())
}

/// False for a folder that a tool fills.
pub fn may_hold_own_files(folder: &Path) -> bool {
    !is_bookkeeping(folder) && !is_dependency_folder(folder) && !is_build_cache(folder)
}

pub fn is_home(folder: &Path) -> bool {
    std::env::home_dir().is_some_and(|home| home == folder)
}

pub fn is_build_folder(folder: &Path) -> bool {
    is_among(name(folder), "build builddir _build dist out obj target .gradle .next")
        || name(folder).starts_with("cmake-build-")
}

/// For a folder that is named like a build folder.
pub fn holds_sources(folder: &Path, from_root: &Path) -> bool {
    ["__init__.py", "mod.rs"].iter().any(|sign| folder.join(sign).exists())
        || from_root.parent().is_some_and(|parent| is_among(name(parent), "src pkg internal cmd"))
}
