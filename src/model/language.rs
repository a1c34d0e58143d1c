//! The languages that have a runtime of their own, and the work that such a runtime does for a program.

use std::path::PathBuf;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::handles::NodeId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    Python,
    JavaScript,
    /// Also Kotlin, Scala and whatever else runs on the JVM.
    Java,
    Go,
}

impl Language {
    pub const ALL: [Self; 4] = [Self::Python, Self::JavaScript, Self::Java, Self::Go];

    /// As people call what runs it.
    pub fn runtime(self) -> &'static str {
        match self {
            Self::Python => "Python",
            Self::JavaScript => "Node",
            Self::Java => "Java",
            Self::Go => "Go",
        }
    }

    /// As `doctor` lists it, and as `massif` takes it for `profiler`.
    pub fn profiler(self) -> &'static str {
        match self {
            Self::Python => "python",
            Self::JavaScript => "node",
            Self::Java => "java",
            Self::Go => "go",
        }
    }

    pub fn known_versions(self) -> &'static str {
        match self {
            Self::Python => "CPython 3.9 to 3.15 are known to work.",
            Self::JavaScript => "Node 20 and 26 are known to work.",
            Self::Java => "HotSpot 17, 21 and 25 are known to work.",
            Self::Go => "Go 1.19 and 1.26 on x86-64 are known to work.",
        }
    }

    /// By the name of an interpreter, or of the library that holds it.
    pub fn of_interpreter(path: &str) -> Option<Self> {
        match super::ownership::interpreter_name(path)? {
            "python" => Some(Self::Python),
            "node" | "nodejs" => Some(Self::JavaScript),
            "java" | "jvm" => Some(Self::Java),
            _ => None,
        }
    }

    pub fn of_source(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1 {
            "py" | "pyw" => Some(Self::Python),
            "js" | "cjs" | "mjs" | "jsx" | "ts" | "cts" | "mts" | "tsx" => Some(Self::JavaScript),
            "java" | "kt" | "scala" | "groovy" => Some(Self::Java),
            "go" => Some(Self::Go),
            _ => None,
        }
    }
}

/// The metric of time that was not the program's: that of our agents, and of Go's toolchain.
pub const OVERHEAD: &str = "overhead";

/// The name of a script's code that is outside any function.
pub const TOP_LEVEL: &str = "<module>";

/// What a runtime does besides running the program's own statements. Each is one frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Chore {
    GarbageCollection,
    Allocation,
    StackGrowth,
    Compilation,
    Import,
    StartOrExit,
    EventLoop,
    WaitForGil,
    Other,
    /// The program's code ran, and the runtime's profiler cannot say which.
    Unseen,
}

impl Chore {
    pub const MODULE: &str = "[runtime]";

    /// For the frames of the import system, which is written in Python.
    pub fn of_python_file(file: &str) -> Option<Self> {
        (file.starts_with("<frozen importlib") || file == "<frozen zipimport>").then_some(Self::Import)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::GarbageCollection => "[garbage collection]",
            Self::Allocation => "[allocation]",
            Self::StackGrowth => "[stack growth]",
            Self::Compilation => "[compilation]",
            Self::Import => "[import]",
            Self::StartOrExit => "[start-up or exit]",
            Self::EventLoop => "[event loop]",
            Self::WaitForGil => "[waiting for the GIL]",
            Self::Other => "[runtime]",
            Self::Unseen => "[frames not seen]",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PythonFrame {
    pub name: String,
    pub file: String,
    pub line: u32,
    /// The outermost of the frames that one native call of the evaluator runs.
    pub is_entry: bool,
    /// Its name has yet to get those of the classes and functions around it.
    #[serde(skip)]
    pub lacks_scopes: bool,
}

/// Python stacks that have yet to be merged with the native ones that they were seen with.
#[derive(Clone, Debug, Default)]
pub struct PythonStacks {
    pub frames: Vec<PythonFrame>,
    /// By a native stack and the numbers of its frames, innermost first: the copy of its leaf that stands for the pair.
    pub stand_ins: FxHashMap<(NodeId, Vec<u32>), NodeId>,
}

/// A runtime that took part in a run.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RuntimeUse {
    pub language: Language,
    pub program: PathBuf,
}
