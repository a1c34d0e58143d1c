//! The units of time and size that other profilers state.

use crate::model::units::Unit;

/// Our unit for it, and the factor that converts to that.
pub fn named(name: &str) -> Option<(Unit, f64)> {
    let name = name.to_lowercase();
    Some(match name.strip_suffix('s').filter(|singular| singular.len() > 2).unwrap_or(&name) {
        "nanosecond" | "ns" => (Unit::Nanoseconds, 1.0),
        "microsecond" | "us" | "µs" | "μs" => (Unit::Nanoseconds, 1e3),
        "millisecond" | "ms" => (Unit::Nanoseconds, 1e6),
        "second" | "sec" | "s" => (Unit::Nanoseconds, 1e9),
        "minute" | "min" => (Unit::Nanoseconds, 60e9),
        "hour" | "hr" | "h" => (Unit::Nanoseconds, 3600e9),
        "byte" | "b" => (Unit::Bytes, 1.0),
        "kilobyte" | "kbyte" | "kb" | "kib" => (Unit::Bytes, 1024.0),
        "megabyte" | "mbyte" | "mb" | "mib" => (Unit::Bytes, 1048576.0),
        "gigabyte" | "gbyte" | "gb" | "gib" => (Unit::Bytes, 1073741824.0),
        _ => return None,
    })
}
