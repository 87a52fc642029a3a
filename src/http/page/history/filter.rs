//! The form that filters a pool's history. It takes what the command line takes, but in UTC.

use std::collections::BTreeMap;
use std::fmt::Display;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use maud::{Markup, html};
use strum::VariantArray;

use crate::http::extract::query_values::Actions;
use crate::http::extract::query_values::value::QueryValue;
use crate::http::extract::typed_time::TypedTime;
use crate::http::page::shared::request::PageRequest;
use crate::http::page::shared::widgets::sentence;
use crate::plan::Millis;
use crate::pool::Id;
use crate::service::Search;
use crate::store::{Action, Selection};

#[derive(Default)]
pub struct Filter {
    /// What is wrong with each field that could not be read.
    errors: BTreeMap<&'static str, String>,
}

impl Filter {
    /// Returns the form, and the search that it asks for unless a field has an error.
    pub fn read(request: &PageRequest, now: Millis) -> (Self, Option<Search>) {
        let now = Timestamp::from_millisecond(now).unwrap_or_default().to_zoned(TimeZone::UTC);
        let time = |text: &str| TypedTime::parse(&now, text).ok_or(TypedTime::EXPECTED);
        let actions = |text: &str| Actions::parse(text).ok_or("choose an action from the list");
        let mut filter = Self::default();
        let since = filter.field(request, "since", time).map(|time| time.start);
        let until = filter.field(request, "until", time).map(|time| time.end);
        if since.zip(until).is_some_and(|(since, until)| until < since) {
            filter.errors.insert("until", "this is earlier than the time in Since".into());
        }
        let selection = Selection {
            producer: filter.field(request, "producer", str::parse::<Id>),
            consumer: filter.field(request, "consumer", str::parse::<Id>),
            actions: filter
                .field(request, "action", actions)
                .map(|Actions(all)| all)
                .unwrap_or_default(),
            rollout_of: None,
        };
        let search = filter.errors.is_empty().then(|| Search {
            since,
            until,
            selection,
            ..Search::default()
        });
        (filter, search)
    }

    fn field<T, E: Display>(
        &mut self,
        request: &PageRequest,
        name: &'static str,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Option<T> {
        parse(request.parameter(name)?)
            .inspect_err(|error| drop(self.errors.insert(name, error.to_string())))
            .ok()
    }

    pub fn form(&self, request: &PageRequest) -> Markup {
        let fields = [
            ("producer", "Producer", ""),
            ("consumer", "Consumer", ""),
            ("since", "Since, in UTC", "2h ago"),
            ("until", "Until, in UTC", "2026-01-31 14:00"),
        ];
        let error = |name| html! { @if let Some(error) = self.errors.get(name) { span.bad role="alert" { (sentence(error)) } } };
        html! {
            form.filter {
                @for (name, label, example) in fields {
                    label {
                        (label)
                        input name=(name) value=[request.parameter(name)] placeholder=(example)
                            aria-invalid=[self.errors.contains_key(name).then_some("true")];
                        (error(name))
                    }
                }
                label {
                    "Action"
                    select name="action" {
                        option value="" { "any" }
                        @for action in Action::VARIANTS.iter().map(Action::to_string) {
                            option selected[request.parameter("action") == Some(&action)] { (action) }
                        }
                    }
                    (error("action"))
                }
                button { "Filter" }
            }
        }
    }
}
