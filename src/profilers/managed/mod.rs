//! The profilers of Python, Node, Java and Go.

pub mod counter;
pub mod heap;
pub mod known_answers;
pub mod sampler;
