//! Why one request failed, and whether to retry it.

use std::error::Error;
use std::time::Duration;

use http::StatusCode;
use kube::client::AuthError;

/// A server that sheds load will answer in the end, but one that fails is seldom mended in seconds.
const RETRIES_WHEN_THROTTLED: u32 = 10;
const RETRIES_WHEN_FAILING: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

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
    pub retry_after: Option<Duration>,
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
    pub fn pause(&self, retries: u32) -> Option<Duration> {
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
                let stderr = String::from_utf8_lossy(&out.stderr);
                let text = format!("the exec plugin `{cmd}` failed ({}) {stderr}", out.status);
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
