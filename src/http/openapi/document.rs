//! The OpenAPI document. Each handler describes its own route, and what all routes share is added
//! here: path parameters, headers, security and errors.

use axum::http::{Method, StatusCode};
use strum::VariantArray;
use utoipa::openapi::header::HeaderBuilder;
use utoipa::openapi::path::{Operation, Parameter, ParameterBuilder, ParameterIn};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{ContentBuilder, OpenApi, Ref, RefOr, Required, ResponseBuilder};

use crate::http::auth::policy::Requirement;
use crate::http::extract::query_values::value::{QueryValue, string};
use crate::http::respond::problem::{CONTENT_TYPE_PROBLEM, Code, ProblemDocument};
use crate::http::route_patterns::{CHECK_IN_ROUTE, PROBE_ROUTE};
use crate::http::routes;
use crate::service::At;

#[derive(utoipa::OpenApi)]
#[openapi(
    info(
        title = "allot",
        description = "Gives each producer in a fleet a short, ordered list of consumers: evenly loaded, \
            with the fewest moves on every change, and the same bytes for the same version for ever.\n\n\
            Every GET also answers HEAD. Unknown query parameters are refused. \
            The examples are dry runs: set `dry_run` to false to make a real change. \
            Tokens are needed only when the server runs with `--tokens`."
    ),
    components(schemas(ProblemDocument)),
    tags(
        (name = "assignments", description = "Producers' lists"),
        (name = "pools", description = "Publishing and inspecting pools"),
        (name = "fleet", description = "What producers run, rollouts and leases"),
        (name = "history", description = "The audit trail"),
        (name = "operations", description = "Probes and metrics"),
    )
)]
struct Overview;

pub fn to_json() -> String {
    let mut api = <Overview as utoipa::OpenApi>::openapi();
    api.info.license = None;
    api.merge(routes::all().into_openapi());
    for (route, item) in &mut api.paths.paths {
        let operations = [
            (Method::GET, &mut item.get),
            (Method::PUT, &mut item.put),
            (Method::POST, &mut item.post),
            (Method::PATCH, &mut item.patch),
            (Method::DELETE, &mut item.delete),
        ];
        for (method, operation) in operations {
            if let Some(operation) = operation {
                complete(operation, &method, route);
            }
        }
    }
    add_components(&mut api);
    api.to_pretty_json().unwrap_or_default() + "\n"
}

/// Adds to an operation all that follows from its method and its route.
fn complete(operation: &mut Operation, method: &Method, route: &str) {
    let needs_token = Requirement::of(method, route) != Requirement::Nothing;
    let in_pool = route.contains("{pool}");
    let reads_pool = in_pool && method.is_safe();
    // A bulk look-up, a check-in and a report have a body, but they make no generation.
    let only_has_body = route.ends_with("/lookup") || matches!(route, CHECK_IN_ROUTE | PROBE_ROUTE);
    let writes_pool = in_pool && !method.is_safe() && !only_has_body;

    if needs_token {
        // The empty requirement stands for a server that runs without tokens.
        let schemes = ["bearer", "basic"].map(|scheme| SecurityRequirement::new(scheme, [""; 0]));
        operation.security =
            Some(schemes.into_iter().chain([SecurityRequirement::default()]).collect());
    }

    let mut parameters: Vec<_> =
        route.split('/').filter_map(|segment| path_parameter(segment, route)).collect();
    parameters.extend(operation.parameters.take().into_iter().flatten());
    if reads_pool {
        let about =
            "The `ETag` of an earlier answer. If the answer is still the same, it is a 304.";
        parameters.push(header_parameter("If-None-Match", about));
    }
    if writes_pool {
        let about = "The `ETag` of the pool's document. If that has changed, the answer is a 412.";
        parameters.push(header_parameter("If-Match", about));
    }
    operation.parameters = Some(parameters).filter(|parameters| !parameters.is_empty());

    if in_pool {
        add_header(operation, "Allot-Version", "The version that the answer is from.");
    }
    if reads_pool {
        add_validators(operation);
    }

    add_errors(operation, &[400, 403]);
    if needs_token {
        add_errors(operation, &[401, 500, 503]);
    }
    if in_pool {
        add_errors(operation, &[404, 409, 410, 422]);
    }
    if !method.is_safe() {
        add_errors(operation, &[408, 413, 422]);
    }
    if writes_pool {
        add_errors(operation, &[412]);
    }
}

