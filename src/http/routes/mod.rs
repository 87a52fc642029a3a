//! The API's routes. One registration gives both the route and its description.

mod assignments;
mod enrolment;
mod history;
mod operations;
mod pools;
mod schemas;
mod writes;

pub use assignments::get_assignment;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::AppRef;

pub fn all() -> OpenApiRouter<AppRef> {
    OpenApiRouter::new()
        .routes(routes!(assignments::get_assignment))
        .routes(routes!(assignments::get_assignments))
        .routes(routes!(assignments::lookup))
        .routes(routes!(enrolment::enroll, enrolment::unenroll))
        .routes(routes!(pools::list_pools))
        .routes(routes!(pools::get_pool, writes::put_pool, writes::patch_pool, writes::retire_pool))
        .routes(routes!(pools::get_producers))
        .routes(routes!(pools::get_consumer))
        .routes(routes!(pools::get_report))
        .routes(routes!(writes::plan))
        .routes(routes!(writes::rollback))
        .routes(routes!(history::list_generations))
        .routes(routes!(history::get_generation))
        .routes(routes!(history::get_diff))
        .routes(routes!(operations::healthz))
        .routes(routes!(operations::readyz))
        .routes(routes!(operations::metrics))
}
