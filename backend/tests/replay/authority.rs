//! A certificate authority, and keys, made with `openssl`.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::program::text;

pub struct Authority {
    folder: TempDir,
}

/// A certificate or a request for one, and its private key, in PEM.
#[derive(Clone)]
pub struct Keyed {
    pub public: String,
    pub key: String,
}

impl Authority {
    pub fn new() -> Self {
        let authority = Self { folder: TempDir::new().unwrap() };
        let root = generate("replay", &[], &["-x509", "-addext", "basicConstraints=critical,CA:TRUE"]);
        fs::write(authority.certificate_file(), root.public).unwrap();
        fs::write(authority.key_file(), root.key).unwrap();
        authority
    }

    pub fn certificate_file(&self) -> String {
        format!("{}/ca.crt", text(self.folder.path()))
    }

    pub fn key_file(&self) -> String {
        format!("{}/ca.key", text(self.folder.path()))
    }

    pub fn certificate(&self) -> String {
        fs::read_to_string(self.certificate_file()).unwrap()
    }

    /// A certificate that serves a client, or a server on loopback.
    pub fn issue(&self, user: &str, groups: &[&str]) -> Keyed {
        let (certificate, key) = (self.certificate_file(), self.key_file());
        generate(
            user,
            groups,
            &["-x509", "-CA", &certificate, "-CAkey", &key, "-addext", "subjectAltName=IP:127.0.0.1"],
        )
    }
}

pub fn signing_request(user: &str, groups: &[&str]) -> Keyed {
    generate(user, groups, &["-new"])
}

fn generate(user: &str, groups: &[&str], options: &[&str]) -> Keyed {
    let folder = TempDir::new().unwrap();
    let subject: String = groups.iter().map(|group| format!("/O={group}")).chain([format!("/CN={user}")]).collect();
    let done = Command::new("openssl")
        .args(
            "req -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out public"
                .split(' '),
        )
        .args(["-subj", &subject])
        .args(options)
        .current_dir(&folder)
        .output()
        .expect("`openssl` must be on PATH");
    assert!(done.status.success(), "openssl: {}", String::from_utf8_lossy(&done.stderr));
    let read = |name| fs::read_to_string(Path::join(folder.path(), name)).unwrap();
    Keyed { public: read("public"), key: read("key") }
}
