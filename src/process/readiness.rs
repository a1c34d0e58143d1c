//! Tells when a server is ready for its load, without disturbing it.

use std::fs::File;
use std::io::{self, Write};
use std::time::Duration;

use procfs_core::net::{TcpNetEntries, TcpState, UdpNetEntries, UdpState};

use super::machine::parse_native;
use super::plan::Load;
use super::threads;
use super::tree::{self, Member};

/// The line by which a supervisor asks for the load to be started.
pub(super) const READY: &str = "ready";

/// On any address, by TCP or UDP. A connection would tell too, but a server may count it or take only one.
pub(super) fn is_listened_on(port: u16) -> bool {
    let tcp = ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().filter_map(parse_native::<TcpNetEntries>);
    let udp = ["/proc/net/udp", "/proc/net/udp6"].into_iter().filter_map(parse_native::<UdpNetEntries>);
    tcp.flat_map(|table| table.0).any(|it| it.local_address.port() == port && it.state == TcpState::Listen)
        || udp.flat_map(|table| table.0).any(|it| it.local_address.port() == port && it.state == UdpState::Close)
}

/// Tells when a server that listens has finished starting: it is at rest, or it runs and takes no new memory.
#[derive(Default)]
pub(super) struct Start {
    page_faults: Option<u64>,
    calm_looks: u32,
}

impl Start {
    pub const STEP: Duration = Duration::from_millis(10);
    /// One that is still growing by then is at work.
    pub const LONGEST: Duration = Duration::from_secs(10);
    const LOOKS_AT_REST: u32 = 2;
    /// Of processes that are active or that fork, which may only be waiting for a core or between two workers.
    const LOOKS_WHEN_ACTIVE: u32 = 15;

    pub fn is_over(&mut self, server: &[Member]) -> bool {
        let page_faults = Some(server.iter().map(|it| it.page_faults).sum());
        let has_grown = std::mem::replace(&mut self.page_faults, page_faults) != page_faults;
        self.calm_looks = if has_grown { 0 } else { self.calm_looks + 1 };
        let is_active =
            server.iter().any(|it| it.is_fork || threads::of_process(it.pid).into_iter().any(tree::is_active));
        self.calm_looks >= if is_active { Self::LOOKS_WHEN_ACTIVE } else { Self::LOOKS_AT_REST }
    }
}

impl Load {
    pub(super) fn may_start(&self, has_printed: bool) -> bool {
        (has_printed || self.ready_output.is_none()) && self.ready_port.is_none_or(is_listened_on)
    }

    pub(super) fn ask_for(&self) {
        let _ = self.marker.as_ref().map(File::create);
        let _ = writeln!(io::stdout(), "{READY}");
    }

    pub(super) fn note_end(&self) {
        let _ = self.marker.as_ref().map(std::fs::remove_file);
    }
}
