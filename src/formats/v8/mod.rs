//! V8's profiles, as Node and Chrome save them: `.cpuprofile` and `.heapprofile`.

mod call_sites;
pub mod cpu;
pub mod dialects;
pub mod heap;
pub mod scripts;
#[cfg(test)]
mod tests;
pub mod tree;
