//! The JSON index must agree with serde_json.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| kubereach_fuzz::check_json_index(input));
