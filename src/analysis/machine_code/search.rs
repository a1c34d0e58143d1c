//! Whether a loop in machine code goes through an array or a list to find something.

use super::loops::{Loop, Pattern};
use crate::model::code::{Flow, Operation};

/// A longer loop does more to each element than look at it.
const LONGEST_SEARCH: usize = 70;

/// The loop without its rare paths, such as the one for a match. `cost` is by instruction.
fn usual_path(cycle: &Loop<'_>, cost: &[f64]) -> Vec<usize> {
    let sum = |indexes: &[usize]| indexes.iter().map(|&index| cost[index]).sum::<f64>();
    let blocks = cycle.body.chunk_by(|&a, &b| b == a + 1 && matches!(cycle.code[a].flow, Flow::Next | Flow::Call(_)));
    blocks.filter(|block| sum(block) > 0.002 * sum(&cycle.body)).flatten().copied().collect()
}

/// Its loads, if it changes nothing and goes from one element to the next until their data makes it stop.
pub fn searching_loads(cycle: &Loop<'_>, cost: &[f64]) -> Option<Vec<usize>> {
    let usual = usual_path(cycle, cost);
    let changes = |&index: &usize| {
        cycle.code[index].memory.is_some_and(|it| it.stores) && cycle.pattern(index) != Some(Pattern::Fixed)
    };
    if usual.len() > LONGEST_SEARCH || usual.iter().any(changes) {
        return None;
    }
    let is_exit = |&&index: &&usize| {
        matches!(cycle.code[index].flow, Flow::Branch(_))
            && cycle.successors(index).iter().any(|next| !usual.contains(next))
    };
    let depends_on_data = |&exit: &usize| {
        let before = (exit.saturating_sub(4)..exit).rev().filter(|&index| cycle.contains(index));
        let test = before.clone().find(|&it| cycle.code[it].operation == Operation::Compare).or(before.take(1).next());
        let sources = |index: usize| cycle.sources(index).into_iter().chain([index]);
        let is_data = |index: usize| cycle.loads_data(index) || matches!(cycle.code[index].flow, Flow::Call(_));
        test.into_iter().chain([exit]).flat_map(sources).any(is_data)
    };
    let loads: Vec<usize> = usual.iter().copied().filter(|&index| cycle.loads_data(index)).collect();
    let links: Vec<&usize> = loads.iter().filter(|&&load| cycle.is_link(load)).collect();
    // A hash or a sum needs every element, and so is no search.
    let accumulates = |&index: &usize| {
        let sources = cycle.sources(index);
        sources.contains(&index) && sources.iter().any(|it| cycle.loads_data(*it) && !links.contains(&it))
    };
    let is_in_order = match links[..] {
        [] => loads.iter().any(|&load| {
            matches!(cycle.pattern(load), Some(Pattern::Sequential | Pattern::Strided))
                || follows_a_counter(cycle, load)
        }),
        // A tree's next node is chosen among several, and so is a state machine's next state.
        [&link] => cycle.code[link].memory.is_some_and(|access| access.index.is_none()),
        _ => false,
    };
    (is_in_order && !usual.iter().any(accumulates) && usual.iter().filter(is_exit).any(depends_on_data))
        .then_some(loads)
}

/// Its address comes from a counter, and from no other data. A loop that counts in two places has no one stride.
pub fn follows_a_counter(cycle: &Loop<'_>, load: usize) -> bool {
    let is_plain = |index: usize| {
        let operation = cycle.code[index].operation;
        matches!(operation, Operation::Step(_) | Operation::Move | Operation::Add | Operation::Scale(1..))
            && !cycle.loads_data(index)
    };
    cycle.code[load].memory.is_some_and(|access| cycle.slice(load, access.registers()).into_iter().all(is_plain))
}
