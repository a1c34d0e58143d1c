//! Slow ways of doing ordinary jobs, each with a well-known cure.

mod accumulating;
mod boxing;
mod charges;
mod imports;
mod known;
mod pickling;
mod rows;

use super::rule::{Advice, Confidence, Evidence, Kind, Remedy};

/// Adds to the advice of the other rules, and replaces that which only names a habit's symptoms.
pub fn advise(evidence: &Evidence<'_>, advice: &mut Vec<Advice>) {
    let habits =
        [rows::iterrows, rows::apply, accumulating::frames, accumulating::strings, boxing::advise, pickling::advise];
    for habit in habits.iter().filter_map(|rule| rule(evidence)) {
        advice.retain(|other| !is_symptom(evidence, other, &habit));
        // Measured growth is better evidence of the same thing.
        match advice.iter_mut().find(|it| it.kind == Kind::Superlinear && habit.covers(evidence, it)) {
            Some(growth) if habit.kind == Kind::Copying => growth.remedy = habit.remedy,
            _ => advice.push(habit),
        }
    }
    if let Some(startup) = imports::advise(evidence) {
        let mut causes = advice.iter().filter(|other| !is_symptom(evidence, other, &startup));
        if causes.all(|cause| cause.share < imports::LIKE_SHARE * startup.share) {
            advice.retain(|other| !is_symptom(evidence, other, &startup));
            advice.push(startup);
        }
    }
}

/// Whether it is a habit's own, which says more than its language's remedy for that kind of cause.
pub fn is_cure(remedy: Remedy) -> bool {
    [accumulating::JOIN_ONCE, accumulating::STRING_BUILDER, boxing::PRIMITIVES, pickling::SEND_ONCE].contains(&remedy)
}

fn is_symptom(evidence: &Evidence<'_>, other: &Advice, habit: &Advice) -> bool {
    let is_general = matches!(other.kind, Kind::Allocation | Kind::Copying | Kind::Hashing | Kind::Kernel);
    (is_general || (habit.kind == Kind::Startup && other.confidence == Confidence::Suspected))
        && habit.covers(evidence, other)
}
