//! The audit-log reader's fast path must agree with its plain one.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| kubereach_fuzz::check_audit_log(input));
