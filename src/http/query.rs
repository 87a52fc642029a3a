//! Query strings. One declaration gives a route its parser and its OpenAPI parameters.

use utoipa::openapi::path::{ParameterBuilder, ParameterIn};
use utoipa::openapi::{ObjectBuilder, Required};

use super::problem::{Code, Problem};
use crate::pool::quoted;

/// The value of a query parameter.
pub trait Parameter: Sized {
    /// Completes "must be".
    const EXPECTED: &str;

    fn parse(text: &str) -> Option<Self>;

    fn schema() -> ObjectBuilder;
}

/// Declares a struct of optional parameters, each with the description that the API's docs show.
/// Any other parameter is refused: a misspelt `dry_run` must not publish.
macro_rules! query {
    ($vis:vis struct $name:ident { $($field:ident: $type:ty = $about:expr),* $(,)? }) => {
        #[derive(Default)]
        $vis struct $name { $(pub $field: Option<$type>),* }

        impl<S: Sync> axum::extract::FromRequestParts<S> for $name {
            type Rejection = $crate::http::problem::Problem;

            async fn from_request_parts(parts: &mut axum::http::request::Parts, _: &S) -> Result<Self, Self::Rejection> {
                let mut pairs = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
                #[allow(unused_mut, unused_variables)]
                pairs.try_fold(Self::default(), |mut query, (name, text)| match &*name {
                    $(stringify!($field) => $crate::http::query::set(&mut query.$field, &name, &text).map(|()| query),)*
                    _ => Err($crate::http::query::unknown(&name, &[$(stringify!($field)),*])),
                })
            }
        }

        impl utoipa::IntoParams for $name {
            fn into_params(
                _: impl Fn() -> Option<utoipa::openapi::path::ParameterIn>,
            ) -> Vec<utoipa::openapi::path::Parameter> {
                vec![$($crate::http::query::describe::<$type>(stringify!($field), $about)),*]
            }
        }
    };
}

pub(super) use query;

query! {
    pub struct NoQuery {}
}

pub fn set<P: Parameter>(slot: &mut Option<P>, name: &str, text: &str) -> Result<(), Problem> {
    let fault = match P::parse(text.trim()) {
        Some(_) if slot.is_some() => "is given twice; keep one".to_owned(),
        Some(value) => {
            *slot = Some(value);
            return Ok(());
        }
        None => format!("must be {}, not {}", P::EXPECTED, quoted(text)),
    };
    Err(Code::InvalidParameter.because(format_args!("`{name}` {fault}")).at(name))
}

pub fn unknown(name: &str, known: &[&str]) -> Problem {
    let cure = match crate::pool::nearest(name, known) {
        Some(near) => format!("did you mean `{near}`?"),
        None if known.is_empty() => "this route takes none".to_owned(),
        None => format!("this route takes: {}", known.join(", ")),
    };
    Code::UnknownParameter
        .because(format_args!("unknown parameter {}; {cure}", quoted(name)))
        .at(name)
}

pub fn describe<P: Parameter>(name: &str, about: &str) -> utoipa::openapi::path::Parameter {
    let parameter = ParameterBuilder::new()
        .name(name)
        .parameter_in(ParameterIn::Query)
        .required(Required::False);
    parameter.description(Some(about)).schema(Some(P::schema())).build()
}
