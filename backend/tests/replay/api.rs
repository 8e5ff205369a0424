//! A client of the API server, with one credential.

use std::fmt;
use std::time::Duration;

use base64::prelude::*;
use serde_json::{Value, json};
use ureq::Agent;
use ureq::http::Request;
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};

use super::authority::Keyed;
use crate::program::items;

pub const JSON: &str = "application/json";
pub const MERGE: &str = "application/merge-patch+json";

#[derive(Clone)]
pub enum Credential {
    Token(String),
    Certificate(Keyed),
}

#[derive(Clone)]
pub struct Api {
    server: String,
    authority: String,
    credential: Credential,
    /// The user and groups to impersonate, as a step's request has them.
    persona: Option<Value>,
    agent: Agent,
}

pub struct Answer {
    pub code: u16,
    /// The first JSON value of the body, since a watch has several, or else its text.
    pub body: Value,
}

impl Answer {
    pub fn new(code: u16, text: &str) -> Self {
        let first = serde_json::Deserializer::from_str(text).into_iter::<Value>().next();
        Self { code, body: first.and_then(Result::ok).unwrap_or_else(|| text.into()) }
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.code)
    }

    pub fn says(&self, words: &str) -> bool {
        self.to_string().contains(words)
    }

    pub fn result(self) -> Result<Value, String> {
        if self.is_success() { Ok(self.body) } else { Err(self.to_string()) }
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.body["message"].as_str() {
            Some(message) => write!(f, "{} {message}", self.code),
            None => write!(f, "{} {}", self.code, self.body),
        }
    }
}

impl Api {
    pub fn new(server: &str, authority: &str, credential: Credential) -> Self {
        let certificate = |pem: &str| [Certificate::from_pem(pem.as_bytes()).unwrap()];
        let client = match &credential {
            Credential::Token(_) => None,
            Credential::Certificate(Keyed { public, key }) => {
                Some(ClientCert::new_with_certs(&certificate(public), PrivateKey::from_pem(key.as_bytes()).unwrap()))
            }
        };
        #[expect(deprecated, reason = "the product is built with ring, and a second provider would slow the build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let tls =
            TlsConfig::builder().root_certs(RootCerts::new_with_certs(&certificate(authority))).client_cert(client);
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_global(Some(Duration::from_secs(60)));
        let agent = config.build().into();
        Self { server: server.to_owned(), authority: authority.to_owned(), credential, persona: None, agent }
    }

    pub fn with(&self, credential: Credential) -> Self {
        Self::new(&self.server, &self.authority, credential)
    }

    pub fn impersonating(&self, persona: &Value) -> Self {
        assert!(self.persona.is_none(), "an impersonated identity cannot impersonate");
        Self { persona: Some(persona.clone()), ..self.clone() }
    }

    /// A server that cannot be reached gives the code 0.
    pub fn send(&self, method: &str, path: &str, content_type: &str, body: &Value) -> Answer {
        let mut request = Request::builder().method(method).uri(format!("{}{path}", self.server));
        if let Credential::Token(token) = &self.credential {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        if let Some(persona) = &self.persona {
            request = request.header("Impersonate-User", string(&persona["user"]));
            for group in items(&persona["groups"]) {
                request = request.header("Impersonate-Group", string(group));
            }
        }
        let response = match body {
            Value::Null => self.agent.run(request.body(()).unwrap()),
            _ => self.agent.run(request.header("Content-Type", content_type).body(body.to_string()).unwrap()),
        };
        let read = response.and_then(|mut response| Ok((response.status(), response.body_mut().read_to_string()?)));
        match read {
            Ok((status, text)) => Answer::new(status.as_u16(), &text),
            Err(error) => Answer::new(0, &error.to_string()),
        }
    }

    pub fn get(&self, path: &str) -> Answer {
        self.send("GET", path, JSON, &Value::Null)
    }

    pub fn list(&self, path: &str) -> Vec<Value> {
        items(&self.get(path).result().unwrap()["items"]).to_vec()
    }

    pub fn post(&self, path: &str, body: &Value) -> Answer {
        self.send("POST", path, JSON, body)
    }

    pub fn patch(&self, path: &str, change: &Value) -> Answer {
        self.send("PATCH", path, MERGE, change)
    }

    pub fn delete(&self, path: &str) -> Answer {
        self.send("DELETE", path, JSON, &Value::Null)
    }

    pub fn caller(&self) -> Result<Value, String> {
        let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
        let answer = self.post("/apis/authentication.k8s.io/v1/selfsubjectreviews", &review).result()?;
        Ok(answer["status"]["userInfo"].clone())
    }

    /// Whether the API server takes the caller for the account or user of this name, or a member of the group.
    pub fn authenticates_as(&self, name: &str) -> Result<(), String> {
        let caller = self.caller()?;
        let in_group = |group: &str| items(&caller["groups"]).iter().any(|own| own == group);
        let matches = match name.split_once(':').unwrap() {
            ("sa", account) => caller["username"] == format!("system:serviceaccount:{}", account.replace('/', ":")),
            ("group", group) => in_group(group),
            (_, user) => caller["username"] == user && (!user.starts_with("system:node:") || in_group("system:nodes")),
        };
        if matches { Ok(()) } else { Err(format!("the caller is {caller}")) }
    }

    pub fn may_do_anything(&self) -> Result<(), String> {
        let review = json!({"spec": {"resourceAttributes": {"verb": "*", "group": "*", "resource": "*"}}});
        let answer = self.post("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", &review).result()?;
        if answer["status"]["allowed"] == true { Ok(()) } else { Err(answer["status"].to_string()) }
    }

    pub fn kubeconfig(&self) -> String {
        let mut user = match &self.credential {
            Credential::Token(token) => json!({"token": token}),
            Credential::Certificate(Keyed { public, key }) => {
                json!({"client-certificate-data": encode(public), "client-key-data": encode(key)})
            }
        };
        if let Some(persona) = &self.persona {
            user["as"] = persona["user"].clone();
            user["as-groups"] = persona["groups"].clone();
        }
        let cluster = json!({"server": self.server, "certificate-authority-data": encode(&self.authority)});
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "replay", "cluster": cluster}],
            "users": [{"name": "replay", "user": user}],
            "contexts": [{"name": "replay", "context": {"cluster": "replay", "user": "replay"}}],
            "current-context": "replay",
        });
        config.to_string()
    }
}

#[track_caller]
pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("not a string: {value}"))
}

/// The items of an array that Kubernetes leaves out when it is empty.
pub fn each(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

pub fn encode(text: &str) -> String {
    BASE64_STANDARD.encode(text)
}

pub fn decode(value: &Value) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(value.as_str()?).ok()?).ok().filter(|text| !text.is_empty())
}
