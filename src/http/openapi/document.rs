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
use crate::http::route_patterns::CHECK_IN_ROUTE;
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
            operation.iter_mut().for_each(|operation| complete(operation, &method, route));
        }
    }
    add_components(&mut api);
    api.to_pretty_json().unwrap_or_default() + "\n"
}

fn complete(operation: &mut Operation, method: &Method, route: &str) {
    let mut parameters: Vec<_> =
        route.split('/').filter_map(|segment| path_parameter(segment, route)).collect();
    parameters.extend(operation.parameters.take().into_iter().flatten());
    let mut errors = vec![400, 403];
    if Requirement::of(method, route) != Requirement::Nothing {
        let schemes = ["bearer", "basic"].map(|scheme| SecurityRequirement::new(scheme, [""; 0]));
        operation.security =
            Some(schemes.into_iter().chain([SecurityRequirement::default()]).collect());
        errors.extend([401, 500, 503]);
    }
    let in_pool = route.contains("{pool}");
    errors.extend(if in_pool { &[404, 409, 422][..] } else { &[] });
    errors.extend(if method.is_safe() { &[][..] } else { &[408, 413, 422] });

    let responses = &mut operation.responses.responses;
    let mut headers = Vec::from_iter(
        in_pool.then_some(("Allot-Version", "The generation that the answer is from.")),
    );
    if in_pool && method.is_safe() {
        parameters.push(header_parameter(
            "If-None-Match",
            "An earlier `ETag`. If the answer is the same: 304.",
        ));
        responses.insert(
            "304".into(),
            ResponseBuilder::new().description("The answer has not changed.").into(),
        );
        headers.extend([
            ("ETag", "Made from the body alone."),
            ("X-Checksum-Sha256", "The SHA-256 of the uncompressed body, in hex."),
            (
                "Allot-Stale",
                "`true` if this replica cannot tell whether a newer generation exists.",
            ),
        ]);
    } else if in_pool && !route.ends_with("/lookup") && !route.ends_with("/status") {
        parameters
            .push(header_parameter("If-Match", "The document's `ETag`. If it has moved on: 412."));
        errors.push(412);
    }
    if let Some(RefOr::T(success)) = responses.get_mut("200") {
        let header =
            |about| HeaderBuilder::new().schema(Some(string())).description(Some(about)).build();
        success.headers.extend(
            headers.into_iter().map(|(name, about)| (name.to_owned(), header(about).into())),
        );
    }
    responses.extend(errors.into_iter().map(|status| {
        (status.to_string(), Ref::from_response_name(format!("Error{status}")).into())
    }));
    operation.parameters = Some(parameters).filter(|parameters| !parameters.is_empty());
}

fn path_parameter(segment: &str, route: &str) -> Option<RefOr<Parameter>> {
    let name = segment.strip_prefix('{')?.strip_suffix('}')?;
    let (about, example, schema) = match name {
        "pool" => (
            "The pool's name.",
            "tsdb",
            string().pattern(Some("^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$")),
        ),
        "version" => ("A version number, or `latest`.", "1", At::schema()),
        "zone" => ("The zone, percent-encoded.", "a", string().min_length(Some(1))),
        _ if route.contains("/consumers/") => (
            "The consumer's id, with `/` and `%` percent-encoded.",
            "tsdb-01",
            string().min_length(Some(1)),
        ),
        // A check-in has no dry run, so its example must name nobody.
        _ if route == CHECK_IN_ROUTE => (
            "The producer's id, with `/` and `%` percent-encoded.",
            "web.example",
            string().min_length(Some(1)),
        ),
        _ => (
            "The producer's id, with `/` and `%` percent-encoded.",
            "web-19",
            string().min_length(Some(1)),
        ),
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

fn add_components(api: &mut OpenApi) {
    let components = api.components.get_or_insert_default();
    for (name, scheme) in [("bearer", HttpAuthScheme::Bearer), ("basic", HttpAuthScheme::Basic)] {
        components.add_security_scheme(name, SecurityScheme::Http(Http::new(scheme)));
    }
    let codes: Vec<_> = Code::VARIANTS.iter().map(|code| code.describe()).collect();
    // No operation that is described can be answered 405.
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
