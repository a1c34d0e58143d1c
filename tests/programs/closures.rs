// Each mode spends its time in a closure of the function of that name, which has returned by then.
use std::future::Future;
use std::hint::black_box;
use std::task::{Context, Waker};

async fn awaited() -> u64 {
    let mut state = 1u64;
    for step in 0..300_000_000 {
        state = black_box(state.wrapping_mul(31).wrapping_add(step));
    }
    state
}

fn boxed() -> Box<dyn Fn() -> u64> {
    Box::new(|| {
        let mut state = 1u64;
        for step in 0..300_000_000 {
            state = black_box(state.wrapping_mul(33).wrapping_add(step));
        }
        state
    })
}

fn main() {
    if std::env::args().any(|word| word == "awaited") {
        let _ = black_box(std::pin::pin!(awaited()).poll(&mut Context::from_waker(Waker::noop())));
    } else {
        black_box(black_box(boxed())());
    }
}
