//! The OpenAPI document, gathered from the handlers, and the JSON Schema of the export.

use axum::Json;
use serde_json::Value;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{self, Content, HeaderBuilder, Ref, ResponseBuilder, Type};

use super::{accepted_api, access_review, diff};
use crate::report::schema;
use crate::web::error_body::ErrorBody;
use crate::web::{api, configuration, explore, fix, query, upload, usage};

#[derive(OpenApi)]
#[openapi(
    paths(upload::receive, diff::export, access_review::export, explore::api::reach, explore::api::sources, query::api::run,
        accepted_api::list, accepted_api::add, accepted_api::withdraw, document, scan_schema),
    components(schemas(ErrorBody)),
    // A server that was started with `--no-token` needs none.
    security((), ("token" = []))
)]
struct Api;

/// Gives this document.
#[utoipa::path(get, path = "/api/v1/openapi.json",
    responses((status = 200, description = "OpenAPI 3.1", body = Object)))]
pub async fn document() -> Json<openapi::OpenApi> {
    let others =
        [api::Api::openapi(), fix::Api::openapi(), configuration::api::Api::openapi(), usage::api::Api::openapi()];
    let mut document = others.into_iter().fold(Api::openapi(), openapi::OpenApi::merge_from);
    let token = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", token);
    let body = Content::new(Some(Ref::from_schema_name("ErrorBody")));
    let error = ResponseBuilder::new()
        .description("An error, with its cause")
        .content("application/json", body.clone())
        .build();
    let busy = ResponseBuilder::new()
        .description("The server cannot answer now, as when the queue for this kind of work is full")
        .header("Retry-After", HeaderBuilder::new().schema(Some(openapi::Object::with_type(Type::Integer))).build())
        .content("application/json", body)
        .build();
    for item in document.paths.paths.values_mut() {
        for operation in
            [&mut item.get, &mut item.post, &mut item.put, &mut item.patch, &mut item.delete].into_iter().flatten()
        {
            operation.responses.responses.insert("503".to_owned(), busy.clone().into());
            operation.responses.responses.insert("default".to_owned(), error.clone().into());
        }
    }
    Json(document)
}

/// Gives the JSON Schema of `scan --format json`.
#[utoipa::path(get, path = "/api/v1/scan.schema.json",
    responses((status = 200, description = "JSON Schema 2020-12", body = Object)))]
pub async fn scan_schema() -> Json<Value> {
    Json(schema::of_scan())
}
