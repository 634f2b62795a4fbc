//! The process's own metrics, under the names that all of Prometheus's clients give them.

use std::fs;

use nix::sys::resource::{Resource, UsageWho, getrlimit, getrusage};
use nix::sys::time::TimeValLike;
use throng_model::Time;

use super::sheet::Sheet;

/// What only Linux tells is left out elsewhere.
pub fn measure(sheet: &mut Sheet, started: Time) {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let number = |key| status.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse().ok());
    let usage = getrusage(UsageWho::RUSAGE_SELF).ok();
    let busy = usage.map(|usage| (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6);
    let mut process = sheet.section("process");
    process.counter("cpu_seconds", "User and system processor time.", busy);
    process.gauge("resident_memory_bytes", "Resident memory.", crate::memory::resident());
    process.gauge("virtual_memory_bytes", "Virtual memory.", number("VmSize:").map(|kibibytes: u64| kibibytes << 10));
    process.gauge("threads", "Threads.", number("Threads:"));
    process.gauge("open_fds", "Open file descriptors.", fs::read_dir("/proc/self/fd").ok().map(Iterator::count));
    process.gauge("max_fds", "The limit on them.", getrlimit(Resource::RLIMIT_NOFILE).ok().map(|(soft, _)| soft));
    process.gauge("start_time_seconds", "When it started, since 1970.", started as f64 / 1e3);
    sheet.section("throng").with("version", env!("CARGO_PKG_VERSION")).gauge("build_info", "The release.", true);
}
