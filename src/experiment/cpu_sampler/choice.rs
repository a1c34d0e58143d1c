//! Which back end samples a run.

use std::collections::VecDeque;

use crate::error::{Error, Result};
use crate::model::notice::{Code, Notice};
use crate::model::units::clip;
use crate::profilers::sampler::{Ability, Sampler, SamplerKind, Sampling};
use crate::profilers::{SAMPLERS, prepare};

pub const AUTO: &str = "auto";

pub fn sampler_names() -> Vec<&'static str> {
    [AUTO].into_iter().chain(SAMPLERS.iter().map(|kind| kind.name)).collect()
}

pub struct Choice {
    pub sampler: Box<dyn Sampler>,
    /// What `auto` may still turn to.
    spares: VecDeque<&'static SamplerKind>,
    sampling: Sampling,
    /// Why a better one was passed over.
    passed_over: Option<String>,
}

impl Choice {
    pub fn new(name: &str, sampling: Sampling) -> Result<Self> {
        let is_able = |kind: &&SamplerKind| kind.unmet(&sampling).is_none();
        let all = || SAMPLERS.iter().copied();
        let chosen = match name {
            AUTO => all().filter(is_able).find(|kind| (kind.suits)(&sampling)),
            _ => all().find(|kind| kind.name == name),
        };
        let general = all().filter(|kind| kind.has(Ability::General)).filter(is_able);
        let mut spares: VecDeque<_> = match chosen {
            // The built-in ones stand in for each other.
            Some(kind) if name == AUTO && kind.has(Ability::General) => [kind]
                .into_iter()
                .chain(general.filter(|it| it.name != kind.name && !it.has(Ability::Kernel)))
                .collect(),
            Some(kind) => Some(kind).filter(is_able).into_iter().collect(),
            None => general.collect(),
        };
        let mut passed_over = None;
        while let Some(kind) = spares.pop_front() {
            match prepare(kind, &sampling) {
                Ok(sampler) => return Ok(Self { sampler, spares, sampling, passed_over }),
                Err(error) if spares.is_empty() => return Err(error),
                Err(error) => passed_over = Some(error.to_string()),
            }
        }
        let refusing = chosen.or(all().next()).ok_or_else(|| Error::internal("no sampler is built in"))?;
        let argument = refusing.unmet(&sampling).unwrap_or("profiler");
        let able: Vec<&str> = all().filter(is_able).map(|kind| kind.name).collect();
        let remedy = if able.is_empty() {
            "No profiler here does all that the call asks: leave one argument out.".into()
        } else {
            format!("Leave it out, or set `profiler` to {}.", able.join(" or "))
        };
        Err(Error::argument(argument, format!("{} cannot sample that way. {remedy}", refusing.name)))
    }

    /// Turns to the next back end, if there is one.
    pub fn fall_back(&mut self, why: &str) -> bool {
        let mut spares = std::iter::from_fn(|| self.spares.pop_front());
        let Some(sampler) = spares.find_map(|kind| prepare(kind, &self.sampling).ok()) else { return false };
        (self.sampler, self.passed_over) = (sampler, Some(why.into()));
        true
    }

    pub fn warning(&self) -> Option<Notice> {
        Some(Code::ProfilerFallback.says(format!(
            "Sampled with `{}`, which takes fewer samples and sees no kernel functions. {}",
            self.sampler.name(),
            clip(self.passed_over.as_ref()?, 500)
        )))
    }
}
