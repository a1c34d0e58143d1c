//! Questions asked of a profile. Nothing here touches a file or a process.

pub mod call_tree;
pub mod costs;
pub mod health;
pub mod lines;
pub mod matching;
