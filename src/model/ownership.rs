//! Which files are the user's own, and which came with the system, the toolchain or a package manager.

/// Caches and toolchains, which may lie anywhere, even inside a project.
const FOREIGN_FOLDERS: [&str; 30] = [
    // Valgrind's replacements for `malloc` and `memcpy`, wherever it was built.
    "/vg_replace_",
    "/vgpreload_",
    "/conda-bld/",
    "/.cargo/registry/",
    "/.cargo/git/",
    "/cargo/registry/",
    "/.rustup/",
    "/rustlib/",
    "/node_modules/",
    "/site-packages/",
    "/dist-packages/",
    "/.pyenv/",
    "/.venv/",
    "/venv/bin/",
    "/.yarn/",
    "/.m2/",
    "/.conan",
    "/vcpkg_installed/",
    "/go/pkg/mod/",
    "/include/c++/",
    "/lib/gcc/",
    "/lib/clang/",
    "/sysroot/",
    // The libraries of GraalVM's languages.
    "/lib-python/",
    "/lib-graalpython/",
    "/lib/graalpy",
    "/lib/python3.",
    "/lib/mri/",
    "/lib/truffle/",
    "/languages/R/",
];

const SYSTEM_PREFIXES: [&str; 21] = [
    "/usr/include/",
    "/usr/lib",
    "/usr/bin/",
    "/usr/sbin/",
    "/usr/share/",
    "/usr/src/debug/",
    "/usr/local/include/",
    "/usr/local/lib",
    "/usr/local/go/",
    "/lib/",
    "/lib64/",
    "/bin/",
    "/sbin/",
    "/nix/store/",
    "/opt/conda/",
    // Where conda-forge builds its packages.
    "/usr/local/src/conda/",
    "/home/conda/feedstock_root/",
    "/opt/rh/",
    "/rustc/",
    "/rust/deps/",
    "/build/glibc",
];

/// Stands for the folder of Go's standard library, which may lie anywhere.
pub const GO_LIBRARY: &str = "$GOROOT/src/";

pub fn is_foreign(path: &str) -> bool {
    path.starts_with(['[', '<'])
        || path.starts_with("node:")
        || path.starts_with(GO_LIBRARY)
        || SYSTEM_PREFIXES.iter().any(|prefix| path.starts_with(prefix))
        || is_in_package_cache(path)
}

/// The files that our agents for Python and Node are made of.
pub fn is_agents(path: &str) -> bool {
    let (folder, name) = path.rsplit_once('/').unwrap_or_default();
    (name.starts_with("fermiscope") || name == "sitecustomize.py") && is_in_hooks(folder)
}

/// In the folder that `Hooks` makes, or that folder itself.
pub fn is_in_hooks(path: &str) -> bool {
    regex::regex!(r"/fermiscope\w{6}/\.tmp\w{24}(/|$)").is_match(path)
}

/// Those of them whose functions stand between the program's own, and are left out of its stacks.
pub fn is_agents_wrapper(path: &str) -> bool {
    is_agents(path) && (path.ends_with("_operations.py") || path.ends_with("-operations.cjs"))
}

pub fn is_in_package_cache(path: &str) -> bool {
    FOREIGN_FOLDERS.iter().any(|folder| path.contains(folder)) || (path.ends_with(".go") && path.contains("/vendor/"))
}

/// The installed package that a source file or a library is part of, without its version.
pub fn package_of(path: &str) -> Option<&str> {
    let after = |folder: &str| path.rsplit_once(folder).map(|(_, rest)| rest);
    let in_python = || after("site-packages/").or(after("dist-packages/"))?.split(['/', '.']).next();
    let in_node = || {
        let rest = after("node_modules/").filter(|rest| !rest.starts_with('.'))?;
        Some(&rest[..rest.match_indices('/').nth(usize::from(rest.starts_with('@')))?.0])
    };
    // `sha-1-0.10.0` in a registry, and `regex-1a2b3c` for a repository.
    let in_cargo = || {
        let folder = after("/registry/src/").and_then(|rest| rest.rsplit_once('/')?.0.split('/').nth(1));
        let folder = folder.or_else(|| after("/git/checkouts/")?.split('/').next())?;
        Some(folder.split('.').next()?.rsplit_once('-')?.0)
    };
    // `-trimpath` leaves out the folder of the cache.
    let in_go = || {
        let rest = after("/pkg/mod/").or(Some(path).filter(|it| it.ends_with(".go") && !it.starts_with('/')))?;
        Some(rest.split_once("@v")?.0).filter(|module| *module != "golang.org/toolchain")
    };
    in_node().or_else(in_python).or_else(in_cargo).or_else(in_go).filter(|name| !name.is_empty())
}

