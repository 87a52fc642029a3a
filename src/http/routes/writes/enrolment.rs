//! The routes by which producers add themselves to a pool's roster, and leave it.

use axum::body::Body;
use axum::extract::State;
use axum::http::HeaderValue;
use axum::response::Response;
use percent_encoding::{CONTROLS, utf8_percent_encode};

use super::answer::Written;
use super::execute::BodilessWrite;
use crate::http::app::AppRef;
use crate::http::extract::path::InPool;
use crate::http::extract::query::Query;
use crate::http::extract::query_values::Flag;
use crate::http::extract::write_headers::WriteHeaders;
use crate::http::extract::write_query::{WriteQuery, write_query};
use crate::http::openapi::bodies;
use crate::http::respond::header_names::{ALLOT_STALE, ALLOT_WARNING};
use crate::http::respond::list::Format;
use crate::http::respond::plain::success;
use crate::http::respond::problem::Problem;
use crate::http::route_patterns::ENROLMENT_ROUTE;
use crate::plan::{Assignment, Plan};
use crate::pool::{Enrolment, Id};
use crate::service::{Applicant, Edit, Enrolled, Error};

write_query!(EnrolQuery {
    /// The format of the list. `json` is the default. `lines` has one address a line, `csv` joins
    /// the addresses with commas, and `env` sets `ALLOT_CONSUMERS` and `ALLOT_PRIMARY`.
    #[param(inline)]
    format: Option<Format>,
    /// If true, the body applies only if the producer is not in the roster yet.
    #[param(inline)]
    if_absent: Option<Flag>,
});

/// Enrol a producer, and get its list
///
/// Enrolling again changes only the fields that the body has. Enrolments that arrive together share
/// a commit. The header `Allot-Warning` names a producer that may be the same host, or says that
/// the body was ignored because the document lists this producer.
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
    let if_absent = query.if_absent.is_some_and(|Flag(if_absent)| if_absent);
    let enrolment = Enrolment::read(&app.limiter.read_small(body).await?)?;
    let mut request = headers.into_request(pool.clone(), Edit::Enroll(Vec::new()), query.into());
    let applicant = Applicant {
        producer: producer.clone(),
        enrolment: enrolment.clone(),
        if_absent,
        origin: request.origin.clone(),
    };
    // An enrolment without conditions can share a commit with others. Any other is a write of its
    // own.
    let Enrolled { version, plan, stale } = if request.is_unconditional() {
        app.writer.enrol(&pool, applicant).await.map_err(Problem::of_write)?
    } else {
        request.edit = Edit::Enroll(vec![applicant]);
        let permit = app.limiter.permit()?;
        let outcome = match request.dry_run {
            true => app.writer.dry_run(request, |outcome, _| Ok::<_, Error>(outcome)).await?,
            false => app.writer.write(request, permit).await.map_err(Problem::of_write)?.0,
        };
        outcome.enrolled(&producer)?
    };
    let assignment = plan.as_ref().and_then(|plan| Assignment::of(plan, &producer));
    let assignment = assignment
        .ok_or_else(|| Error::Bug(format!("`{producer}` was enrolled without a list")))?;
    let mut response = success(format.render(&assignment), format.media(), version);
    if stale {
        response.headers_mut().insert(ALLOT_STALE, HeaderValue::from_static("true"));
    }
    if let Some(warning) = plan.as_ref().and_then(|plan| warning(plan, &producer, &enrolment)) {
        response.headers_mut().insert(ALLOT_WARNING, warning);
    }
    Ok(response)
}

/// Returns the warning about an enrolment, if there is one. It goes in a header, because the body
/// is the list alone.
fn warning(plan: &Plan, producer: &Id, enrolment: &Enrolment) -> Option<HeaderValue> {
    let known = plan.description(producer);
    let body_was_ignored =
        plan.document().lists(producer) && enrolment.applied_to(producer, known) != *known;
    let warning = if body_was_ignored {
        format!(
            "`{producer}` is listed, so its zone, weight, address and labels are those of the document; \
             change them there (producer_listed)"
        )
    } else {
        let namesake = plan.namesake(producer)?;
        format!(
            "`{producer}` is a producer beside `{namesake}`, though they may be one host; \
             if so, end the enrolment and use that id (similar_ids)"
        )
    };
    utf8_percent_encode(&warning, CONTROLS).to_string().try_into().ok()
}

/// Undo an enrolment
///
/// If the document lists the producer, the answer is a 409. If the producer is not in the roster,
/// nothing changes.
#[utoipa::path(delete, path = ENROLMENT_ROUTE, tag = "assignments", params(WriteQuery),
    responses((status = 200, description = "What changed.", body = Written)),
)]
pub async fn unenroll(
    InPool(pool, producer): InPool<Id>,
    write: BodilessWrite,
) -> Result<Response, Problem> {
    write.carry_out(pool, Edit::Unenroll(producer)).await
}
