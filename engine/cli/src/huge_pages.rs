//! When the heap uses huge pages. They speed up sorts and hash tables, but each has to be cleared
//! when it is first touched, which can take longer than a small query does.
#![allow(unsafe_code)]

use std::time::Duration;

/// How long the process runs before it asks for them.
pub const DELAY: Duration = Duration::from_millis(150);

pub fn allow(allowed: bool) {
    #[cfg(target_os = "linux")]
    // SAFETY: this sets a flag of the process, and reads and writes no memory.
    unsafe {
        libc::prctl(
            libc::PR_SET_THP_DISABLE,
            libc::c_ulong::from(!allowed),
            0usize,
            0usize,
            0usize,
        );
    }
    #[cfg(not(target_os = "linux"))]
    let _ = allowed;
}