/// The C and C++ runtime libraries and the dynamic linker.
pub fn is_language_runtime(module_path: &str) -> bool {
    let name = module_path.rsplit('/').next().unwrap_or_default();
    let stems = [
        "libc.so",
        "libc-2",
        "libm.so",
        "libm-2",
        "ld-linux",
        "ld-2",
        "ld-musl",
        "libpthread",
        "libstdc++",
        "libgcc_s",
    ];
    stems.iter().any(|stem| name.starts_with(stem)) || name.starts_with("vgpreload_")
}

/// What stands for the module of a sanitizer's own frames, which may be linked into the program.
pub const SANITIZER: &str = "[sanitizer]";

/// What serves `malloc`, `new` and their like in place of the language's runtime.
pub fn is_allocator(module_path: &str) -> bool {
    let name = module_path.rsplit('/').next().unwrap_or_default();
    [SANITIZER, "libjemalloc", "libtcmalloc", "libheaptrack", "libsystem_", "libc++", "libswiftCore", "libobjc"]
        .iter()
        .any(|stem| name.starts_with(stem))
}

/// Their behaviour lies in the files that they run.
pub fn is_interpreter(path: &str) -> bool {
    interpreter_name(path).is_some()
}

/// `python` for `/usr/bin/python3.11` and for `libpython3.11.so.1.0`.
pub fn interpreter_name(path: &str) -> Option<&'static str> {
    const NAMES: [&str; 16] = [
        "python", "pypy", "node", "nodejs", "deno", "bun", "ruby", "perl", "java", "jvm", "php", "php-fpm", "lua",
        "luajit", "tclsh", "Rscript",
    ];
    let name = path.rsplit('/').next().unwrap_or_default();
    let name = name.strip_prefix("lib").filter(|_| name.contains(".so")).unwrap_or(name);
    let (stem, rest) = name.split_at(name.find(|c: char| c.is_ascii_digit() || c == '.').unwrap_or(name.len()));
    // `python.py` is a script, and `node2vec` some other program.
    let is_version = rest.split(['.', '-']).all(|part| part.trim_matches(char::is_numeric).len() <= 1 || part == "so");
    NAMES.into_iter().find(|it| is_version && *it == stem.trim_end_matches('-'))
}

pub fn is_perf(program: &std::path::Path) -> bool {
    program.file_name().is_some_and(|name| name == "perf" || name.as_encoded_bytes().starts_with(b"perf_"))
}

/// The `go` command, its compiler, its linker and their like.
pub fn is_go_toolchain(program: &str) -> bool {
    program.ends_with("/bin/go") || program.contains("/pkg/tool/linux_")
}

pub fn is_rust_library(source_path: &str) -> bool {
    source_path.starts_with("/rustc/") || source_path.starts_with("/rust/deps/")
}

pub const SHELLS: [&str; 7] = ["sh", "bash", "dash", "zsh", "ksh", "fish", "ash"];
/// Programs that only start the one that does the work.
pub const LAUNCHERS: [&str; 25] = [
    "env", "time", "timeout", "nice", "nohup", "taskset", "stdbuf", "xargs", "sudo", "setsid", "cargo", "make",
    "cmake", "ctest", "ninja", "npm", "npx", "yarn", "pnpm", "uv", "poetry", "go", "bazel", "mvn", "gradle",
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sources_that_a_conda_package_was_built_from_are_not_the_users() {
        assert!(is_foreign("/usr/local/src/conda/python-3.12.1/Objects/dictobject.c"));
        assert!(is_foreign("/home/conda/feedstock_root/build_artifacts/gcc_compilers_1/work/libgomp/team.c"));
        assert!(!is_foreign("/home/conda/app/main.c") && !is_foreign("/usr/local/src/app/main.c"));
    }

    #[test]
    fn a_package_is_named_by_its_folder() {
        for (path, package) in [
            ("/p/.venv/lib/python3.11/site-packages/docx/table.py", Some("docx")),
            ("/usr/lib/python3/dist-packages/six.py", Some("six")),
            ("/v/site-packages/numpy.libs/libopenblas.so", Some("numpy")),
            ("/p/node_modules/a/node_modules/@babel/core/lib/index.js", Some("@babel/core")),
            ("/p/node_modules/.pnpm/marked@4.0.0/node_modules/marked/lib/marked.js", Some("marked")),
            ("/p/node_modules/.cache/a/b.js", None),
            ("/c/registry/src/index.crates.io-6f17d22b/sha-1-0.10.0-rc.1/src/lib.rs", Some("sha-1")),
            ("/c/git/checkouts/regex-1a2b3c/9f8e7d/src/lib.rs", Some("regex")),
            ("/go/pkg/mod/github.com/a/b/v2@v2.1.0/c/d.go", Some("github.com/a/b/v2")),
            ("github.com/a/b@v1.0.0/d.go", Some("github.com/a/b")),
            ("/go/pkg/mod/golang.org/toolchain@v0.0.1-go1.22.0/src/sort/sort.go", None),
            ("/usr/lib/python3.11/json/decoder.py", None),
            ("/p/registry/src/my-tools/a-b.rs", None),
        ] {
            assert_eq!(package_of(path), package, "{path}");
        }
    }
}
