//! The page that lets a person change the token that the browser sends.

use axum::response::Redirect;

use super::shared::request::PageRequest;
use crate::http::respond::problem::{Code, Problem};

/// Refuses the token named by `from`, and sends any other on to the front page. A browser asks for
/// a new password only once the one that it has is refused.
pub async fn change(request: PageRequest) -> Result<Redirect, Problem> {
    match request.token.as_deref() {
        Some(name) if Some(name) == request.parameter("from") => Err(Code::Unauthorized
            .because(format_args!("token `{name}` is the one to be replaced; send another"))),
        _ => Ok(Redirect::to(&request.root)),
    }
}
