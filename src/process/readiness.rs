//! Tells when a server is ready for its load, without disturbing it.

use std::fs::File;
use std::io::{self, Write};

use procfs_core::net::{TcpNetEntries, TcpState, UdpNetEntries, UdpState};

use super::machine::parse_native;
use super::plan::Load;

/// The line by which a supervisor asks for the load to be started.
pub(super) const READY: &str = "ready";

/// On any address, by TCP or UDP. A connection would tell too, but a server may count it or take only one.
pub(super) fn is_listened_on(port: u16) -> bool {
    let tcp = ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().filter_map(parse_native::<TcpNetEntries>);
    let udp = ["/proc/net/udp", "/proc/net/udp6"].into_iter().filter_map(parse_native::<UdpNetEntries>);
    tcp.flat_map(|table| table.0).any(|it| it.local_address.port() == port && it.state == TcpState::Listen)
        || udp.flat_map(|table| table.0).any(|it| it.local_address.port() == port && it.state == UdpState::Close)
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
