//! Cargo, made to build with line tables in a folder of our own.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::site::Site;
use crate::error::Result;
use crate::process::control::Control;
use crate::process::own::own_path;
use crate::process::plan::{Launch, Plan};
use crate::process::{execute_whole, intercept, output_of};

/// Cargo's own words, which end where the program's begin.
fn options(argv: &[String]) -> &[String] {
    argv.split(|word| word == "--").next().unwrap_or_default()
}

/// Its place in `argv`.
fn subcommand(argv: &[String]) -> Option<usize> {
    Path::new(argv.first()?).ends_with("cargo").then_some(())?;
    let is_value = |at: usize| ["--config", "--color", "-Z", "-C"].contains(&argv[at - 1].as_str());
    (1..argv.len()).find(|&at| !argv[at].starts_with(['-', '+']) && !is_value(at))
}

pub fn starts_programs(launch: &Launch) -> bool {
    let argv = &launch.argv;
    subcommand(argv).is_some_and(|at| ["run", "r", "test", "t", "bench"].contains(&argv[at].as_str()))
        && !options(argv).iter().any(|word| ["--no-run", "--doc", "--help", "-h"].contains(&word.as_str()))
}

pub fn is_build(argv: &[String]) -> bool {
    subcommand(argv).is_some_and(|at| ["build", "b"].contains(&argv[at].as_str()))
}

/// The place of an option, how many words it takes, and its value.
fn option<'a>(argv: &'a [String], name: &str) -> Option<(usize, usize, &'a str)> {
    options(argv).iter().enumerate().find_map(|(at, word)| match word.strip_prefix(name)? {
        "" => Some((at, 2, argv.get(at + 1)?.as_str())),
        rest => Some((at, 1, rest.strip_prefix('=')?)),
    })
}

fn workspace(cargo: &Launch) -> Option<PathBuf> {
    let mut ask = Command::new(&cargo.program);
    ask.current_dir(&cargo.cwd).envs(&cargo.env).args(["locate-project", "--workspace", "--message-format=plain"]);
    ask.args(option(&cargo.argv, "--manifest-path").map(|(.., path)| format!("--manifest-path={path}")));
    Some(Path::new(&output_of(&mut ask)?).parent()?.into())
}

/// A `Cargo.lock` that the project did not have, and that goes again after the build.
pub struct NewLock(PathBuf);

impl Drop for NewLock {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

fn build_apart(cargo: &mut Launch, workspace: Option<&Path>, target: &Path) -> Option<NewLock> {
    if let Some((at, words, _)) = option(&cargo.argv, "--target-dir") {
        cargo.argv.drain(at..at + words);
    }
    let chosen = option(&cargo.argv, "--profile").map(|(.., name)| name.to_uppercase().replace('-', "_"));
    for profile in ["RELEASE".into(), "BENCH".into()].into_iter().chain(chosen) {
        for (setting, value) in [("DEBUG", "1"), ("STRIP", "false")] {
            let name = format!("CARGO_PROFILE_{profile}_{setting}");
            cargo.env.insert(name.clone(), cargo.variable(&name).unwrap_or(value.into()));
        }
    }
    for name in ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"] {
        cargo.env.insert(name.into(), target.to_string_lossy().into());
    }
    workspace.map(|it| it.join("Cargo.lock")).filter(|lock| !lock.exists()).map(NewLock)
}

/// Two workspaces with a package of one name would take each other's builds for their own.
fn target_folder(site: &Site, workspace: Option<&Path>) -> PathBuf {
    let name = workspace.map(|it| it.strip_prefix(&site.root).unwrap_or(it).as_os_str().as_encoded_bytes());
    site.folder.join(format!("cargo-{:08x}", crc32fast::hash(name.unwrap_or_default())))
}

/// For `cargo build` and a `program` in its target folder, moves both into `site`.
pub fn redirect_build(cargo: &mut Launch, program: &mut Launch, site: &Site) -> Option<NewLock> {
    let workspace = is_build(&cargo.argv).then(|| workspace(cargo)).flatten()?;
    let given = option(&cargo.argv, "--target-dir").map(|it| it.2.to_owned()).or(cargo.variable("CARGO_TARGET_DIR"));
    let usual: PathBuf = given.map_or(workspace.join("target"), |it| cargo.cwd.join(it)).components().collect();
    let target = target_folder(site, Some(&workspace));
    program.argv[0] = target.join(program.program.strip_prefix(usual).ok()?).to_string_lossy().into();
    build_apart(cargo, Some(&workspace), &target)
}

pub fn intercepted(launch: &Launch, notes: &Path, site: &Site) -> (Launch, Option<NewLock>) {
    let (mut cargo, workspace) = (launch.clone(), workspace(launch));
    let lock = build_apart(&mut cargo, workspace.as_deref(), &target_folder(site, workspace.as_deref()));
    let own = own_path();
    let runner = [&own.to_string_lossy(), intercept::SUBCOMMAND, &notes.to_string_lossy(), "-"];
    let setting = format!("--config=target.'cfg(all())'.runner={}", toml_edit::Array::from_iter(runner));
    cargo.argv.insert(subcommand(&cargo.argv).map_or(1, |at| at + 1), setting);
    // Each example in a doc comment is compiled as it is tested, so they are left out.
    cargo.env.insert("RUSTDOC".into(), "true".into());
    (cargo, lock)
}

/// Cargo starts a test program for each target, and most have nothing that matches the filter.
pub fn without_idle_tests(programs: Vec<Launch>, site: &Site, control: &Control) -> Result<Vec<Launch>> {
    if programs.len() < 2 {
        return Ok(programs);
    }
    let mut busy = Vec::new();
    for program in programs {
        // Another harness might take `--list` for a filter, and run.
        let bytes = std::fs::read(&program.program).unwrap_or_default();
        let mut listing = program.clone();
        listing.argv.push("--list".into());
        let is_idle = memchr::memmem::find(&bytes, b"RUST_TEST_SHUFFLE_SEED").is_some() && {
            let listed = execute_whole(&site.guarded(Plan::new(listing, 60.0)), control)?.stdout.tail;
            let counts = listed.trim_end().lines().last().unwrap_or_default();
            let only_benchmarks = program.argv.iter().any(|word| word == "--bench");
            counts == "0 tests, 0 benchmarks" || (only_benchmarks && counts.ends_with(" 0 benchmarks"))
        };
        busy.extend((!is_idle).then_some(program));
    }
    Ok(busy)
}
