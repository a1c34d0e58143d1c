//! Tells a Truffle launcher from a namesake, and knows how to run a tiny program on it.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::smoke::{self, Language};
use crate::error::{Error, IoContext, Result};
use crate::model::execution::Execution;
use crate::model::units::clip;
use crate::process::control::Control;
use crate::process::plan::{Launch, Plan};
use crate::process::{self, machine, output_of};
use crate::profilers::profiler::{Identity, SmokeOutcome, file_fingerprint, verdict};

pub const NAME: &str = "graal";
pub const INSTALL: &str = "Install GraalVM's `graalpy` and `lli` with `micromamba create -p ~/graal -c conda-forge \
    graalpy` (they are in bin and lib/jvm/bin), or another language's release from graalvm.org.";
/// Only Truffle launchers have these names.
const UNMISTAKABLE: [&str; 4] = ["graalpy", "graalpython", "truffleruby", "graaljs"];

#[derive(Clone)]
pub struct Launcher {
    pub launch: Launch,
    real: PathBuf,
    pub language: Option<&'static Language>,
    smoke_program: Option<PathBuf>,
}

fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn graalvm_version(home: &Path) -> Option<String> {
    machine::value_of(&machine::read(home.join("release")), "GRAALVM_VERSION", '=')
}

/// Without running it. LLVM's own `lli` lies inside GraalVM too, but in no language's home.
pub fn is_truffle(program: &Path) -> bool {
    let Ok(real) = program.canonicalize() else { return false };
    let is_home =
        |home: &Path| graalvm_version(home).is_some() || home.parent().is_some_and(|all| file_name(all) == "languages");
    let is_unmistakable = |path: &Path| UNMISTAKABLE.contains(&file_name(path));
    is_unmistakable(program)
        || is_unmistakable(&real)
        || (smoke::of_launcher(file_name(&real)).is_some() || file_name(&real) == "polyglot")
            && real.ancestors().nth(2).is_some_and(is_home)
}

/// For a program that was not found.
pub fn install_hint(name: &str) -> Option<&'static str> {
    (UNMISTAKABLE.contains(&name) || matches!(name, "lli" | "js" | "polyglot")).then_some(INSTALL)
}

impl Launcher {
    pub fn new(launch: &Launch, smoke_program: Option<&Path>) -> Result<Self> {
        let real = launch.program.canonicalize().doing("open", &launch.program)?;
        let (name, is_known) = (file_name(&launch.program), is_truffle(&launch.program));
        let refuse = |problem: String| Err(Error::argument("command", problem));
        if name == "java" {
            return refuse(
                "`java` is no Truffle launcher. If the program embeds a Truffle language, run it yourself with \
                 -Dpolyglot.cpusampler=true or -Dpolyglot.engine.TraceCompilation=true, and pass its output as `file` \
                 to `perf_analyzer` or `jit_trace`."
                    .into(),
            );
        }
        let by_name = smoke::of_launcher(file_name(&real)).or(smoke::of_launcher(name));
        if by_name.is_some() && !is_known && smoke_program.is_none() {
            return refuse(format!(
                "{} is not GraalVM's `{name}`, so it has no Truffle tools. Use another profiler, or GraalVM's \
                 launcher. {INSTALL} If it is a wrapper of that, give `smoke_program`.",
                launch.program.display()
            ));
        }
        let ours = ["--cpusampler", "--cputracer", "--log.file"];
        let clashes = |word: &&String| {
            let option = word.split('=').next().unwrap_or_default();
            ours.contains(&option.trim_end_matches("File").trim_end_matches(".Output"))
        };
        if let Some(word) = launch.argv.iter().skip(1).find(clashes) {
            return refuse(format!("leave {} out: fermiscope sets the tool and its output itself.", clip(word, 80)));
        }
        let language = by_name.or_else(|| launch.argv.iter().skip(1).find_map(|word| smoke::of_file(word)));
        match smoke_program {
            Some(path) if !path.is_file() => {
                return Err(Error::argument("smoke_program", format!("{} is not a file.", path.display())));
            }
            None if language.is_none() => {
                let problem = format!(
                    "`{name}` is no Truffle launcher that fermiscope knows. If it is one, give a tiny program in its \
                     language. {}",
                    smoke::CONTRACT
                );
                return Err(Error::argument("smoke_program", problem));
            }
            _ => {}
        }
        Ok(Self { launch: launch.clone(), real, language, smoke_program: smoke_program.map(Into::into) })
    }

