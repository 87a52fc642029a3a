//! Producers that add themselves to a pool's roster.

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderName, HeaderValue};
use axum::response::Response;
use percent_encoding::{CONTROLS, utf8_percent_encode};

use super::answer::Written;
use super::execute::BodilessWrite;
use crate::http::app::AppRef;
use crate::http::extract::path::InPool;
use crate::http::extract::query::Query;
use crate::http::extract::write_headers::WriteHeaders;
use crate::http::extract::write_query::{WriteQuery, write_query};
use crate::http::openapi::bodies;
use crate::http::respond::header_names::ALLOT_STALE;
use crate::http::respond::list::Format;
use crate::http::respond::plain::success;
use crate::http::respond::problem::Problem;
use crate::http::route_patterns::ENROLMENT_ROUTE;
use crate::plan::Plan;
use crate::pool::{Enrolment, Id};
use crate::service::{Applicant, Edit, Enrolled, Error};

write_query!(EnrolQuery {
    /// `json`, the default; `lines`, one address a line; `csv`, the addresses joined by commas; or `env`, with `ALLOT_CONSUMERS` and `ALLOT_PRIMARY`.
    #[param(inline)]
    format: Option<Format>,
});

/// Enrol a producer, and get its list
///
/// Enrolling again changes only the fields that the body has. Enrolments that arrive together share
/// a commit. The header `Allot-Warning` names a producer that may be the same host, or says that the
/// body was ignored because the document lists this producer.
#[utoipa::path(put, path = ENROLMENT_ROUTE, tag = "assignments", params(EnrolQuery),
    request_body = Option<bodies::Enrolment>, responses(
    (status = 200, description = "The producer's list.", content(
        (bodies::Assignment = "application/json"),
        (String = "text/plain"),
    )),
))]
pub async fn enroll(
    State(app): State<AppRef>,
    InPool(pool, producer): InPool<Id>,
    Query(query): Query<EnrolQuery>,
    headers: WriteHeaders,
    body: Body,
) -> Result<Response, Problem> {
    let format = query.format.unwrap_or_default();
    let enrolment = Enrolment::read(&app.limiter.read_small(body).await?)?;
    let mut request = headers.into_request(pool.clone(), Edit::Enroll(Vec::new()), query.into());
    let applicant = Applicant {
        producer: producer.clone(),
        enrolment: enrolment.clone(),
        origin: request.origin.clone(),
    };
    let Enrolled { version, plan, stale } = if request.is_unconditional() {
        app.writer.enrol(&pool, applicant).await?
    } else {
        request.edit = Edit::Enroll(vec![applicant]);
        let permit = app.limiter.permit()?;
        let outcome = match request.dry_run {
            true => app.writer.dry_run(request, |outcome, _| Ok::<_, Error>(outcome)).await?,
            false => app.writer.write(request, permit).await?.0,
        };
        outcome.enrolled(&producer)?
    };
    let assignment = plan.as_ref().and_then(|plan| plan.assignment(&producer));
    let assignment = assignment
        .ok_or_else(|| Error::Bug(format!("`{producer}` was enrolled without a list")))?;
    let mut response = success(format.render(&assignment), format.media(), version);
    response.headers_mut().extend(stale.then_some((ALLOT_STALE, HeaderValue::from_static("true"))));
    let warning = plan.as_ref().and_then(|plan| warning(plan, &producer, &enrolment));
    response.headers_mut().extend(warning);
    Ok(response)
}

/// The body is the list alone, so a warning goes in a header.
fn warning(plan: &Plan, producer: &Id, enrolment: &Enrolment) -> Option<(HeaderName, HeaderValue)> {
    let known = plan.description(producer);
    let warning = if plan.document().lists(producer)
        && enrolment.applied_to(producer, known) != *known
    {
        format!(
            "`{producer}` is listed, so its zone, weight and address are those of the document; \
             change them there (producer_listed)"
        )
    } else {
        format!(
            "`{producer}` is a producer beside `{}`, though they may be one host; \
             if so, end the enrolment and use that id (similar_ids)",
            plan.namesake(producer)?
        )
    };
    let ascii = utf8_percent_encode(&warning, CONTROLS).to_string();
    Some((HeaderName::from_static("allot-warning"), ascii.try_into().ok()?))
}

/// Undo an enrolment
///
/// A producer that the document lists gives 409. One that is not in the roster changes nothing.
#[utoipa::path(delete, path = ENROLMENT_ROUTE, tag = "assignments", params(WriteQuery),
    responses((status = 200, description = "What changed.", body = Written)),
)]
pub async fn unenroll(
    InPool(pool, producer): InPool<Id>,
    write: BodilessWrite,
) -> Result<Response, Problem> {
    write.carry_out(pool, Edit::Unenroll(producer)).await
}
