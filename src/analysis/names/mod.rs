//! What does a function's name refer to, and what does it say?

pub mod classes;
pub mod closures;
pub mod matching;
pub mod vocabulary;
