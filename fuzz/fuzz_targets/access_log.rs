//! Apache and nginx logs.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| markovkit_fuzz::fit_chain(
    bytes,
    r#"{"layout": "access-log"}"#
));
