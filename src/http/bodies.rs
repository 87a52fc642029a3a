//! Large answers, made once for all who ask and kept within a budget of bytes.

use std::sync::Arc;

use moka::future::Cache;

use crate::service::{Body, Error, Service, Snapshot};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Document,
    Table,
    CompressedTable,
    Producers,
    Report,
}

/// Keyed by the generation's digest, which stays true even when a restore reuses its number.
pub struct Bodies(Cache<(String, Kind), Body>);

impl Bodies {
    pub fn new(bytes: u64) -> Self {
        const PER_ENTRY: usize = 512;
        let weigh =
            |_: &_, body: &Body| (body.bytes.len() + PER_ENTRY).try_into().unwrap_or(u32::MAX);
        Self(Cache::builder().max_capacity(bytes).weigher(weigh).build())
    }

    pub async fn get(
        &self,
        service: &Service,
        snapshot: Arc<Snapshot>,
        kind: Kind,
        render: fn(&Snapshot) -> Result<Body, Error>,
    ) -> Result<Body, Error> {
        let key = (snapshot.state.digest.clone(), kind);
        self.0
            .try_get_with(key, service.compute(move || render(&snapshot)))
            .await
            .map_err(Arc::unwrap_or_clone)
    }
}
