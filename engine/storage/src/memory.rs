//! The memory that buffering operators share.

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
        Arc::new(Self { capacity: limit / 4 * 3, reserved: AtomicUsize::new(0) })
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
    let read = |path: &str| std::fs::read_to_string(path).unwrap_or_default();
    let kibibytes = read("/proc/meminfo").split_whitespace().nth(1).and_then(|n| n.parse().ok());
    let machine = kibibytes.map_or(8 << 30, |kibibytes: usize| kibibytes << 10);
    let membership = read("/proc/self/cgroup");
    let group = membership.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or_default();
    let ancestors = std::path::Path::new(group).ancestors();
    let limits = ancestors
        .map(|group| format!("/sys/fs/cgroup/{}/memory.max", group.display()))
        .chain(["/sys/fs/cgroup/memory/memory.limit_in_bytes".into()])
        .filter_map(|path| read(&path).trim().parse().ok());
    limits.fold(machine, usize::min) / 2
}
