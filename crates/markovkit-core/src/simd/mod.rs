//! Vector instructions, chosen at run time.

mod math;

use std::sync::LazyLock;

use fearless_simd::Level;

pub use math::{begin_exp, exp, finish_exp, ln, power_of_two, split, split_exp};

/// The best instruction set of this processor, unless the environment holds it back with
/// `MARKOVKIT_SIMD=baseline` or `MARKOVKIT_SIMD=avx2`.
pub fn level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(|| match std::env::var("MARKOVKIT_SIMD") {
        Ok(choice) if choice == "baseline" => Level::baseline(),
        #[cfg(target_arch = "x86_64")]
        Ok(choice) if choice == "avx2" => Level::new().as_avx2().map_or(Level::new(), Level::Avx2),
        _ => Level::new(),
    });
    *LEVEL
}

/// Calls a `#[simd]` function with the best instruction set as its first argument:
/// `vectorised!(kernel(a, b))`, or in full `vectorised!(simd => kernel(simd, a, b))`.
///
/// On x86-64 that is AVX2 or the baseline: vectors of four gain little from the levels between and
/// beyond, and each level costs as much build time as the first.
macro_rules! vectorised {
    ($($name:ident)::+($($argument:expr),* $(,)?)) => {
        crate::simd::vectorised!(simd => $($name)::+(simd, $($argument),*))
    };
    ($simd:ident => $call:expr) => {{
        let level = crate::simd::level();
        #[cfg(target_arch = "x86_64")]
        let result = if let Some($simd) = level.as_avx2() {
            $call
        } else {
            let $simd = level.as_sse2().expect("SSE2 is part of x86-64");
            $call
        };
        #[cfg(not(target_arch = "x86_64"))]
        let result = fearless_simd::dispatch!(level, $simd => $call);
        result
    }};
}
pub(crate) use vectorised;
