//! Adding to a value that cannot grow in place, so that each round copies all that came before.

use super::charges::{is_among, is_large, on_charges};
use super::known;
use crate::analysis::advice::rule::{Advice, Evidence, Kind, Remedy};
use crate::analysis::source::body::{Body, identifiers};
use crate::analysis::time::own_tree::parts::{Charge, Spot};

const NEEDED_EACH_ROUND: &str = "It does not help if each round needs the whole of what has been joined so far.";
pub const JOIN_ONCE: Remedy =
    ("Append the pieces to a list, and call `pd.concat` once after the loop.", NEEDED_EACH_ROUND);
pub const STRING_BUILDER: Remedy =
    ("Append to one StringBuilder in place of `+=`, and call `toString` once after the loop.", NEEDED_EACH_ROUND);

pub fn frames(evidence: &Evidence<'_>) -> Option<Advice> {
    let joining = known::CONCAT.stacks(evidence)?;
    let grows = |spot: Spot| Growth::at(evidence, spot).is_some_and(|it| it.value.contains("concat("));
    let place = |it: &Charge| Some(it.spent).filter(|&spot| is_among(it, &joining) && grows(spot));
    let what = "in `concat`, which copies the whole frame each time that a piece is added";
    on_charges(evidence, Kind::Copying, what, JOIN_ONCE, place).filter(is_large)
}

pub fn strings(evidence: &Evidence<'_>) -> Option<Advice> {
    let place = |charge: &Charge| {
        let is_plus = known::STRING_PLUS.is_called(evidence, charge);
        (is_plus || known::STRING_BUILDER.is_called(evidence, charge)).then_some(())?;
        let Growth { body, target, value } = Growth::at(evidence, charge.spent)?;
        let is_declared = body.statements().any(|(_, code)| code.contains(&format!("String {target} ")));
        // In `total += (a + b).length()`, what grows is a number.
        (is_declared || (is_plus && !value.contains('('))).then_some(charge.spent)
    };
    let what = "in `+=` on a String, which copies the whole text each time that a piece is added";
    on_charges(evidence, Kind::Copying, what, STRING_BUILDER, place).filter(is_large)
}

/// A statement that makes a variable's new value from its old one, again and again.
struct Growth<'a> {
    body: &'a Body,
    target: &'a str,
    value: String,
}

impl<'a> Growth<'a> {
    fn at(evidence: &'a Evidence<'_>, spot: Spot) -> Option<Self> {
        let (body, line) = evidence.tree.source_at(spot)?;
        let (left, value) = body.code(line).split_once('=')?;
        let (target, mut value) = (left.trim_end_matches('+').split_whitespace().last()?, value.to_owned());
        for (_, code) in body.statements().filter(|(number, _)| *number > line) {
            if value.matches('(').count() > value.matches(')').count() {
                value += code;
            }
        }
        let variable = identifiers(target).next()?;
        let is_from_itself =
            left.ends_with('+') || (value.contains(target) && identifiers(&value).any(|it| it == variable));
        // One that starts afresh in each round does not grow.
        let sets_it = |code: &str| match code.strip_prefix("for") {
            Some(head) if head.starts_with([' ', '(']) => identifiers(head.split([':', '=']).next().unwrap_or(head))
                .take_while(|it| *it != "in")
                .any(|it| it == variable),
            _ => code
                .split_once('=')
                .is_some_and(|(left, _)| left.split_whitespace().any(|it| it == target) && !left.ends_with('+')),
        };
        // A loop at a script's top level is a body by itself, whose head is not among its statements.
        let head = body.statements().next().map(|(first, _)| first.saturating_sub(1));
        let mut earlier = head.into_iter().chain(body.statements().map(|it| it.0)).take_while(|&it| it < line);
        let start = earlier.find(|&number| sets_it(body.code(number)));
        let is_field = start.is_none() && ["self", "this"].contains(&variable);
        let goes_on = body.loops_around(line) > start.map_or(0, |start| body.loops_around(start))
            || (is_field && evidence.tree.runs_repeatedly(spot));
        (is_from_itself && goes_on).then_some(Self { body, target, value })
    }
}
