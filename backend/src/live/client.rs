//! Sends calls, and tries again while the server is busy.

use std::error::Error;
use std::path::PathBuf;
use std::time::Duration;

use http::{Response, StatusCode, header};
use kube::client::{AuthError, Body};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::LiveError;
use super::call::Call;
use crate::model::plain_cause;

/// A server that sheds load will answer in the end, but one that fails is seldom mended in seconds.
const RETRIES_WHEN_THROTTLED: u32 = 10;
const RETRIES_WHEN_FAILING: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub struct Client {
    inner: kube::Client,
    timeout: Duration,
    /// The host and port.
    pub server: String,
    /// What the kubeconfig calls the cluster.
    pub cluster: Option<String>,
    /// Whom the kubeconfig has every request impersonate.
    pub impersonated: Option<String>,
    /// The kubeconfigs, and the certificates, keys and tokens that they name.
    pub files: Vec<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{} ({})", .0.message, .0.code.as_u16())]
    Refused(Refusal),
    #[error("{0}")]
    Unreachable(String),
    #[error("{0}")]
    Credential(String),
    #[error("no answer came within {} s", .0.as_secs())]
    TimedOut(Duration),
    #[error("the answer is not what Kubernetes sends: {0}")]
    Unreadable(String),
}

#[derive(Debug)]
pub struct Refusal {
    pub code: StatusCode,
    pub message: String,
    /// Why a disruption budget refuses an eviction. Its code is that of a busy server.
    pub budget: Option<String>,
    retry_after: Option<Duration>,
}

impl Failure {
    pub fn code(&self) -> Option<StatusCode> {
        match self {
            Self::Refused(refusal) => Some(refusal.code),
            _ => None,
        }
    }

    /// Whether no other request would fare better.
    pub fn is_about_the_caller(&self) -> bool {
        matches!(self, Self::Credential(_)) || self.code() == Some(StatusCode::UNAUTHORIZED)
    }

    /// How long to wait before the next attempt, if there is to be one.
    fn pause(&self, retries: u32) -> Option<Duration> {
        let (allowed, asked) = match self {
            Self::Refused(Refusal { code: StatusCode::TOO_MANY_REQUESTS, budget: None, retry_after, .. }) => {
                (RETRIES_WHEN_THROTTLED, *retry_after)
            }
            Self::Refused(refusal) if refusal.code.is_server_error() => (RETRIES_WHEN_FAILING, refusal.retry_after),
            Self::Unreachable(_) => (RETRIES_WHEN_FAILING, None),
            _ => return None,
        };
        (retries < allowed).then(|| asked.unwrap_or(FIRST_PAUSE * (1 << retries)).min(LONGEST_PAUSE))
    }
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        // What a plugin prints on its standard output is a credential, so it is not repeated.
        match error {
            kube::Error::Auth(AuthError::AuthExecRun { cmd, out }) => {
                let said = String::from_utf8_lossy(&out.stderr);
                let text = format!("the exec plugin `{cmd}` failed ({}) {said}", out.status);
                Self::Credential(text.trim_end().to_owned())
            }
            kube::Error::Auth(AuthError::AuthExecParse(_)) => {
                Self::Credential("the exec plugin printed no ExecCredential".to_owned())
            }
            kube::Error::Auth(AuthError::AuthExecStart(cause)) => {
                Self::Credential(format!("the kubeconfig's exec plugin did not start: {cause}"))
            }
            kube::Error::Auth(cause) => Self::Credential(cause.to_string()),
            error => {
                let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
                Self::Unreachable(causes.last().map(ToString::to_string).unwrap_or_default())
            }
        }
    }
}

impl Client {
    pub(super) fn new(
        mut config: kube::Config,
        cluster: Option<String>,
        files: Vec<PathBuf>,
        timeout: Duration,
    ) -> Result<Self, LiveError> {
        // kube's own retries would wait for many minutes on a dead API, or on a disruption budget.
        config.default_retry = false;
        let authority = config.cluster_url.authority().map_or("", |authority| authority.as_str());
        let server = authority.rsplit('@').next().unwrap_or_default().to_owned();
        let impersonated = config.auth_info.impersonate.clone();
        match kube::Client::try_from(config) {
            Ok(inner) => Ok(Self { inner, timeout, server, cluster, impersonated, files }),
            Err(cause) => Err(LiveError::Api { task: "sign in", server, cause: cause.into() }),
        }
    }

    pub(super) fn cannot(&self, task: &'static str, cause: Failure) -> LiveError {
        LiveError::Api { task, server: self.server.clone(), cause }
    }

    /// The answer to `/version`, which also shows that the server can be reached.
    pub(super) async fn version(&self) -> Result<Value, LiveError> {
        self.json(&Call::version()).await.map_err(|cause| self.cannot("reach the API server", cause))
    }

    pub(super) async fn json<T: DeserializeOwned>(&self, call: &Call) -> Result<T, Failure> {
        parse(&self.send(call).await?)
    }

    pub(super) async fn send(&self, call: &Call) -> Result<Vec<u8>, Failure> {
        let mut retries = 0;
        loop {
            let answer = tokio::time::timeout(self.timeout, self.send_once(call)).await;
            let answer = answer.unwrap_or(Err(Failure::TimedOut(self.timeout)));
            let Some(pause) = answer.as_ref().err().and_then(|failure| failure.pause(retries)) else { return answer };
            tokio::time::sleep(pause).await;
            retries += 1;
        }
    }

    async fn send_once(&self, call: &Call) -> Result<Vec<u8>, Failure> {
        let request = call.to_http().map_err(kube::Error::HttpError)?;
        let response: Response<Body> = self.inner.send(request.map(Body::from)).await?;
        let (head, body) = response.into_parts();
        let body = body.collect_bytes().await?;
        if head.status.is_success() {
            return Ok(body.into());
        }
        // A proxy in front of the server answers with a page, and not with a Status.
        let status: Value = serde_json::from_slice(&body).unwrap_or_default();
        let mut causes = status["details"]["causes"].as_array().into_iter().flatten();
        let budget = causes.find(|cause| cause["reason"] == "DisruptionBudget");
        let seconds = head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        Err(Failure::Refused(Refusal {
            code: head.status,
            message: status["message"].as_str().or(head.status.canonical_reason()).unwrap_or_default().to_owned(),
            budget: budget.map(|cause| cause["message"].as_str().unwrap_or_default().to_owned()),
            retry_after: seconds.map(Duration::from_secs),
        }))
    }
}

pub(super) fn parse<'a, T: serde::Deserialize<'a>>(json: &'a [u8]) -> Result<T, Failure> {
    serde_json::from_slice(json).map_err(|cause| Failure::Unreadable(plain_cause(&cause)))
}