/// Describes the headers that every read of a pool is answered with, and its 304.
fn add_validators(operation: &mut Operation) {
    add_header(operation, "ETag", "The tag of this answer, which depends on the body alone.");
    add_header(operation, "X-Checksum-Sha256", "The SHA-256 of the uncompressed body, in hex.");
    add_header(
        operation,
        "Allot-Stale",
        "It is `true` if this replica cannot tell whether a newer version exists.",
    );
    let not_modified = ResponseBuilder::new().description("The answer has not changed.");
    operation.responses.responses.insert("304".into(), not_modified.into());
}

/// Describes a header of the operation's successful answer.
fn add_header(operation: &mut Operation, name: &str, about: &str) {
    if let Some(RefOr::T(success)) = operation.responses.responses.get_mut("200") {
        let header = HeaderBuilder::new().schema(Some(string())).description(Some(about)).build();
        success.headers.insert(name.to_owned(), header.into());
    }
}

fn add_errors(operation: &mut Operation, statuses: &[u16]) {
    for status in statuses {
        let shared = Ref::from_response_name(format!("Error{status}"));
        operation.responses.responses.insert(status.to_string(), shared.into());
    }
}

/// Describes a segment of `route`, if it is a placeholder such as `{pool}`.
fn path_parameter(segment: &str, route: &str) -> Option<RefOr<Parameter>> {
    const PRODUCER: &str = "The producer's id, with `/` and `%` percent-encoded.";
    const CONSUMER: &str = "The consumer's id, with `/` and `%` percent-encoded.";
    const POOL_PATTERN: &str = "^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$";

    let name = segment.strip_prefix('{')?.strip_suffix('}')?;
    let not_empty = string().min_length(Some(1));
    let (about, example, schema) = match name {
        "pool" => ("The pool's name.", "tsdb", string().pattern(Some(POOL_PATTERN))),
        "version" => ("A version number, or `latest`.", "1", At::schema()),
        "zone" => ("The zone, percent-encoded.", "a", not_empty),
        "name" => ("The reporter's name, which is like an id.", "monitor-1", not_empty),
        _ if route.contains("/consumers/") => (CONSUMER, "tsdb-01", not_empty),
        // A check-in has no dry run, so its example must not name a producer that exists.
        _ if route == CHECK_IN_ROUTE => (PRODUCER, "web.example", not_empty),
        _ => (PRODUCER, "web-19", not_empty),
    };
    let parameter =
        ParameterBuilder::new().name(name).parameter_in(ParameterIn::Path).required(Required::True);
    Some(
        parameter
            .description(Some(about))
            .example(Some(example.into()))
            .schema(Some(schema))
            .build()
            .into(),
    )
}

fn header_parameter(name: &str, about: &str) -> RefOr<Parameter> {
    let parameter = ParameterBuilder::new()
        .name(name)
        .parameter_in(ParameterIn::Header)
        .required(Required::False);
    parameter.description(Some(about)).schema(Some(string())).build().into()
}

/// Adds the security schemes, and one shared response for each status of error, which lists its
/// codes.
fn add_components(api: &mut OpenApi) {
    let components = api.components.get_or_insert_default();
    for (name, scheme) in [("bearer", HttpAuthScheme::Bearer), ("basic", HttpAuthScheme::Basic)] {
        components.add_security_scheme(name, SecurityScheme::Http(Http::new(scheme)));
    }
    let codes: Vec<_> = Code::VARIANTS.iter().map(|code| code.describe()).collect();
    // A 405 answers only methods that are not described, so no operation refers to it.
    for codes in codes
        .chunk_by(|a, b| a.1 == b.1)
        .filter(|codes| codes[0].1 != StatusCode::METHOD_NOT_ALLOWED)
    {
        let lines: Vec<_> =
            codes.iter().map(|(code, _, title)| format!("- `{code}`: {title}")).collect();
        let content = ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem"))).build();
        let response = ResponseBuilder::new()
            .description(lines.join("\n"))
            .content(CONTENT_TYPE_PROBLEM, content);
        components.responses.insert(format!("Error{}", codes[0].1.as_u16()), response.into());
    }
}
