//! The query parameters that every write takes.

/// Declares a query that has these parameters after its own, and that converts into a
/// [`WriteQuery`]. This takes a macro, because serde cannot both flatten one struct into another
/// and refuse unknown fields.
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
            /// If true, nothing is stored, and the answer shows what the write would do. A dry run
            /// needs only the role `read`.
            #[param(inline, example = true)]
            pub dry_run: Option<$crate::http::extract::query_values::Flag>,
            /// This chooses the lists that a dry run shows. `all`, the default, shows every list.
            /// `changed` shows the new and the changed ones, and a number shows at most that many
            /// of each.
            #[param(inline)]
            pub lists: Option<$crate::http::extract::query_values::ListsShown>,
            /// The reason for the write, which is kept in the audit trail.
            #[param(inline)]
            pub reason: Option<$crate::http::extract::query_values::Reason>,
            /// `mass_removal` permits a write that removes or drains more than half of the active
            /// consumers, removes more than half of the listed producers, ends all overdue
            /// enrolments, or retires a pool.
            #[param(inline)]
            pub allow: Option<$crate::http::extract::query_values::Allow>,
            /// The write is refused unless the pool is at this version. 0 means that the pool must
            /// never have existed.
            #[param(inline)]
            pub if_version: Option<$crate::http::extract::query_values::Number>,
            /// The write is refused if more lists than this would change, at once or in the later
            /// steps of a rollout.
            #[param(inline)]
            pub max_changed: Option<$crate::http::extract::query_values::Number>,
            /// `now` changes all lists at once, even if the pool has the setting `rollout`.
            #[param(inline)]
            pub rollout: Option<$crate::http::extract::query_values::RolloutOverride>,
        }
    };
}

pub(in crate::http) use write_query;

write_query!(@declare WriteQuery {});
