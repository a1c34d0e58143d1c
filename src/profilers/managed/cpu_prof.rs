//! The `--cpu-prof` of Bun, Deno and Node. It needs nothing of the system, and writes only at the program's exit.

use std::path::{Path, PathBuf};

use super::smoke_program::{check_time, smoke_launch};
use crate::binary::catalog::Search;
use crate::error::{Error, Result};
use crate::formats::v8;
use crate::model::execution::{Execution, Usage};
use crate::model::language::{Language, RuntimeUse};
use crate::model::ownership::interpreter_name;
use crate::process::control::Control;
use crate::process::plan::{Launch, Plan};
use crate::profilers::profiler::{Identity, Profiler, SmokeOutcome, file_fingerprint, files_starting, version_of};
use crate::profilers::sampler::{Ability, Capture, Sampler, SamplerKind, Sampling};
use crate::profilers::sampler_smoke;

pub const KIND: SamplerKind = SamplerKind {
    name: "cpu-prof",
    abilities: &[Ability::Frequency],
    // On Linux our agent sees more of Node.
    suits: |sampling| runtime_of(&sampling.launch).is_some_and(|it| it != "node" || !cfg!(target_os = "linux")),
    prepare: |sampling| {
        let refusal = "cpu-prof is for a command that starts with `bun`, `node` or `deno run`.";
        let runtime = runtime_of(&sampling.launch).ok_or_else(|| Error::argument("profiler", refusal))?;
        Ok(Box::new(CpuProf { runtime, sampling: sampling.clone() }))
    },
};

fn runtime_of(launch: &Launch) -> Option<&'static str> {
    let runs_a_script = |word: &String| word == "run" || word.starts_with('-') || word.contains('.');
    interpreter_name(&launch.program.to_string_lossy()).filter(|&name| {
        ["bun", "node"].contains(&name) || (name == "deno" && launch.argv.get(1).is_some_and(runs_a_script))
    })
}

struct CpuProf {
    runtime: &'static str,
    sampling: Sampling,
}

impl Sampler for CpuProf {
    fn frequency(&self) -> f64 {
        self.sampling.frequency.unwrap_or(self.sampling.default_frequency()).into()
    }

    fn instrument(&self, plan: &mut Plan, folder: &Path) -> Result<()> {
        let flags = [
            "--cpu-prof".into(),
            format!("--cpu-prof-dir={}", folder.display()),
            format!("--cpu-prof-interval={:.0}", 1e6 / self.frequency()),
        ];
        let argv = &mut plan.launch.argv;
        let at = 1 + usize::from(argv.get(1).is_some_and(|it| it == "run"));
        argv.splice(at..at, flags);
        Ok(())
    }

    fn captures(&self, folder: &Path) -> Vec<String> {
        files_starting(folder, "CPU.")
    }

    fn read(&self, folder: &Path, _: &Execution, _: &Search) -> Result<Capture> {
        let paths: Vec<PathBuf> = self.captures(folder).iter().map(|name| folder.join(name)).collect();
        if paths.is_empty() {
            return Ok(Err(format!(
                "{} wrote no profile. It does so only for a script that it is given itself, and that ends without a signal. \
                 An older release may lack `--cpu-prof`.",
                self.runtime
            )));
        }
        Ok(v8::cpu::read_threads(&paths).map(Into::into).map_err(|error| error.to_string()))
    }

    fn why_uncovered(&self, _: &Usage) -> String {
        "The rest is that of the runtime's start, of its own threads and of child processes.".into()
    }
}

impl Profiler for CpuProf {
    fn identity(&self) -> Identity<'_> {
        let program = &self.sampling.launch.program;
        Identity::new(KIND.name, file_fingerprint(program), || version_of(program, &["--version"], "deno "))
    }

    fn smoke_test(&self, scratch: &Path, control: &Control) -> Result<SmokeOutcome> {
        let runtime = RuntimeUse { language: Language::JavaScript, program: self.sampling.launch.program.clone() };
        let mut launch = smoke_launch(&runtime, scratch, "time")?;
        if self.runtime == "deno" {
            launch.argv.splice(1..1, ["run", "--no-config", "--allow-read"].map(String::from));
        }
        let plain = Self { runtime: self.runtime, sampling: Sampling::default() };
        sampler_smoke::with_retries(scratch, check_time, |folder| {
            Ok(sampler_smoke::sample(&plain, launch.clone(), folder, control)?.map(|read| read.profile))
        })
    }
}
