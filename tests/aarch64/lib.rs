//! The files that have code for one processor only, for a type check as AArch64. That of the whole crate takes minutes.
//! What these files import from the rest is declared here in outline.
#![deny(warnings)]
#![allow(dead_code, unused_imports)]

#[path = "../../src/process"]
mod process {
    pub mod memory;
    pub mod pace;
    pub mod ptrace;
}

#[path = "../../src/process/guard"]
mod guard {
    mod calls;
    mod seccomp;
}

#[path = "../../src/profilers/pause"]
mod pause {
    mod repair;
    mod waits;
}

mod binary {
    pub mod unwind {
        pub struct Registers {
            pub pc: u64,
            pub general: [u64; 32],
        }
    }
}

mod model {
    pub mod units {
        pub fn significant(value: f64, _: i32) -> f64 {
            value
        }
    }

    pub mod pace {
        pub struct Pace {
            pub cycle_ns: f64,
            pub load_ns: Vec<f64>,
        }

        impl Pace {
            pub const SMALLEST_DATA: usize = 0;
            pub const DATA_SIZES: usize = 1;

            pub fn typical() -> Self {
                Self { cycle_ns: 0.0, load_ns: Vec::new() }
            }
        }
    }

    pub mod waiting {
        pub const EPOLL: &str = "";
        pub const NEW_CONNECTION: &str = "";

        #[rustfmt::skip]
        pub enum Reason { Child, Condition, FileIo, Join, Lock, Other, PageFault, PipeIo, PollIo, Signal, Sleep, SocketIo, Stopped }

        pub struct Wait {
            pub reason: Reason,
            pub object: String,
            pub holder: Option<u32>,
            pub has_timeout: bool,
        }
    }
}
