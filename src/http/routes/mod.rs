//! The API's routes. One registration gives both the route and its description.

mod assignments;
mod consumers;
mod diff;
mod enrolment;
mod history;
mod index;
mod maintenance;
mod pool_reads;
mod pool_writes;
mod probes;
mod status;
mod writing;

pub use assignments::get_assignment;
pub use consumers::ConsumerFormat;
pub use enrolment::ENROLMENT_ROUTE;
pub use history::SearchQuery;
pub use index::Index;
pub use pool_writes::PLAN_ROUTE;
pub use status::{CHECK_IN_ROUTE, rfc_3339};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::AppRef;

pub fn all() -> OpenApiRouter<AppRef> {
    OpenApiRouter::new()
        .routes(routes!(assignments::get_assignment))
        .routes(routes!(assignments::get_assignments))
        .routes(routes!(assignments::lookup))
        .routes(routes!(enrolment::enroll, enrolment::unenroll))
        .routes(routes!(index::list_pools))
        .routes(routes!(
            pool_reads::get_pool,
            pool_writes::put_pool,
            pool_writes::patch_pool,
            pool_writes::retire_pool
        ))
        .routes(routes!(pool_reads::get_producers))
        .routes(routes!(consumers::get_consumer))
        .routes(routes!(consumers::get_failover))
        .routes(routes!(pool_reads::get_report))
        .routes(routes!(pool_writes::plan_pool))
        .routes(routes!(pool_writes::plan))
        .routes(routes!(pool_writes::rollback))
        .routes(routes!(maintenance::drain, maintenance::undrain))
        .routes(routes!(maintenance::drain_several, maintenance::undrain_several))
        .routes(routes!(maintenance::drain_zone, maintenance::undrain_zone))
        .routes(routes!(maintenance::rebalance))
        .routes(routes!(maintenance::pause_rollout))
        .routes(routes!(maintenance::resume_rollout))
        .routes(routes!(maintenance::finish_rollout))
        .routes(routes!(maintenance::expire))
        .routes(routes!(status::get_status))
        .routes(routes!(status::check_in, status::get_producer_status))
        .routes(routes!(status::get_holders))
        .routes(routes!(history::list_generations))
        .routes(routes!(history::get_generation))
        .routes(routes!(diff::get_diff))
        .routes(routes!(probes::healthz))
        .routes(routes!(probes::readyz))
        .routes(routes!(probes::metrics))
}
