//! Apple's Instruments, through `xctrace`. Recording has never been run against the real tool.

use std::path::{Path, PathBuf};

use super::profiler::{Identity, Profiler, SmokeOutcome, version_of};
use super::sampler::{Ability, Capture, Sampler, SamplerKind};
use super::sampler_smoke;
use crate::binary::catalog::Search;
use crate::error::{Error, Result};
use crate::formats::xctrace;
use crate::model::execution::{Ending, Execution, Usage};
use crate::model::units::clip;
use crate::model::waiting::Clock;
use crate::process;
use crate::process::control::Control;
use crate::process::plan::{Launch, Plan};

const TRACE: &str = "instruments.trace";
const EXPORT: &str = "instruments.xml";
const CONTENTS: &str = "instruments-toc.xml";
/// For xctrace to start, and to save its trace.
const OWN_TIME_S: f64 = 120.0;

pub const KIND: SamplerKind = SamplerKind {
    name: "instruments",
    abilities: if cfg!(target_os = "macos") { &[Ability::General] } else { &[] },
    suits: |_| false,
    prepare: |_| {
        let remedy =
            "It comes with Xcode, on macOS. On any system, `perf_analyzer` reads what `xctrace export` writes.";
        let xcrun = which::which("xcrun").map_err(|_| Error::unavailable("`xcrun xctrace` is not here.", remedy))?;
        Ok(Box::new(Instruments { version: version_of(&xcrun, &["xctrace", "version"], "xctrace version "), xcrun }))
    },
};

#[derive(Default)]
struct Instruments {
    xcrun: PathBuf,
    version: String,
}

impl Instruments {
    fn xctrace(&self, words: &[&str], cwd: &Path) -> Launch {
        let argv = ["xcrun", "xctrace"].iter().chain(words).map(|&word| word.to_owned()).collect();
        Launch { program: self.xcrun.clone(), argv, cwd: cwd.into(), ..Launch::default() }
    }
}

/// The text between two marks.
fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

impl Sampler for Instruments {
    fn frequency(&self) -> f64 {
        1000.0
    }

    fn instrument(&self, plan: &mut Plan, folder: &Path) -> Result<()> {
        let (target, trace) = (std::mem::take(&mut plan.launch), folder.join(TRACE));
        let record = ["record", "--template", "Time Profiler", "--no-prompt", "--output", &trace.to_string_lossy()];
        let mut launch = self.xctrace(&record, &target.cwd);
        let mut add = |flag: &str, value: String| launch.argv.extend([flag.into(), value]);
        add("--target-stdout", "-".into());
        target.stdin.iter().for_each(|path| add("--target-stdin", path.to_string_lossy().into()));
        target.env.iter().for_each(|(name, value)| add("--env", format!("{name}={value}")));
        // A signal from us would end xctrace before it has saved.
        if let Some(seconds) = plan.duration_s.take() {
            add("--time-limit", format!("{}ms", (seconds * 1e3).ceil()));
        }
        launch.argv.extend(["--launch".into(), "--".into(), target.program.to_string_lossy().into()]);
        launch.argv.extend(target.argv.into_iter().skip(1));
        (plan.launch, plan.timeout_s) = (launch, plan.timeout_s + OWN_TIME_S);
        Ok(())
    }

    fn convert(&self, folder: &Path, _: &Execution, control: &Control) -> Result<()> {
        for what in [&["--xpath", xctrace::XPATH, "--output", EXPORT][..], &["--toc", "--output", CONTENTS]] {
            let launch = self.xctrace(&[&["export", "--input", TRACE], what].concat(), folder);
            process::execute_whole(&Plan::new(launch, 600.0), control)?;
        }
        Ok(())
    }

    /// The status and times that we saw are xctrace's. The program's are in the trace.
    fn correct(&self, folder: &Path, execution: &mut Execution) {
        let contents = std::fs::read_to_string(folder.join(CONTENTS)).unwrap_or_default();
        // It lists the whole environment, secrets included.
        let _ = std::fs::remove_file(folder.join(CONTENTS));
        let launched = contents.split('<').find(|tag| tag.contains("type=\"launched\"")).unwrap_or_default();
        if between(&contents, "<end-reason>", "<").is_some_and(|reason| reason.starts_with("Time limit")) {
            execution.ending = Ending::Planned;
        } else if let Some(status) = between(launched, "return-exit-status=\"", "\"").and_then(|it| it.parse().ok()) {
            execution.exit_code = Some(status);
        }
        let read = xctrace::read(&folder.join(EXPORT)).ok();
        let user_s = read.and_then(|read| Some(read.default_series()?.total() / 1e9)).unwrap_or(0.0);
        let wall_s =
            between(&contents, "<duration>", "<").and_then(|it| it.parse().ok()).unwrap_or(execution.usage.wall_s);
        execution.usage = Usage { wall_s, user_s, ..Usage::default() };
        execution.window = execution.usage;
    }

    fn captures(&self, _: &Path) -> Vec<String> {
        vec![EXPORT.into()]
    }

    fn read(&self, folder: &Path, execution: &Execution, _: &Search) -> Result<Capture> {
        Ok(xctrace::read(&folder.join(EXPORT)).map(Into::into).map_err(|_| {
            format!(
                "xctrace left no profile. {} It needs the whole of Xcode, chosen with `xcode-select`, and a program that may be debugged.",
                clip(execution.stderr.tail.trim(), 300)
            )
        }))
    }
}

impl Profiler for Instruments {
    fn identity(&self) -> Identity<'_> {
        Identity::new(KIND.name, self.version.clone(), || self.version.clone())
    }

    fn smoke_test(&self, scratch: &Path, control: &Control) -> Result<SmokeOutcome> {
        sampler_smoke::test_sampler(self, Clock::Cpu, scratch, control)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_program_and_its_settings_become_one_xctrace_command() {
        let launch = Launch {
            program: "/p/app".into(),
            argv: vec!["./app".into(), "--launch".into(), "a b".into()],
            cwd: "/p".into(),
            env: [("MODE".into(), "fast".into())].into(),
            stdin: Some("/p/in.txt".into()),
        };
        let mut plan = Plan { duration_s: Some(1.5), ..Plan::new(launch, 600.0) };
        Instruments::default().instrument(&mut plan, Path::new("/o")).unwrap();
        assert_eq!(
            plan.launch.argv.join("|"),
            "xcrun|xctrace|record|--template|Time Profiler|--no-prompt|--output|/o/instruments.trace|--target-stdout|-|\
             --target-stdin|/p/in.txt|--env|MODE=fast|--time-limit|1500ms|--launch|--|/p/app|--launch|a b"
        );
    }

    #[test]
    fn the_programs_own_status_and_time_replace_those_of_xctrace() {
        let folder = tempfile::tempdir().unwrap();
        let contents = r#"<process type="launched" return-exit-status="3"/><duration>0.25</duration><end-reason>Target app exited</end-reason>"#;
        std::fs::write(folder.path().join(CONTENTS), contents).unwrap();
        let mut execution = Execution { exit_code: Some(54), ..Execution::default() };
        Instruments::default().correct(folder.path(), &mut execution);
        assert_eq!((execution.exit_code, execution.usage.wall_s), (Some(3), 0.25));
    }
}
