//! Compares the fast path for repeated events with the plain one, for the tests and the fuzzer.

use super::read;
use crate::import::sink::{self, Message, Sink, Wanted};

/// A form feed, which parts the files of a log.
const NEXT_FILE: u8 = 0x0c;

#[derive(Clone, Copy, PartialEq)]
enum Path {
    Fast,
    Plain,
}

/// Panics unless both count the same uses and give the same warnings. A short file is parsed all at once, so its events
/// take the fast path only if an earlier file has their like.
pub fn check(log: &[u8]) {
    assert_eq!(found(log, Path::Fast), found(log, Path::Plain));
}

fn found(log: &[u8], path: Path) -> Option<Vec<String>> {
    let read_files = |sink: &Sink| {
        for file in log.split(|&byte| byte == NEXT_FILE) {
            if path == Path::Plain {
                sink.audit_log().iter_mut().for_each(|tally| tally.known.clear());
            }
            read("audit.log", file, &mut &*file, sink)?;
        }
        Ok(())
    };
    let mut found = Vec::new();
    let describe = |message| {
        match message {
            Message::Usage(usage) => {
                found.push(format!("{:?} {:?} {:?}", usage.uses, usage.periods, usage.fingerprints))
            }
            Message::Warning(text) => found.push(text),
            _ => {}
        }
        Ok(())
    };
    sink::collect(Wanted::Any, read_files, describe).ok()?;
    Some(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    const EVENT: &str = r#"{"auditID": "1", "requestURI": "/api/v1/pods", "verb": "list", "objectRef": {"resource": "pods"},
        "user": {"username": "ann", "groups": [], "extra": {"authentication.kubernetes.io/pod-name": ["web"]}},
        "responseStatus": {"code": 200}, "annotations": {"authorization.k8s.io/decision": "allow"},
        "requestReceivedTimestamp": "2026-01-01T00:00:00Z", "stageTimestamp": "2026-01-01T00:00:01Z"}"#;

    /// Reads the event, and then another request whose text is changed so.
    fn check_after_its_like(from: &str, to: &str) {
        let first = EVENT.replace('\n', "");
        assert!(first.contains(from));
        let second = first.replace(r#""1""#, r#""2""#).replace(from, to);
        check(&[first.as_bytes(), second.as_bytes()].join(&NEXT_FILE));
    }

    #[test]
    fn only_a_key_of_extra_shows_a_bound_token() {
        let key = r#""authentication.kubernetes.io/pod-name""#;
        check_after_its_like(&format!(r#"{key}: ["web"]"#), &format!(r#""note": [{key}]"#));
        check_after_its_like("pod-name", "pod-names");
    }

    #[test]
    fn a_providers_key_is_read_in_a_repeated_event_too() {
        for field in
            [r#""ImpersonatedUser": {"username": "bob"}"#, r#""Verb": "get""#, r#""labels": {}"#, r#""message": 1"#]
        {
            check_after_its_like(r#""verb""#, &format!(r#"{field}, "verb""#));
        }
    }

    #[test]
    fn a_repeated_event_that_is_damaged_is_skipped() {
        check_after_its_like(r#"{"code": 200}"#, "[200]");
        check_after_its_like(r#""username""#, r#""uid": "a", "uid": "b", "username""#);
        check_after_its_like(r#""verb""#, r#""timestamp": "a", "timestamp": "b", "verb""#);
    }
}
