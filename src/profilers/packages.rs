//! Finding a program, or saying how to install it on the user's own system.

use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::process::machine::{self, read, value_of};

/// The packages that provide a program, by family of distribution.
pub struct Packages {
    pub debian: &'static str,
    pub ubuntu: &'static str,
    pub others: &'static str,
}

/// A part of the name of a family of distributions, and how that installs a package. Ubuntu is also like Debian.
const FAMILIES: [(&str, &str); 7] = [
    ("ubuntu", "apt-get install"),
    ("debian", "apt-get install"),
    ("fedora", "dnf install"),
    ("rhel", "dnf install"),
    ("arch", "pacman -S"),
    ("suse", "zypper install"),
    ("alpine", "apk add"),
];

pub struct System {
    family: Option<(&'static str, &'static str)>,
    sudo: &'static str,
    is_container: bool,
}

impl System {
    pub fn here() -> Self {
        Self::of(&read("/etc/os-release"), rustix::process::geteuid().is_root(), machine::is_container())
    }

    fn of(release: &str, is_root: bool, is_container: bool) -> Self {
        let names = ["ID", "ID_LIKE"].map(|key| value_of(release, key, '=').unwrap_or_default()).join(" ");
        let family = FAMILIES.into_iter().find(|(name, _)| names.contains(name));
        Self { family, sudo: if is_root { "" } else { "sudo " }, is_container }
    }

    fn install(&self, packages: &Packages) -> String {
        let (Some((family, manager)), sudo) = (self.family, self.sudo) else {
            return format!("the package {}", packages.others);
        };
        let package = match family {
            "ubuntu" => packages.ubuntu,
            "debian" => packages.debian,
            _ => packages.others,
        };
        // An image comes without lists of packages.
        let is_bare = self.is_container && matches!(family, "ubuntu" | "debian");
        let update = if is_bare { format!("{sudo}apt-get update && ") } else { String::new() };
        format!("{update}{sudo}{manager} {package}")
    }

    pub fn c_library_symbols(&self) -> String {
        match self.family {
            Some(("fedora" | "rhel", _)) => format!("{}dnf debuginfo-install glibc", self.sudo),
            Some(("arch", _)) => format!("{}pacman -S debuginfod && . /etc/profile.d/debuginfod.sh", self.sudo),
            Some(("alpine", _)) => format!("{}apk add musl-dbg", self.sudo),
            _ => self.install(&Packages { debian: "libc6-dbg", ubuntu: "libc6-dbg", others: "glibc-debuginfo" }),
        }
    }
}

impl Packages {
    pub fn install_command(&self) -> String {
        System::here().install(self)
    }

    pub fn find(&self, program: &str) -> Result<PathBuf> {
        let missing = |_| {
            Error::unavailable(
                format!("`{program}` is not on PATH."),
                format!("Install it: `{}`.", self.install_command()),
            )
        };
        which::which(program).map_err(missing)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remedy_is_for_the_users_own_system() {
        let packages = Packages { debian: "d", ubuntu: "u", others: "o" };
        for (release, is_container, install, symbols) in [
            ("ID=linuxmint\nID_LIKE=\"ubuntu debian\"", false, "sudo apt-get install u", "libc6-dbg"),
            ("ID=debian", true, "apt-get update && apt-get install d", "libc6-dbg"),
            ("ID=\"rocky\"\nID_LIKE=\"rhel centos fedora\"", false, "sudo dnf install o", "debuginfo-install"),
            ("ID=manjaro\nID_LIKE=arch", false, "sudo pacman -S o", "debuginfod"),
            ("ID=alpine", true, "apk add o", "musl-dbg"),
            ("ID=nixos", false, "the package o", "glibc-debuginfo"),
        ] {
            let system = System::of(release, is_container, is_container);
            assert_eq!(system.install(&packages), install);
            assert!(system.c_library_symbols().contains(symbols));
        }
    }
}
