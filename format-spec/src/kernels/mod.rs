//! The decoders' inner loops, and the only `unsafe` in this crate.
#![allow(unsafe_code)]

pub(crate) mod gather;
#[cfg(target_arch = "x86_64")]
mod gather_x86;
pub(crate) mod symbols;
#[cfg(target_arch = "x86_64")]
mod symbols_x86;
pub(crate) mod unpack;
#[cfg(target_arch = "x86_64")]
mod unpack_x86;
pub(crate) mod views;
#[cfg(target_arch = "x86_64")]
mod views_x86;

use std::fmt;
use std::sync::LazyLock;

/// A set of vector instructions that this processor has. There is no way to name one that it lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct VectorLevel(Level);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Scalar,
    Avx2,
    Avx512,
}

impl VectorLevel {
    /// No vector instructions.
    const SCALAR: Self = Self(Level::Scalar);

    /// The highest level here, or the lower one that `TENON_VECTOR_LEVEL` names.
    pub fn best() -> Self {
        static BEST: LazyLock<VectorLevel> = LazyLock::new(|| {
            let asked = std::env::var("TENON_VECTOR_LEVEL").unwrap_or_default();
            let named = VectorLevel::available().find(|level| level.to_string() == asked);
            named.or(VectorLevel::available().last()).unwrap_or(VectorLevel::SCALAR)
        });
        *BEST
    }

    /// Every level here, from the lowest.
    pub fn available() -> impl Iterator<Item = Self> {
        let highest = detect();
        [Level::Scalar, Level::Avx2, Level::Avx512]
            .into_iter()
            .filter(move |l| *l <= highest)
            .map(Self)
    }

    /// Whether AVX2, BMI1, BMI2 and POPCNT may be used.
    pub fn has_avx2(self) -> bool {
        self.0 >= Level::Avx2
    }

    /// Runs a plain loop that the compiler may vectorize with AVX2, if this level has it.
    #[inline]
    pub fn widen<T>(self, plain_loop: impl FnOnce() -> T) -> T {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2() {
            #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
            fn with_avx2<T>(plain_loop: impl FnOnce() -> T) -> T {
                plain_loop()
            }
            // SAFETY: a level exists only where its instructions do.
            return unsafe { with_avx2(plain_loop) };
        }
        plain_loop()
    }

    /// Whether AVX-512 F, BW, VL, VBMI and VBMI2 may be used too.
    pub fn has_avx512(self) -> bool {
        self.0 >= Level::Avx512
    }
}

impl fmt::Display for VectorLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{:?}", self.0).to_lowercase())
    }
}

/// Starts fetching a value that will be needed soon.
#[inline]
pub fn prefetch<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch changes nothing.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(value).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}

/// Copies the first `length` values, and perhaps what follows them up to `USUAL`. Copying a fixed
/// number takes no call and no branch on the length.
#[inline(always)]
pub fn copy_padded<const USUAL: usize, T: Copy>(from: &[T], to: &mut [T], length: usize) {
    // Inlined, the two copies would be merged into one call.
    #[inline(never)]
    fn exactly<T: Copy>(from: &[T], to: &mut [T], length: usize) {
        to[..length].copy_from_slice(&from[..length]);
    }
    match (from.first_chunk::<USUAL>(), to.first_chunk_mut()) {
        (Some(from), Some(to)) if length <= USUAL => *to = *from,
        _ => exactly(from, to, length),
    }
}

fn detect() -> Level {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::is_x86_feature_detected as has;
        if has!("avx2") && has!("bmi1") && has!("bmi2") && has!("popcnt") {
            let wide =
                has!("avx512bw") && has!("avx512vl") && has!("avx512vbmi") && has!("avx512vbmi2");
            return if wide { Level::Avx512 } else { Level::Avx2 };
        }
    }
    Level::Scalar
}
