//! Builds a workload's program before it is measured: with `build`, or unasked behind `cargo run` and its like.

mod cargo;
mod go;
mod site;

use super::program::find_program;
use super::workload::{SEQUENCE, Workload, side_command};
use crate::error::{Error, Result};
use crate::model::units::command_line;
use crate::process::control::Control;
use crate::process::intercept;
use crate::process::plan::{Launch, Plan};
use crate::store::run::Run;
use crate::store::{Store, files};
pub use site::{LOG, Site};

pub fn is_needed(workload: &Workload) -> bool {
    workload.build.is_some() || cargo::starts_programs(&workload.launch) || go::starts_programs(&workload.launch)
}

/// Whether Cargo will use the `site` of [`build`].
pub fn uses_cargo(workload: &Workload) -> bool {
    cargo::starts_programs(&workload.launch) || workload.build.as_deref().is_some_and(cargo::is_build)
}

/// Returns the workload that runs the program itself. What we build unasked goes into `site`.
pub fn build(store: &Store, run: &Run, workload: &Workload, site: &Site, control: &Control) -> Result<Workload> {
    control.enter("building");
    let mut built = Workload { build: None, is_built: is_needed(workload), ..workload.clone() };
    if let Some(mut plan) = side_command(store, "build", workload.build.as_deref(), workload)? {
        let lock = cargo::redirect_build(&mut plan.launch, &mut built.launch, site);
        site.build(run, plan, control)?;
        drop(lock);
        let Launch { program, argv, cwd, env, .. } = &mut built.launch;
        *program = find_program(store, "command", argv, cwd, env.get("PATH"))?;
    }
    let notes = files::private_folder()?;
    let (launcher, _lock) = match &built.launch {
        launch if cargo::starts_programs(launch) => cargo::intercepted(launch, notes.path(), site),
        launch if go::starts_programs(launch) => (go::intercepted(launch, notes.path(), site), None),
        _ => return Ok(built),
    };
    site.build(run, Plan::new(Launch { stdin: None, ..launcher }, built.expectation.timeout_s), control)?;
    let programs = cargo::without_idle_tests(intercept::read(notes.path()), site, control)?;
    built.launch = Launch { stdin: built.launch.stdin.clone(), ..one_after_another(programs, &built.launch)? };
    Ok(built)
}

fn one_after_another(mut programs: Vec<Launch>, launcher: &Launch) -> Result<Launch> {
    if programs.len() > 1 {
        let first = programs[0].clone();
        let line = |it: &Launch| {
            let own = it.env.iter().filter(|(name, value)| first.env.get(*name) != Some(value));
            let own = own.map(|(name, value)| format!("{name}={value}"));
            let words: Vec<String> = ["env".into()].into_iter().chain(own).chain(it.argv.clone()).collect();
            format!("cd {} && {}", command_line(&[it.cwd.to_string_lossy().into()]), command_line(&words))
        };
        let script = programs.iter().map(line).collect::<Vec<_>>().join(" && ");
        return Ok(Launch { program: "/bin/sh".into(), argv: vec![SEQUENCE.into(), "-c".into(), script], ..first });
    }
    programs.pop().ok_or_else(|| {
        let problem = format!(
            "`{}` started no program that has work to do. Check its filter. If the project sets a `runner`, give the built program as `command`.",
            command_line(&launcher.argv)
        );
        Error::argument("command", problem)
    })
}
