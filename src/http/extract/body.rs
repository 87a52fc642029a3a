//! Request bodies that may be large, and so are parsed off the async runtime.

use axum::extract::{FromRequest, Request};

use super::limiter::WorkPermit;
use crate::http::app::AppRef;
use crate::http::respond::problem::Problem;
use crate::pool::{Invalid, Kept, Outline, Submission};
use crate::service::{self, Cost, Edit};

/// A whole request body. Its `Content-Type` is ignored.
pub struct Payload {
    bytes: Vec<u8>,
    permit: WorkPermit,
}

impl FromRequest<AppRef> for Payload {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &AppRef) -> Result<Self, Problem> {
        let (bytes, permit) = app.limiter.read_large(request.into_body()).await?;
        Ok(Self { bytes, permit })
    }
}

impl Payload {
    pub async fn submission(self, app: AppRef) -> Result<(Submission, WorkPermit), Problem> {
        self.document(app, Outline::expand).await
    }

    /// Parses the body as the document of a `PUT` that leaves the `kept` parts as they are.
    pub async fn put(self, app: AppRef, kept: Kept) -> Result<(Edit, WorkPermit), Problem> {
        self.document(app, move |outline| match kept == Kept::default() {
            true => outline.expand().map(Edit::Put),
            false => outline.keeping(kept).map(Edit::PutKeeping),
        })
        .await
    }

    /// Parses the body as a pool's document. Its ranges count against the limit on bytes in flight
    /// as if they had been written out.
    async fn document<T: Send + 'static>(
        self,
        app: AppRef,
        expand: impl FnOnce(Outline) -> Result<T, Invalid> + Send + 'static,
    ) -> Result<(T, WorkPermit), Problem> {
        let written = self.bytes.len();
        let (outline, mut permit) = self.parse(app, Outline::read).await?;
        let size = written + outline.range_bytes();
        app.limiter.enlarge(&mut permit, size)?;
        app.pools.workers.run(Cost::of_bytes(size), move |_| Ok((expand(outline)?, permit))).await
    }

    /// Parses the body with `read`. The caller must keep the permit while it works on the result.
    pub async fn parse<T: Send + 'static>(
        self,
        app: AppRef,
        read: fn(&[u8]) -> Result<T, Invalid>,
    ) -> Result<(T, WorkPermit), service::Error> {
        let Self { bytes, permit } = self;
        let cost = Cost::of_bytes(bytes.len());
        app.pools.workers.run(cost, move |_| Ok((read(&bytes)?, permit))).await
    }
}
