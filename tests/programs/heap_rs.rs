//! A constant 8 MB table, a smaller vector that keeps growing, and a loop that allocates and frees.
//! With an argument it then leaks and reads freed memory.
use std::collections::HashMap;
use std::hint::black_box;
use std::sync::OnceLock;

static NAMES: OnceLock<HashMap<u32, u32>> = OnceLock::new();

fn main() {
    let table = black_box(vec![1u8; 8_000_000]); // TABLE
    let mut history = Vec::new();
    for step in 0..50_000u64 {
        history.push(step); // GROW
        black_box(Box::new([step; 8])); // CHURN
    }
    black_box(NAMES.get_or_init(|| HashMap::from([(1, 2)])));
    if std::env::args().len() > 1 {
        for _ in 0..black_box(3) {
            std::mem::forget(black_box(String::with_capacity(100))); // LEAK
        }
        let dangling = black_box(Box::new(7u64)).as_ref() as *const u64;
        black_box(unsafe { dangling.read_volatile() }); // READ
    }
    black_box((table, history));
}
