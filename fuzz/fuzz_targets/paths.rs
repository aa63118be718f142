//! Tables of paths such as `a > b > c`, with their counts.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| markovkit_fuzz::fit_chain(
    bytes,
    r#"{"layout": "paths"}"#
));
