//! Does a profile show the program, or only what runs it?

use super::Observation;
use crate::analysis::costs::Costs;
use crate::analysis::time::health::{share_in, share_under};
use crate::model::language::{Chore, Language};
use crate::model::notice::Code;
use crate::model::ownership::interpreter_name;
use crate::model::units::decimals;
use crate::model::waiting::GOROUTINE;

const TELLING_SHARE: f64 = 0.1;

/// The interpreter whose own machine code has much of the cost, with no frame of the program that it runs.
pub fn bare_interpreter(costs: &Costs<'_>) -> Option<&'static str> {
    let profile = costs.profile;
    let names = profile.modules.iter().filter_map(|module| interpreter_name(&module.path));
    let is_understood = |name: &str| Language::of_interpreter(name).is_some_and(|it| share_in(costs, it) > 0.0);
    let mut bare = names.filter(|name| !is_understood(name) && profile.guest.is_none());
    bare.find(|&name| {
        share_under(costs, |it| interpreter_name(&profile[it.module].path) == Some(name)) >= 3.0 * TELLING_SHARE
    })
}

pub fn check(observation: &mut Observation, costs: &Costs<'_>) {
    if let Some(name) = bare_interpreter(costs) {
        let remedy = match (Language::of_interpreter(name), name) {
            (Some(Language::Python), _) if !costs.series.sampled => {
                "For calls of Python functions, run `python -m cProfile -o FILE` and pass that to `perf_analyzer`. For time, use `cpu_sampler`."
            }
            (Some(_), _) => "To see those, run the program with `cpu_sampler`, without `profiler` or `event`.",
            (_, "ruby") => "Record it with rbspy, and pass its speedscope or folded file to `perf_analyzer`.",
            (_, "php" | "php-fpm") => {
                "Record it with Excimer or phpspy, and pass the folded stacks to `perf_analyzer`."
            }
            _ => {
                "Record it with that language's own profiler, and pass folded stacks or a speedscope file to `perf_analyzer`."
            }
        };
        observation.warnings.push(Code::InterpreterOnly.says(format!(
            "This profile is of the `{name}` interpreter's own machine code, and does not show the functions or lines \
             of the program that it runs. {remedy}"
        )));
    }
    for language in Language::ALL {
        let unseen = share_under(costs, |it| it.language == Some(language) && it.bare_name() == Chore::Unseen.name());
        let cause = match language {
            Language::JavaScript => {
                "The process was killed, or its NODE_OPTIONS were replaced. Let it exit, or end it with `duration_s`."
            }
            _ => language.known_versions(),
        };
        if unseen >= TELLING_SHARE {
            observation.warnings.push(Code::BlindSpot.says(format!(
                "For {}% of the profile, {} gave no frames. {cause}",
                decimals(100.0 * unseen, 0),
                language.runtime()
            )));
        }
    }
    let has_goroutines = costs.profile.threads.iter().any(|thread| thread.name == GOROUTINE);
    if costs.profile.wall.is_some() && !has_goroutines && share_in(costs, Language::Go) >= TELLING_SHARE {
        observation.warnings.push(Code::BlindSpot.says(
            "This program's goroutines could not be read, so their waits show as the scheduler's. Pass Go's block \
             profile to `perf_analyzer`, or send SIGQUIT for every goroutine's stack.",
        ));
    }
}
