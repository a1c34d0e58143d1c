//! Compiles a snippet of C, C++ or Rust into a program that times it.

use super::batches::BATCHES;
use crate::error::{Error, Result};
use crate::model::units::clip;
use crate::process::control::Control;
use crate::process::plan::{Launch, Plan};
use crate::process::{execute_whole, machine};
use crate::spec::timing::{Language, Microbench};
use crate::store::run::Run;

fn program_text(Microbench { language, setup, code, variant, .. }: &Microbench) -> String {
    let template = if *language == Language::Rust { include_str!("harness.rs.txt") } else { include_str!("harness.c") };
    // In one pass, so that the user's text is never searched for a marker.
    let fill = |part| match part {
        "0" => setup,
        "1" => code.trim_end().trim_end_matches(';'),
        "2" => variant.as_deref().unwrap_or("i").trim_end().trim_end_matches(';'),
        text => text,
    };
    template.split('@').map(fill).collect()
}

/// `compiler` has no arguments yet.
pub fn program(task: &Microbench, mut compiler: Plan, run: &mut Run, control: &Control) -> Result<Launch> {
    let (source, usual_flag) = match task.language {
        Language::Rust => ("bench.rs", "-Copt-level=3"),
        Language::Cpp => ("bench.cpp", "-O2"),
        _ => ("bench.c", "-O2"),
    };
    run.write(source, program_text(task).as_bytes())?;
    let path = |name: &str| run.path(name).to_string_lossy().into_owned();
    let program =
        Launch { program: run.path("bench"), argv: vec![path("bench"), path(BATCHES)], ..compiler.launch.clone() };
    let argv = &mut compiler.launch.argv;
    argv.extend([path(source), "-o".into(), path("bench")]);
    argv.extend(task.flags.clone().unwrap_or(vec![usual_flag.into()]));
    match task.language {
        Language::Rust if !argv.iter().any(|flag| flag.starts_with("--edition")) => argv.push("--edition=2021".into()),
        Language::Rust => {}
        // The project's own headers.
        _ => argv.extend(["-I.".into(), "-lm".into()]),
    }
    run.record.profiler.get_or_insert_default().argv.clone_from(argv);
    if execute_whole(&compiler, control)?.exit_code != Some(0) {
        let said = machine::text(run.path("stderr.txt"));
        return Err(Error::unavailable("The snippet does not compile:", format!("\n{}", clip(&said, 3500))));
    }
    Ok(program)
}
