//! How the heap trades memory for speed.
//!
//! Huge pages speed up sorts and hash tables, but each has to be cleared when it is first touched,
//! which can take longer than a small query does. They, and freed memory that is kept for reuse,
//! also add over 100 MiB to what is resident, which a small memory limit has no room for.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// How long the process runs before it asks for huge pages.
const HUGE_PAGE_DELAY: Duration = Duration::from_millis(150);
/// With a smaller budget than this, the heap keeps little that is not in use.
const ROOMY_BYTES_MIN: usize = 1 << 30;
/// Long enough for one batch to reuse the memory of the last, which halves the time in the kernel.
const FRUGAL_PURGE_MILLISECONDS: std::ffi::c_long = 10;
/// `mi_option_purge_delay` in mimalloc.h, which the bindings do not name.
const PURGE_DELAY: libmimalloc_sys::mi_option_t = 15;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
static IS_FRUGAL: AtomicBool = AtomicBool::new(false);

/// Rust allocates before `main`, which would already clear two huge pages.
#[cfg(target_os = "linux")]
#[used]
// SAFETY: the loader calls each function in this section, and this one needs nothing set up.
#[unsafe(link_section = ".init_array")]
static START_SMALL: extern "C" fn() = {
    extern "C" fn start_small() {
        allow_huge_pages(false);
    }
    start_small
};

/// Waits until the process has shown that it is no small query.
pub fn grow_later() {
    std::thread::sleep(HUGE_PAGE_DELAY);
    allow_huge_pages(!IS_FRUGAL.load(Ordering::Relaxed));
}

/// Suits the heap to the engine's memory budget.
pub fn fit(budget: usize) {
    if budget < ROOMY_BYTES_MIN {
        IS_FRUGAL.store(true, Ordering::Relaxed);
        allow_huge_pages(false);
        // SAFETY: this stores a word that the allocator reads afresh, and either value is valid.
        unsafe { libmimalloc_sys::mi_option_set(PURGE_DELAY, FRUGAL_PURGE_MILLISECONDS) };
    }
}

fn allow_huge_pages(allowed: bool) {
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
