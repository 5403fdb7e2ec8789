//! The memory that buffering operators share.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType;

/// A number of bytes from which sorts and hash tables reserve. Refused, they spill or split.
#[derive(Debug)]
pub struct MemoryBudget {
    capacity: usize,
    reserved: AtomicUsize,
}

impl MemoryBudget {
    /// The budget within a limit on the process. The rest is for pages being read and written.
    pub(crate) fn within(limit: usize) -> Arc<Self> {
        Self::of(limit / 4 * 3)
    }

    pub(crate) fn of(capacity: usize) -> Arc<Self> {
        Arc::new(Self { capacity, reserved: AtomicUsize::new(0) })
    }

    /// The bytes that can be reserved in all.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// The bytes that are not reserved now.
    pub fn available(&self) -> usize {
        self.capacity.saturating_sub(self.reserved.load(Ordering::Relaxed))
    }

    /// An empty reservation.
    pub fn reservation(self: &Arc<Self>) -> Reservation {
        Reservation { budget: self.clone(), bytes: 0 }
    }
}

/// Bytes taken from a budget, and given back on drop.
#[derive(Debug)]
pub struct Reservation {
    budget: Arc<MemoryBudget>,
    bytes: usize,
}

impl Reservation {
    /// The bytes held.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Records memory that is already in use, and says whether the budget still holds.
    pub fn grow(&mut self, bytes: usize) -> bool {
        self.bytes += bytes;
        self.budget.reserved.fetch_add(bytes, Ordering::Relaxed) + bytes <= self.budget.capacity
    }

    /// Gives bytes back.
    pub fn shrink(&mut self, bytes: usize) {
        let bytes = bytes.min(self.bytes);
        self.bytes -= bytes;
        self.budget.reserved.fetch_sub(bytes, Ordering::Relaxed);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink(self.bytes);
    }
}

/// An array that is fit to be kept, and its size. Views keep whole pages alive, so a few strings
/// out of a large buffer are copied.
pub(crate) fn for_keeping(array: &ArrayRef) -> (ArrayRef, usize) {
    kept_within(array, 2)
}

/// The same, with the strings copied into their rows' order unless rows share them.
pub(crate) fn for_keeping_in_order(array: &ArrayRef) -> (ArrayRef, usize) {
    kept_within(array, 1)
}

/// Copies an array's strings if it takes at least `slack` times what the copy would.
fn kept_within(array: &ArrayRef, slack: usize) -> (ArrayRef, usize) {
    let sparse = |used: usize| array.get_buffer_memory_size() >= slack * (used + 16 * array.len());
    let array: ArrayRef = match array.data_type() {
        DataType::Utf8View if sparse(array.as_string_view().total_buffer_bytes_used()) => {
            Arc::new(array.as_string_view().gc())
        }
        DataType::BinaryView if sparse(array.as_binary_view().total_buffer_bytes_used()) => {
            Arc::new(array.as_binary_view().gc())
        }
        _ => array.clone(),
    };
    let bytes = match array.data_type().primitive_width() {
        Some(width) => array.len() * width + array.len() / 8,
        None => array.get_buffer_memory_size(),
    };
    (array, bytes)
}

/// Half of the machine's memory, or of the cgroup's limit if that is lower.
pub(crate) fn default_limit() -> usize {
    usable_bytes(|path| std::fs::read_to_string(path).unwrap_or_default()) / 2
}

fn usable_bytes(read: impl Fn(&Path) -> String) -> usize {
    let kibibytes =
        read("/proc/meminfo".as_ref()).split_whitespace().nth(1).and_then(|n| n.parse().ok());
    let machine = kibibytes.map_or(8 << 30, |kibibytes: usize| kibibytes << 10);
    let membership = read("/proc/self/cgroup".as_ref());
    let versions = [
        ("::/", "/sys/fs/cgroup", "memory.max"),
        (":memory:/", "/sys/fs/cgroup/memory", "memory.limit_in_bytes"),
    ];
    let files = versions.into_iter().flat_map(|(mark, root, name)| {
        let group = membership.lines().find_map(|line| line.split_once(mark));
        let groups = group.into_iter().flat_map(|(_, group)| Path::new(group).ancestors());
        groups.map(move |group| Path::new(root).join(group).join(name))
    });
    files.filter_map(|path| read(&path).trim().parse().ok()).fold(machine, usize::min)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_of_the_machine_and_every_enclosing_cgroup_counts() {
        let usable = |membership: &str, file: &str, limit: &str| {
            usable_bytes(|path| match path.to_str().unwrap() {
                "/proc/meminfo" => "MemTotal:  4096 kB\nMemFree:  1 kB".into(),
                "/proc/self/cgroup" => membership.into(),
                path if path.strip_prefix("/sys/fs/cgroup/") == Some(file) => format!("{limit}\n"),
                _ => String::new(),
            })
        };
        assert_eq!(usable("0::/a/b", "a/b/memory.max", "max"), 4 << 20);
        assert_eq!(usable("0::/a/b", "a/b/memory.max", "9000000"), 4 << 20);
        assert_eq!(usable("0::/a/b", "a/memory.max", "1000"), 1000);
        assert_eq!(usable("0::/a/b", "c/memory.max", "1000"), 4 << 20);
        assert_eq!(usable("0::/", "memory.max", "1000"), 1000);
        let older = "5:cpu:/\n4:memory:/a\n0::/";
        assert_eq!(usable(older, "memory/a/memory.limit_in_bytes", "1000"), 1000);
        assert_eq!(usable(older, "memory/memory.limit_in_bytes", "1000"), 1000);
    }
}
