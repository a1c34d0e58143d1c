//! Looks styles up by a key that it prints or by the values, and asks the kernel for each item or once.

use std::collections::HashMap;
use std::hint::black_box;
use std::io::IsTerminal;

#[inline(never)]
fn font_key(size: u32) -> String {
    format!("{size}:{}:{}", size % 2 == 0, size * 3)
}

#[inline(never)]
fn border_key(width: u32) -> String {
    format!("{width}:{}:{}", width % 2 == 0, width * 3)
}

#[inline(never)]
fn style_key(number: u32) -> String {
    format!("{}/{}", font_key(number % 20), border_key(number % 7)) // PRINTS
}

#[inline(never)]
fn printed(count: u32) -> usize {
    let mut styles = HashMap::new();
    for number in 0..count {
        *styles.entry(style_key(number)).or_insert(0) += 1;
    }
    styles.len()
}

#[inline(never)]
fn values(count: u32) -> usize {
    let mut styles = HashMap::new();
    for number in 0..count {
        *styles.entry((number % 20, number % 7)).or_insert(0) += 1; // HASHES
    }
    styles.len()
}

#[inline(never)]
fn asks(count: u32, every: u32) -> usize {
    let mut coloured = 0;
    for number in 0..count {
        if black_box(number) % every == 0 {
            coloured += usize::from(std::io::stdout().is_terminal()); // ASKS
        }
    }
    coloured
}

fn main() {
    let job = std::env::args().nth(1).unwrap();
    let answer = match &*job {
        "printed" => printed(1_500_000),
        "values" => values(20_000_000),
        "asks" => asks(3_000_000, black_box(1)),
        _ => asks(200_000_000, black_box(100_000_000)),
    };
    println!("{answer}");
}
