//! One error type, and the status that each failure has.

use askama::Template;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};

use crate::analysis::UnknownName;
use crate::app::AppError;
use crate::app::work::WorkError;
use crate::interrupt::Interrupt;
use crate::store::StoreError;

/// In seconds.
const RETRY_AFTER: HeaderValue = HeaderValue::from_static("10");

#[derive(Clone, Debug, Template)]
#[template(path = "error.html")]
pub struct WebError {
    pub status: StatusCode,
    pub message: String,
}

impl WebError {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string() }
    }

    pub fn bad_request(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn fault(message: impl ToString) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    }

    pub fn is_temporary(&self) -> bool {
        self.status == StatusCode::SERVICE_UNAVAILABLE
    }
}

impl From<StoreError> for WebError {
    fn from(error: StoreError) -> Self {
        AppError::from(error).into()
    }
}

impl From<WorkError> for WebError {
    fn from(error: WorkError) -> Self {
        AppError::from(error).into()
    }
}

impl From<AppError> for WebError {
    fn from(error: AppError) -> Self {
        Self::new(status_of(&error), error)
    }
}

fn status_of(error: &AppError) -> StatusCode {
    match error {
        AppError::Shared(error) => status_of(error),
        AppError::Import(_) | AppError::BadName(_) | AppError::LogWithoutCluster | AppError::NotALog => {
            StatusCode::BAD_REQUEST
        }
        AppError::UnknownCluster(_) | AppError::Store(StoreError::NoSnapshot(_)) => StatusCode::NOT_FOUND,
        AppError::LogFromCollector
        | AppError::Store(StoreError::NameOfAnotherCluster(_) | StoreError::CannotRename(_)) => StatusCode::FORBIDDEN,
        AppError::Store(StoreError::NameTaken(_)) => StatusCode::CONFLICT,
        AppError::Store(StoreError::Unwritable(_)) => StatusCode::INSUFFICIENT_STORAGE,
        AppError::Work(WorkError::QueueFull(_)) => StatusCode::SERVICE_UNAVAILABLE,
        AppError::Work(WorkError::Interrupted(Interrupt::GraphTooLarge { .. })) => StatusCode::UNPROCESSABLE_ENTITY,
        AppError::Store(_) | AppError::Work(_) => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

impl From<UnknownName> for WebError {
    fn from(error: UnknownName) -> Self {
        Self::new(StatusCode::NOT_FOUND, error)
    }
}

impl IntoResponse for WebError {
    fn into_response(self) -> Response {
        let retry = self.is_temporary().then_some([(header::RETRY_AFTER, RETRY_AFTER)]);
        (self.status, retry, axum::Extension(self), ()).into_response()
    }
}

pub async fn not_found() -> WebError {
    WebError::new(StatusCode::NOT_FOUND, "there is nothing at this address")
}
