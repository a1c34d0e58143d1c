//! The loop rules on AArch64 code. On x86-64 the black-box tests run them on real programs.

use crate::analysis::machine_code::loops::{Graph, Pattern};
use crate::analysis::machine_code::recurrence::vectorizable;
use crate::binary::aarch64;

/// The pattern of each memory access in the loop, and whether it could be vectorised.
fn judge(words: &[u32]) -> (Vec<Pattern>, bool) {
    let code = aarch64::decode(&words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>(), 0x1000);
    let graph = Graph::of(&code);
    let cycle = graph.loop_around(&code, 0).unwrap();
    (cycle.body.iter().filter_map(|&index| cycle.pattern(index)).collect(), vectorizable(&cycle, None).is_some())
}

const COUNT_DOWN: u32 = 0xf100_0442; // subs x2, x2, #1
const LOAD_S1: u32 = 0xbc40_4401; // ldr s1, [x0], #4
const LOAD_S2: u32 = 0xbc40_4422; // ldr s2, [x1], #4

/// `b.ne` to the instruction `count` before it.
const fn repeat(count: u32) -> u32 {
    0x5400_0001 | (count.wrapping_neg() & 0x7ffff) << 5
}

#[test]
fn accesses_are_told_apart() {
    // ldr x0, [x0]
    assert_eq!(judge(&[0xf940_0000, COUNT_DOWN, repeat(2)]), (vec![Pattern::PointerChase], false));
    // ldr w3, [x0]; add x0, x0, #4, lsl #12
    assert_eq!(judge(&[0xb940_0003, 0x9140_1000, COUNT_DOWN, repeat(3)]), (vec![Pattern::Strided], false));
    // ldr w3, [x0], #4; ldr w3, [x1, x3, lsl #2]
    assert_eq!(
        judge(&[0xb840_4403, 0xb863_7823, COUNT_DOWN, repeat(3)]),
        (vec![Pattern::Sequential, Pattern::Indexed], false)
    );
}

#[test]
fn a_dot_product_can_be_vectorised_and_a_recurrence_cannot() {
    // fmadd s0, s1, s2, s0
    assert!(judge(&[LOAD_S1, LOAD_S2, 0x1f02_0020, COUNT_DOWN, repeat(4)]).1);
    // fmadd s0, s0, s2, s1
    assert!(!judge(&[LOAD_S1, LOAD_S2, 0x1f02_0400, COUNT_DOWN, repeat(4)]).1);
    // fadd s0, s0, s1; str s0, [x1], #4
    assert!(!judge(&[LOAD_S1, 0x1e21_2800, 0xbc00_4420, COUNT_DOWN, repeat(4)]).1);
}

#[test]
fn a_branch_shows_its_target() {
    assert_eq!(aarch64::text(&repeat(4).to_le_bytes(), 0x1010), "b.ne 0x1000");
}
