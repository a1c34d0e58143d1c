//! What a thread was doing when it was sampled on the wall clock.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The time that a run waited for, or that a server spent on its work.
pub const WALL: &str = "wall";
pub const WALL_OF_ALL: &str = "wall-all-threads";
pub const CPU: &str = "cpu-clock";
/// The [`Wait::object`] of an event loop, and of `accept`.
pub const EPOLL: &str = "epoll";
pub const NEW_CONNECTION: &str = "a new connection";
/// Above any that the kernel gives to a thread.
pub const FIRST_MADE_UP_ID: u32 = 1 << 23;
/// The name of each thread that stands for one.
pub const GOROUTINE: &str = "goroutine";
/// Beside a CPU profile that has just been read: where Python's main threads were blocked.
pub const BLOCKED: &str = "blocked";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Running,
    WaitingForCpu,
    Blocked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Sleep,
    Lock,
    /// A condition variable, channel or barrier.
    Condition,
    /// The end of another thread.
    Join,
    Child,
    FileIo,
    SocketIo,
    PipeIo,
    /// Any of several descriptors: epoll, poll, select, io_uring.
    PollIo,
    Signal,
    PageFault,
    /// By a signal or a debugger.
    Stopped,
    /// A task or a promise, for which its event loop polls.
    Await,
    #[serde(other)]
    Other,
}

impl Reason {
    pub fn name(self) -> String {
        super::units::name_of(self)
    }

    /// The time then belongs to whichever thread or process is being waited for.
    pub fn defers_to_others(self) -> bool {
        matches!(self, Self::Condition | Self::Join | Self::Child | Self::Signal)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Wait {
    pub reason: Reason,
    /// The file, socket, lock or call.
    pub object: String,
    /// The thread that holds the lock, or that is being joined.
    pub holder: Option<u32>,
    /// It ends by itself.
    pub has_timeout: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Activity {
    Running,
    WaitingForCpu,
    Blocked(Wait),
}

impl Activity {
    pub fn state(&self) -> State {
        match self {
            Self::Running => State::Running,
            Self::WaitingForCpu => State::WaitingForCpu,
            Self::Blocked(_) => State::Blocked,
        }
    }

    pub fn wait(&self) -> Option<&Wait> {
        if let Self::Blocked(wait) = self { Some(wait) } else { None }
    }

    pub fn reason(&self) -> Option<Reason> {
        self.wait().map(|wait| wait.reason)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WallClock {
    /// What [`super::profile::Series::activities`] point to.
    pub activities: Vec<Activity>,
    /// The process that was started or attached to.
    pub root: u32,
    /// It was watched for a set time, so its main thread may have had nothing to do.
    pub is_open_ended: bool,
    /// Threads, each with a time at which it was seen to have run. Only for choosing the [`WALL`] series.
    #[serde(skip)]
    pub wakes: Vec<(u32, u64)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Clock {
    #[default]
    Cpu,
    Wall,
}
