//! The machine that a measurement was made on.

use std::fs;
use std::io::Read;
use std::path::Path;

use procfs_core::{ExplicitSystemInfo, FromRead, FromReadSI, KernelStats, LoadAverage};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::style::Bytes;
use crate::model::units::decimals;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Machine {
    pub os: String,
    pub kernel: String,
    pub arch: String,
    pub cpu: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub avx2: bool,
    /// Those that this process may use.
    pub cores: usize,
    pub memory_bytes: Bytes,
    /// The one-minute load average.
    pub load: f64,
    pub virtual_machine: bool,
    pub container: bool,
}

impl Machine {
    pub fn describe() -> Self {
        let system = rustix::system::uname();
        let cpuinfo = read("/proc/cpuinfo");
        let cpu = value_of(&cpuinfo, "model name", ':').or_else(|| value_of(&cpuinfo, "CPU part", ':'));
        let memory_kib =
            value_of(&read("/proc/meminfo"), "MemTotal", ':').and_then(|text| text.strip_suffix(" kB")?.parse().ok());
        let vendor = read("/sys/class/dmi/id/sys_vendor") + &read("/sys/class/dmi/id/product_name");
        Self {
            os: value_of(&read("/etc/os-release"), "PRETTY_NAME", '=').unwrap_or(std::env::consts::OS.into()),
            kernel: system.release().to_string_lossy().into(),
            arch: system.machine().to_string_lossy().into(),
            cpu: cpu.unwrap_or("unknown".into()),
            avx2: cpuinfo.contains(" avx2"),
            cores: cores(),
            memory_bytes: Bytes(memory_kib.unwrap_or(0) * 1024),
            load: parse("/proc/loadavg").map_or(0.0, |load: LoadAverage| decimals(load.one.into(), 2)),
            virtual_machine: cpuinfo.contains(" hypervisor")
                || ["QEMU", "KVM", "VMware", "Virtual", "Xen"].iter().any(|name| vendor.contains(name)),
            container: is_container(),
        }
    }
}

pub fn is_container() -> bool {
    let init = read("/proc/1/cgroup");
    ["/.dockerenv", "/run/.containerenv"].iter().any(|path| Path::new(path).exists())
        || std::env::var_os("container").is_some()
        || ["docker", "kubepods", "lxc"].iter().any(|name| init.contains(name))
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// A file's text; empty where there is none.
pub fn text(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into()
}

/// The same, without the space around it.
pub fn read(path: impl AsRef<Path>) -> String {
    text(path).trim().into()
}

/// Up to `bytes` of a regular file's text.
pub fn start_of(path: &Path, bytes: u64) -> Option<String> {
    let mut head = Vec::new();
    fs::File::open(Some(path).filter(|it| it.is_file())?).ok()?.take(bytes).read_to_end(&mut head).ok()?;
    Some(String::from_utf8_lossy(&head).into())
}

/// A file of /proc. procfs would refuse one that holds a name which is not UTF-8.
pub fn parse<T: FromRead>(path: impl AsRef<Path>) -> Option<T> {
    T::from_read(text(path).as_bytes()).ok()
}

/// For the files of /proc that count in ticks, or hold addresses in this machine's byte order.
pub(super) fn parse_native<T: FromReadSI>(path: &str) -> Option<T> {
    let (ticks_per_second, page_size) = (rustix::param::clock_ticks_per_second(), rustix::param::page_size() as u64);
    let is_little_endian = cfg!(target_endian = "little");
    T::from_file(path, &ExplicitSystemInfo { boot_time_secs: 0, ticks_per_second, page_size, is_little_endian }).ok()
}

pub fn value_of(text: &str, key: &str, separator: char) -> Option<String> {
    let (_, value) = text.lines().filter_map(|line| line.split_once(separator)).find(|(name, _)| name.trim() == key)?;
    Some(value.trim().trim_matches('"').to_owned())
}

/// Yama's limit on who may trace whom: 0 for none.
pub fn ptrace_scope() -> u32 {
    read("/proc/sys/kernel/yama/ptrace_scope").parse().unwrap_or(0)
}

pub fn boot_id() -> String {
    read("/proc/sys/kernel/random/boot_id")
}

/// CPU seconds since boot in which any core was working or was taken by the hypervisor.
pub(super) fn busy_cpu_s() -> f64 {
    let Some(KernelStats { total, .. }) = parse_native("/proc/stat") else { return 0.0 };
    let others: u64 = [total.irq, total.softirq, total.steal].into_iter().flatten().sum();
    (total.user + total.nice + total.system + others) as f64 / rustix::param::clock_ticks_per_second() as f64
}

/// The processors that the whole machine has, whatever this process may use.
pub fn online_cores() -> usize {
    parse_native("/proc/stat").map_or(1, |stats: KernelStats| stats.cpu_time.len().max(1))
}

/// How often the kernel's timers of CPU time can fire.
pub fn ticks_a_second() -> u32 {
    #[cfg(target_os = "linux")]
    let tick_ns = rustix::time::clock_getres(rustix::time::ClockId::MonotonicCoarse).tv_nsec;
    #[cfg(not(target_os = "linux"))]
    let tick_ns = 0;
    // gVisor states no tick, and has the usual one.
    Some((1e9 / tick_ns as f64).round() as u32).filter(|it| (10..=1000).contains(it)).unwrap_or(100)
}

pub fn monotonic_ns() -> u64 {
    let now = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    std::time::Duration::try_from(now).unwrap_or_default().as_nanos() as u64
}
