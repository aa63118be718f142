//! Vector instructions, chosen at run time.

use std::sync::LazyLock;

use fearless_simd::Level;

/// The best instruction set of this processor, or the oldest one if the environment has
/// `MARKOVKIT_SIMD=baseline`.
pub fn level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(|| match std::env::var("MARKOVKIT_SIMD") {
        Ok(choice) if choice == "baseline" => Level::baseline(),
        _ => Level::new(),
    });
    *LEVEL
}
