//! Answers that depend on a generation alone, made once for all who ask.

use std::sync::{Arc, Mutex, Weak};

use hashbrown::HashMap;
use moka::future::Cache;

use super::budget::BudgetedBytes;
use super::problem::Problem;
use super::representation::{Checksum, Content, Renderer, Representation};
use crate::http::App;
use crate::service::Snapshot;
use crate::sync::lock;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum AnswerKind {
    Document,
    Table,
    CompressedTable,
    Producers,
    Report,
}

pub type Render = fn(&Snapshot, Renderer) -> Result<Representation, Problem>;

/// The generation's digest stays true even when a restore reuses its number.
type Key = (String, AnswerKind);

pub struct AnswerCache {
    kept: Cache<Key, Representation>,
    /// Large ones, which the cache may drop while someone is still being sent them.
    alive: Mutex<HashMap<Key, (Weak<BudgetedBytes>, Checksum)>>,
}

impl AnswerCache {
    pub fn new(bytes: u64) -> Self {
        const PER_ENTRY: usize = 512;
        let weigh = |_: &_, answer: &Representation| {
            let length = match &answer.content {
                Content::Small(bytes) => bytes.len(),
                Content::Budgeted(parts) => parts.len(),
            };
            (length + PER_ENTRY).try_into().unwrap_or(u32::MAX)
        };
        Self {
            kept: Cache::builder().max_capacity(bytes).weigher(weigh).build(),
            alive: Mutex::default(),
        }
    }

    fn being_sent(&self, key: &Key) -> Option<Representation> {
        let (parts, checksum) = lock(&self.alive).get(key).cloned()?;
        Some(Representation { content: Content::Budgeted(parts.upgrade()?), checksum })
    }

    fn track(&self, key: Key, answer: &Representation) {
        const LARGE: usize = 1 << 20;
        if let Content::Budgeted(parts) = &answer.content
            && parts.len() >= LARGE
        {
            let mut alive = lock(&self.alive);
            alive.retain(|_, (parts, _)| parts.strong_count() > 0);
            alive.insert(key, (Arc::downgrade(parts), answer.checksum));
        }
    }
}

impl App {
    pub(in crate::http) async fn cached(
        &'static self,
        snapshot: Arc<Snapshot>,
        kind: AnswerKind,
        render: Render,
    ) -> Result<Representation, Problem> {
        let (answers, key) = (&self.answers, (snapshot.state.digest.clone(), kind));
        let make = async {
            if let Some(answer) = answers.being_sent(&key) {
                return Ok(answer);
            }
            // What the cache has no room for must not count against the budget any longer.
            answers.kept.run_pending_tasks().await;
            let answer =
                self.render(snapshot.cost(), move |renderer| render(&snapshot, renderer)).await?;
            answers.track(key.clone(), &answer);
            Ok(answer)
        };
        answers.kept.try_get_with_by_ref(&key, make).await.map_err(Arc::unwrap_or_clone)
    }
}
