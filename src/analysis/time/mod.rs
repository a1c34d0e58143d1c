//! Which of the user's functions answer for the time, how does that grow, and can the profile be trusted?

pub mod calls;
pub mod growth;
pub mod health;
pub mod own_tree;
pub mod repeats;
