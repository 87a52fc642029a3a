//! The query parameters that every write takes.

/// Declares a query that has these parameters after its own, and converts into a [`WriteQuery`].
/// Serde cannot both flatten a struct into another and refuse unknown fields.
macro_rules! write_query {
    ($name:ident { $($own:tt)* }) => {
        $crate::http::extract::write_query::write_query!(@declare $name { $($own)* });

        impl From<$name> for $crate::http::extract::write_query::WriteQuery {
            fn from($name { dry_run, lists, reason, allow, if_version, max_changed, rollout, .. }: $name) -> Self {
                Self { dry_run, lists, reason, allow, if_version, max_changed, rollout }
            }
        }
    };
    (@declare $name:ident { $($own:tt)* }) => {
        #[derive(serde::Deserialize, utoipa::IntoParams)]
        #[serde(deny_unknown_fields)]
        #[into_params(parameter_in = Query)]
        pub struct $name {
            $($own)*
            /// Store nothing, and show what the write would give. It needs only the role `read`.
            #[param(inline, example = true)]
            pub dry_run: Option<$crate::http::extract::query_values::Flag>,
            /// The lists that a dry run shows: `all`, the default; `changed`, for the new and the changed ones; or a number, for at most so many of each of those.
            #[param(inline)]
            pub lists: Option<$crate::http::extract::query_values::ListsShown>,
            /// Why; kept in the generation.
            #[param(inline)]
            pub reason: Option<$crate::http::extract::query_values::Reason>,
            /// `mass_removal` permits removing or draining more than half of the active consumers, removing more than half of the listed producers, ending all overdue enrolments, and retiring a pool.
            #[param(inline)]
            pub allow: Option<$crate::http::extract::query_values::Allow>,
            /// Refuse unless the pool is at this version; 0 means never created.
            #[param(inline)]
            pub if_version: Option<$crate::http::extract::query_values::Number>,
            /// Refuse if more lists than this would change, at once or in later steps.
            #[param(inline)]
            pub max_changed: Option<$crate::http::extract::query_values::Number>,
            /// `now` skips the pacing of the setting `rollout`.
            #[param(inline)]
            pub rollout: Option<$crate::http::extract::query_values::RolloutOverride>,
        }
    };
}

pub(in crate::http) use write_query;

write_query!(@declare WriteQuery {});
