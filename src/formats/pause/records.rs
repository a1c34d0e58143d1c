//! What the `pause` sampler writes.

use serde::{Deserialize, Serialize};

use crate::model::language::{PythonFrame, RuntimeUse};
use crate::model::notice::{Code, Notice};
use crate::model::waiting::Wait;

pub const MAGIC: &[u8] = b"fermiscope pause 1\n";

/// Times are nanoseconds since the start. Fields are only appended, as saved captures must stay readable.
#[derive(Clone, Serialize, Deserialize)]
pub enum Record {
    Start {
        arch: String,
        host: String,
        root: u32,
        is_wall: bool,
        is_open_ended: bool,
    },
    /// A process was first seen, or started another program.
    Program {
        time: u64,
        pid: u32,
    },
    Map {
        time: u64,
        pid: u32,
        region: Region,
    },
    Name {
        tid: u32,
        name: String,
    },
    Look(Box<Look>),
    /// The thread is still where its last look found it.
    Still {
        time: u64,
        tid: u32,
        elapsed: u64,
        holder: Option<u32>,
    },
    /// Why some threads have no stacks.
    Denied(String),
    End,
    /// What the monotonic clock read at time 0.
    Zero {
        monotonic: u64,
    },
    Disturbed(Disturbance),
    Runtime(RuntimeUse),
    /// The frames are numbered in the order of these records.
    PythonFrame(PythonFrame),
    /// Why an interpreter's frames could not be read.
    Unreadable(String),
    /// Looks that were dropped, as unwinding had fallen behind.
    Lost(u64),
}

/// An effect of a pause on the program that could not be undone.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Disturbance {
    /// `was_unfinished`: the sampler had to leave while it was completing the call.
    Shortened { call: String, was_unfinished: bool },
    /// Its calls cannot be examined.
    ThirtyTwoBit,
}

impl Disturbance {
    pub fn warning(&self) -> Notice {
        let what = match self {
            Self::Shortened { call, was_unfinished: true } => {
                format!(
                    "A pause interrupted {call}, and the run ended before its rest was moved, so it returned a short count."
                )
            }
            Self::Shortened { call, .. } => {
                format!("A pause caught {call} in a form that cannot be continued, so it may have returned early.")
            }
            Self::ThirtyTwoBit => "Pauses may have made the calls of a 32-bit program return early.".into(),
        };
        Code::CallInterrupted.says(format!(
            "{what} A signal does the same; check the program's results if it does not retry. `profiler: \"perf\"` interrupts nothing."
        ))
    }
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Region {
    pub start: u64,
    pub end: u64,
    pub file_offset: u64,
    /// Empty for generated code.
    pub path: String,
    pub inode: u64,
    pub build_id: Option<Vec<u8>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Look {
    pub time: u64,
    pub pid: u32,
    pub tid: u32,
    /// The time that this look stands for, and the part of it on a CPU.
    pub elapsed: u64,
    pub running: u64,
    pub wait: Option<Wait>,
    /// 0 if the thread could not be read. A blocked thread shows only this and its stack pointer.
    pub pc: u64,
    pub registers: [u64; 32],
    #[serde(with = "serde_bytes")]
    pub stack: Vec<u8>,
    /// In a Python process: the numbers of the thread's frames, innermost first.
    #[serde(default)]
    pub python: Option<Vec<u32>>,
    /// In the place of `stack`. The registers are then mostly left 0.
    #[serde(default)]
    pub chain: Option<Chain>,
}

/// The sampled address and then return addresses: `inner`, and the outermost `shared` of the thread's last chain.
#[derive(Clone, Serialize, Deserialize)]
pub struct Chain {
    pub inner: Vec<u64>,
    pub shared: usize,
}
