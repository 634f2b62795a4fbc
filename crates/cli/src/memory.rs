//! This process and its memory. Sizes are in bytes, and only Linux tells any.

use std::fs;

use crate::args::Command;

/// What the host, or the container, has.
pub fn total() -> Option<usize> {
    let limits = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    let limits = limits.iter().filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok());
    limits.chain(size("/proc/meminfo", "MemTotal:")).min()
}

/// What this process holds.
pub fn resident() -> Option<usize> {
    size("/proc/self/status", "VmRSS:")
}

/// Sets the allocator up for a command that runs for long.
pub fn suit(command: &Command) {
    match command {
        // It keeps huge pages, as the state of rules is large and is read all over.
        Command::Node(_) => keep_between_checkpoints(),
        Command::Gateway(_)
        | Command::Balancer(_)
        | Command::Source(_)
        | Command::Sink(_)
        | Command::Console(_)
        | Command::Watch { .. } => avoid_huge_pages(),
        _ => {}
    }
}

/// Has the allocator keep freed memory for a while. A checkpoint would otherwise get all its pages anew from the system.
fn keep_between_checkpoints() {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 10_000);
}

/// Linux fills the gaps that the allocator gives back until they make huge pages again, so a process that runs for
/// long comes to hold all that it ever touched. Children inherit this.
fn avoid_huge_pages() {
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_thp_disable(true);
}

/// Does work that needs much memory for a moment, and gives that back. An idle thread would keep it.
pub fn briefly<T>(work: impl FnOnce() -> T) -> T {
    let outcome = work();
    mimalloc::collect(true);
    outcome
}

fn size(file: &str, key: &str) -> Option<usize> {
    let text = fs::read_to_string(file).ok()?;
    let kibibytes = text.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse().ok());
    kibibytes.map(|kibibytes: usize| kibibytes.saturating_mul(1024))
}
