//! YAML that is read in pieces must agree with YAML that is read as one stream.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| kubereach_fuzz::check_yaml_pieces(input));
