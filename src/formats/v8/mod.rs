//! V8's profiles, as Node and Chrome save them: `.cpuprofile`, traces, `.heapprofile` and `.heapsnapshot`.

mod call_sites;
pub mod cpu;
pub mod dialects;
pub mod heap;
pub mod scripts;
pub mod snapshot;
#[cfg(test)]
mod tests;
pub mod trace;
pub mod tree;
