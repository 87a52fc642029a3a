//! The routes that serve the OpenAPI document, and Swagger UI to browse it.

use axum::Router;
use axum::extract::Path;
use axum::http::Uri;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use maud::{DOCTYPE, PreEscaped, html};

use super::document;
use crate::http::app::AppRef;
use crate::http::extract::query::NoQuery;
use crate::http::respond::problem;

/// This script starts Swagger UI. It sends requests to where the page came from, which may be under
/// a path prefix.
const START_BROWSER: &str = "fetch('openapi.json').then(answer => answer.json()).then(spec => {
    spec.servers = [{url: new URL('.', location).href.slice(0, -1)}];
    SwaggerUIBundle({spec, dom_id: '#api', validatorUrl: null});
})";

/// Swagger UI is served from the binary's own copy. Its stock page needs a redirect, so a page of
/// allot's own stands in for it.
pub fn routes() -> Router<AppRef> {
    let spec = bytes::Bytes::from(document::to_json());
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            title { "allot API" }
            link rel="icon" href="data:,";
            link rel="stylesheet" href="docs/swagger-ui.css";
            nav style="padding: 1rem 20px; font-family: sans-serif" { a href="./" { "Back to the pools" } }
            div #api {}
            script src="docs/swagger-ui-bundle.js" {}
            script { (PreEscaped(START_BROWSER)) }
        }
    };
    Router::new()
        .route(
            "/openapi.json",
            get(async |_: NoQuery| ([(CONTENT_TYPE, "application/json")], spec)),
        )
        .route("/docs", get(async || axum::response::Html(page.into_string())))
        .route("/docs/", get(async || Redirect::to("../docs")))
        .route("/docs/{file}", get(asset))
}

async fn asset(
    uri: Uri,
    file: Result<Path<String>, axum::extract::rejection::PathRejection>,
) -> Response {
    let file = file
        .ok()
        .filter(|Path(file)| matches!(file.as_str(), "swagger-ui.css" | "swagger-ui-bundle.js"));
    match file.and_then(|Path(file)| utoipa_swagger_ui::serve(&file, Default::default()).ok()?) {
        Some(file) => {
            ([(CONTENT_TYPE, file.content_type)], file.bytes.into_owned()).into_response()
        }
        None => problem::route_not_found(uri).await.into_response(),
    }
}
