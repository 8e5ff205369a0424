//! Sends calls, and tries again while the server is busy.

use std::path::PathBuf;
use std::time::Duration;

use http::{Response, header};
use kube::client::Body;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::call::Call;
use super::error::LiveError;
use super::failure::{Failure, Refusal};
use crate::model::plain_cause;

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
