//! A rewritten Rego module must parse, and have the rules of its source.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| kubereach_fuzz::check_rego_rewrite(input));
