//! Queries how much memory the operating system allows this process.

use std::sync::OnceLock;
use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

/// The usable memory in bytes: the minimum of physical memory, the cgroup limit and the free address space, less an
/// eighth for the program itself and for error in the estimates.
pub fn limit() -> u64 {
    static LIMIT: OnceLock<u64> = OnceLock::new();
    *LIMIT.get_or_init(|| {
        let Ok(mut system) = System::new() else { return u64::MAX };
        system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
        let physical = Some(system.total_memory()).filter(|&bytes| bytes > 0);
        let process = sysinfo::get_current_pid().ok().and_then(|pid| {
            let refresh = ProcessRefreshKind::nothing().with_memory().without_tasks();
            system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, refresh);
            system.process(pid)
        });
        let cgroup = process.and_then(|process| process.cgroup_limits()).map(|limits| limits.total_memory);
        let mapped = process.map_or(0, |process| process.virtual_memory());
        let address_space = address_limit().map(|limit| limit.saturating_sub(mapped));
        let smallest = [physical, cgroup, address_space].into_iter().flatten().min().unwrap_or(u64::MAX);
        smallest - smallest / 8
    })
}

/// The lower of the limits set by `ulimit -v` and `ulimit -d`.
#[cfg(unix)]
pub fn address_limit() -> Option<u64> {
    use rustix::process::{Resource, getrlimit};
    [Resource::As, Resource::Data].into_iter().filter_map(|resource| getrlimit(resource).current).min()
}

#[cfg(not(unix))]
pub fn address_limit() -> Option<u64> {
    None
}
