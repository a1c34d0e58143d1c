//! How long the recorder rests between its looks.

use std::time::Duration;

/// With many threads the rate drops, so that looking takes at most one part in this many of a CPU.
const REST_FACTOR: u32 = 8;

#[derive(Default)]
pub struct Pace {
    usual_cost: Duration,
    last_cost: Duration,
}

impl Pace {
    /// A cost that comes only once, as that of a new library does, is no reason to miss what follows it.
    pub fn note(&mut self, cost: Duration) {
        let repeated = cost.min(std::mem::replace(&mut self.last_cost, cost));
        self.usual_cost = (self.usual_cost * 7 + repeated) / 8;
    }

    pub fn rest(&self) -> Duration {
        self.usual_cost * REST_FACTOR
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn longest_rest_ms(costs_us: impl IntoIterator<Item = u64>) -> u128 {
        let mut pace = Pace::default();
        let rests = costs_us.into_iter().map(|cost| (pace.note(Duration::from_micros(cost)), pace.rest()).1);
        rests.max().unwrap().as_millis()
    }

    #[test]
    fn a_crowd_slows_the_looks_and_one_slow_look_does_not() {
        assert_eq!(longest_rest_ms([10_000; 50]), 79);
        assert_eq!(longest_rest_ms([50, 50, 400_000, 50, 50]), 0);
    }
}
