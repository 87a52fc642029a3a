//! The query parameters that name the generation to read.

use super::query_values::{Time, Wait};
use crate::http::respond::problem::{Code, Problem};
use crate::service::{At, When};

/// Declares a query that has `version` and `at` before its own parameters. This takes a macro,
/// because serde cannot both flatten one struct into another and refuse unknown fields.
macro_rules! read_query {
    ($name:ident { $($own:tt)* }) => {
        #[derive(serde::Deserialize, utoipa::IntoParams)]
        #[serde(deny_unknown_fields)]
        #[into_params(parameter_in = Query)]
        pub struct $name {
            /// The version to read. It is a number, or `latest`, which is the default.
            #[param(inline)]
            version: Option<$crate::service::At>,
            /// Read the version that was the newest at this time. It cannot be combined with a
            /// number in `version`.
            #[param(inline)]
            at: Option<$crate::http::extract::query_values::Time>,
            $($own)*
        }

        impl $name {
            pub fn when(&self) -> Result<$crate::service::When, $crate::http::respond::problem::Problem> {
                $crate::http::extract::read_query::when(self.version, self.at)
            }
        }
    };
}

pub(in crate::http) use read_query;

read_query!(VersionQuery {});

read_query!(ReadQuery {
    /// With `If-None-Match`, the request is held for up to this many seconds, until its answer
    /// changes.
    #[param(inline)]
    pub wait: Option<Wait>,
});

/// Combines the parameters `version` and `at`, of which only one may name a generation.
pub fn when(version: Option<At>, at: Option<Time>) -> Result<When, Problem> {
    match (version.unwrap_or_default(), at) {
        (version, None) => Ok(When::Version(version)),
        (At::Latest, Some(Time(time))) => Ok(When::Time(time)),
        (At::Pinned(_), Some(_)) => {
            let cure = "`version` and `at` both name a generation; keep one";
            Err(Code::InvalidParameter.because(cure).at("at"))
        }
    }
}

/// Every read takes `version` and `at`, even one that has its `own` way to name a version. This
/// returns whichever of the two names one, and fails if they disagree.
pub fn reconcile_versions(own: At, named: When) -> Result<When, Problem> {
    match When::Version(own) {
        When::NOW => Ok(named),
        own if named == When::NOW || named == own => Ok(own),
        _ => Err(Code::InvalidParameter
            .because("two different versions are named; leave `version` and `at` out")
            .at("version")),
    }
}
