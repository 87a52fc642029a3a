//! The page that lets a person change the token that the browser sends.

use axum::response::Redirect;

use super::shared::request::PageRequest;
use crate::http::auth::tokens::TokenLabel;
use crate::http::respond::problem::{Code, Problem};

/// Refuses the token whose fingerprint is `from`, and sends any other on to the page `to`. A browser
/// asks for a new password only once the one that it has is refused.
pub async fn change(request: PageRequest) -> Result<Redirect, Problem> {
    let is_old = |token: &&TokenLabel| request.parameter("from") == Some(&token.fingerprint);
    if let Some(TokenLabel { name, .. }) = request.token.as_ref().filter(is_old) {
        let detail = format!("token `{name}` is the one to be replaced; send another");
        return Err(Code::Unauthorized.because(detail));
    }
    // The target follows `./`, so it cannot name another site.
    let to = request.parameter("to").filter(|to| to.bytes().all(|byte| byte.is_ascii_graphic()));
    Ok(Redirect::to(&format!("{}{}", request.root, to.unwrap_or_default())))
}
