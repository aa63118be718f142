//! CSV and JSON Lines, with the dialect, the layout and the roles all to be worked out.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| markovkit_fuzz::fit_chain(bytes, "{}"));
