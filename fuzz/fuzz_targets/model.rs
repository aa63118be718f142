//! Model files of every kind.
#![no_main]

libfuzzer_sys::fuzz_target!(|json: &str| {
    if let Ok(model) = markovkit::Model::from_json(json) {
        markovkit_fuzz::reload(&*model);
        markovkit_fuzz::question(&*model);
    }
});