    /// A launcher on PATH or in GRAALVM_HOME that starts quickly enough for `doctor`.
    pub fn locate() -> Result<Self> {
        let home = std::env::var_os("GRAALVM_HOME").map(|home| Path::new(&home).join("bin"));
        let find = |name: &&str| {
            let mut found = which::which_all(name).into_iter().flatten().chain(home.as_ref().map(|bin| bin.join(name)));
            found.find(|path| is_truffle(path))
        };
        let untried = || match ["graalpy", "truffleruby", "Rscript"].iter().find_map(find) {
            Some(slow) => {
                Error::unavailable(format!("{} is slow to start.", slow.display()), "Its first run tests it.")
            }
            None => Error::unavailable("No Truffle launcher is on PATH, and only their programs need one.", INSTALL),
        };
        let program = ["js", "lli"].iter().find_map(find).ok_or_else(untried)?;
        Self::new(&Launch::of(&program, &[""; 0]), None)
    }

    /// Of one of Truffle's tools on this launcher.
    pub fn identity(&self, tool: &str) -> Identity<'_> {
        let smoke = self.smoke_program.as_deref().map(file_fingerprint).unwrap_or_default();
        let language = self.language.map(|language| language.extension);
        Identity::new(NAME, format!("{tool} {} {language:?} {smoke}", file_fingerprint(&self.real)), || {
            let version = self.real.ancestors().skip(2).take(3).find_map(graalvm_version);
            format!("{} of GraalVM {}", file_name(&self.real), version.as_deref().unwrap_or("(unknown version)"))
        })
    }

    /// Runs the launcher with these arguments in the place of the user's.
    pub fn run(&self, arguments: &[String], control: &Control) -> Result<Execution> {
        let argv = self.launch.argv.iter().take(1).chain(arguments).cloned().collect();
        process::execute_whole(&Plan::new(Launch { argv, stdin: None, ..self.launch.clone() }, 300.0), control)
    }

    /// Runs the smoke program with `options`. `Err` says what went wrong.
    pub fn run_smoke(&self, mut options: Vec<String>, scratch: &Path, control: &Control) -> Result<SmokeOutcome> {
        let program = match (&self.smoke_program, self.language) {
            (Some(path), _) => path.clone(),
            (None, language) => {
                let language = language.ok_or_else(|| Error::internal("a launcher without a smoke program"))?;
                let source = scratch.join(format!("smoke.{}", language.source_extension));
                std::fs::write(&source, language.program).doing("write", &source)?;
                let program = source.with_extension(language.extension);
                if program != source && !self.compile(&source, &program) {
                    return Ok(Err(format!("No clang could make bitcode. Give `smoke_program`. {}", smoke::CONTRACT)));
                }
                program
            }
        };
        options.push(program.to_string_lossy().into());
        let execution = self.run(&options, control)?;
        let miss = format!(
            "The launcher {}. It must accept Truffle's options and have its tools installed. It said: {}",
            execution.describe_exit(),
            clip(format!("{} {}", execution.stderr.tail, execution.stdout.tail).trim(), 400)
        );
        Ok(verdict(execution.status() == Some(0), miss))
    }

    /// GraalVM's own clang comes first, as `lli` may not read a newer one's bitcode.
    fn compile(&self, source: &Path, bitcode: &Path) -> bool {
        let bundled = self.real.ancestors().skip(2).take(3).map(|home| home.join("lib/llvm/bin/clang"));
        bundled.chain(which::which("clang")).any(|clang| {
            let mut command = Command::new(clang);
            if cfg!(target_os = "linux") {
                command.arg(format!("--target={}-unknown-linux-gnu", std::env::consts::ARCH));
            }
            output_of(command.args(["-O0", "-g", "-c", "-emit-llvm", "-o"]).arg(bitcode).arg(source)).is_some()
        })
    }
}
