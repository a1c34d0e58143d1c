//! Turns on the log of Truffle's compiler.

use std::cell::OnceCell;
use std::path::Path;

use super::add_options;
use super::launcher::Launcher;
use super::smoke::HOT;
use crate::error::Result;
use crate::formats::graal::compilations;
use crate::process::control::Control;
use crate::process::plan::Plan;
use crate::profilers::profiler::{Identity, Profiler, SmokeOutcome, verdict};

pub const CAPTURE: &str = "compilations.log";
const EXPERIMENTAL: &str = "--experimental-options";

pub struct JitTracer {
    launcher: Launcher,
    warnings_option: OnceCell<String>,
}

impl JitTracer {
    pub fn new(launcher: Launcher) -> Self {
        Self { launcher, warnings_option: OnceCell::new() }
    }

    /// The option moved from `engine` to `compiler` after 23.0, and a launcher names the one that it rejects.
    fn warnings_option(&self, control: &Control) -> Result<String> {
        if let Some(known) = self.warnings_option.get() {
            return Ok(known.clone());
        }
        let [newer, older] = ["compiler", "engine"].map(|group| format!("--{group}.TracePerformanceWarnings=all"));
        let tried = self.launcher.run(&[EXPERIMENTAL.into(), newer.clone(), "--version".into()], control)?;
        let is_named = [&tried.stderr, &tried.stdout].iter().any(|it| it.tail.contains("TracePerformanceWarnings"));
        let option = if tried.status() == Some(0) && !is_named { newer } else { older };
        Ok(self.warnings_option.get_or_init(|| option).clone())
    }

    fn options(&self, folder: &Path, control: &Control) -> Result<Vec<String>> {
        let log = format!("--log.file={}", folder.join(CAPTURE).display());
        Ok(vec![EXPERIMENTAL.into(), "--engine.TraceCompilation".into(), self.warnings_option(control)?, log])
    }

    pub fn instrument(&self, plan: &mut Plan, folder: &Path, control: &Control) -> Result<()> {
        add_options(plan, self.options(folder, control)?);
        Ok(())
    }
}

impl Profiler for JitTracer {
    fn identity(&self) -> Identity<'_> {
        self.launcher.identity("jit")
    }

    fn smoke_test(&self, scratch: &Path, control: &Control) -> Result<SmokeOutcome> {
        let mut options = self.options(scratch, control)?;
        // Otherwise the program may end before the compiler does.
        options.push("--engine.BackgroundCompilation=false".into());
        Ok(self.launcher.run_smoke(options, scratch, control)?.and_then(|()| {
            let log = compilations::read(&scratch.join(CAPTURE)).unwrap_or_default();
            let miss = format!(
                "`{HOT}` was never compiled, so this launcher may run without the Graal compiler. Run it on GraalVM."
            );
            verdict(log.functions.iter().any(|it| it.name.contains(HOT) && it.compilations > 0), miss)
        }))
    }
}
