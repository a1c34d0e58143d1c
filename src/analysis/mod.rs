//! Questions asked of a profile, with a folder for each. Nothing here touches a file or a process.

pub mod advice;
pub mod changes;
pub mod costs;
pub mod faults;
pub mod heap;
pub mod latency;
pub mod machine_code;
pub mod names;
pub mod source;
pub mod statistics;
pub mod time;
pub mod waiting;
