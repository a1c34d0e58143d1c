//! Spends its time inside `HashMap`. Usage: hash_map COUNT
use std::collections::HashMap;

#[inline(never)]
fn tally(count: u64) -> usize {
    let mut seen: HashMap<u64, u64> = HashMap::new();
    for step in 0..count {
        let key = step.wrapping_mul(0x9e37_79b9) % 50_000;
        *seen.entry(key).or_insert(0) += step; // TALLY
    }
    seen.len()
}

fn main() {
    println!("{}", tally(std::env::args().nth(1).unwrap().parse().unwrap()));
}
