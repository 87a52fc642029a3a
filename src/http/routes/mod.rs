//! The API's routes. One registration gives both the route and its description.

mod probes;
pub mod reads;
pub mod server;
pub mod status;
mod writes;

use reads::{assignments, consumers, diff, history, index, out};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use writes::{drains, enrolment, maintenance, traffic};

use super::app::AppRef;

pub fn all() -> OpenApiRouter<AppRef> {
    OpenApiRouter::new()
        .routes(routes!(assignments::get_assignment))
        .routes(routes!(assignments::get_assignments))
        .routes(routes!(assignments::lookup))
        .routes(routes!(reads::pool::get_producer, enrolment::enroll, enrolment::unenroll))
        .routes(routes!(index::list_pools))
        .routes(routes!(
            reads::pool::get_pool,
            writes::pool::put_pool,
            writes::pool::patch_pool,
            writes::pool::retire_pool
        ))
        .routes(routes!(reads::pool::get_producers))
        .routes(routes!(consumers::get_consumer))
        .routes(routes!(consumers::get_failover))
        .routes(routes!(out::get_out))
        .routes(routes!(reads::pool::get_report))
        .routes(routes!(writes::pool::plan_pool))
        .routes(routes!(writes::pool::plan))
        .routes(routes!(writes::pool::rollback))
        .routes(routes!(drains::drain, drains::undrain))
        .routes(routes!(drains::drain_several, drains::undrain_several))
        .routes(routes!(drains::drain_zone, drains::undrain_zone))
        .routes(routes!(reads::pool::get_traffic, traffic::put_traffic, traffic::delete_traffic))
        .routes(routes!(maintenance::rebalance))
        .routes(routes!(maintenance::pause_rollout))
        .routes(routes!(maintenance::resume_rollout))
        .routes(routes!(maintenance::finish_rollout))
        .routes(routes!(maintenance::expire))
        .routes(routes!(status::get_status))
        .routes(routes!(status::check_in, status::get_producer_status))
        .routes(routes!(status::get_holders))
        .routes(routes!(probes::report))
        .routes(routes!(history::list_generations))
        .routes(routes!(history::get_generation))
        .routes(routes!(diff::get_diff))
        .routes(routes!(server::healthz))
        .routes(routes!(server::readyz))
        .routes(routes!(server::metrics))
}
