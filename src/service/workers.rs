//! Runs whatever takes time in proportion to a pool off the async runtime.
//!
//! Small, medium and large jobs have workers of their own, so that a small one never waits for a
//! large one. The numbers of workers bound the memory.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::Error;
use crate::plan::{Interrupt, Plan};
use crate::pool::{Document, Settings, Strategy};

/// The size of a job, in about the time that one place of a list takes.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost(usize);

impl Cost {
    const SMALL: Self = Self(60_000);
    const MEDIUM: Self = Self(1_200_000);
    const PER_MEMBER: usize = 4;
    const HASHES_PER_UNIT: usize = 128;

    /// Returns the cost of reading or writing this much text.
    pub fn of_bytes(bytes: usize) -> Self {
        Self(bytes / 4)
    }

    pub fn of_ids(ids: usize) -> Self {
        Self(ids)
    }

    /// Returns the cost of reading every list of a plan.
    pub fn of_reading(plan: Option<&Plan>) -> Self {
        plan.map_or(Self(0), |plan| Self::of_lists(plan.document(), plan.roster().len(), false))
    }

    pub fn of_planning(document: &Document, producers: usize) -> Self {
        Self::of_planning_sizes(document.settings, (document.consumers.len(), producers))
    }

    /// Prices a plan for these numbers of consumers and of producers.
    pub fn of_planning_sizes(settings: Settings, sizes: (usize, usize)) -> Self {
        Self::of_sizes(settings.fanout, sizes, settings.strategy == Strategy::Hash)
    }

    pub fn of_lists(document: &Document, producers: usize, are_hashed: bool) -> Self {
        Self::of_sizes(document.settings.fanout, (document.consumers.len(), producers), are_hashed)
    }

    fn of_sizes(fanout: usize, (consumers, producers): (usize, usize), are_hashed: bool) -> Self {
        let hashing = if are_hashed { consumers / Self::HASHES_PER_UNIT } else { 0 };
        let per_list = Self::PER_MEMBER + fanout + hashing;
        Self(producers * per_list + consumers * Self::PER_MEMBER)
    }

    /// Returns the cost of the same work with lists of another length.
    pub fn with_fanout(self, before: usize, after: usize) -> Self {
        Self(self.0 / (Self::PER_MEMBER + before) * (Self::PER_MEMBER + after))
    }

    pub fn is_small(self) -> bool {
        self <= Self::SMALL
    }

    pub fn is_large(self) -> bool {
        self > Self::MEDIUM
    }
}

#[derive(Clone)]
pub struct Workers([Arc<Semaphore>; 3]);

/// One worker, kept until its job has ended.
pub struct Worker(Option<OwnedSemaphorePermit>);

impl Workers {
    pub fn for_requests() -> Self {
        Self([4, 3, 2].map(|count| Semaphore::new(count).into()))
    }

    pub fn for_following() -> Self {
        Self([2, 1, 1].map(|count| Semaphore::new(count).into()))
    }

    /// Waits for a worker, first come first served.
    pub async fn reserve(&self, cost: Cost) -> Worker {
        let size = usize::from(!cost.is_small()) + usize::from(cost.is_large());
        Worker(self.0[size].clone().acquire_owned().await.ok())
    }

    pub async fn run<T: Send + 'static, E: From<Error> + Send + 'static>(
        &self,
        cost: Cost,
        work: impl FnOnce(&Interrupt) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        self.reserve(cost).await.run(work).await
    }
}

impl Worker {
    /// Runs a job on a blocking thread. Its interrupt is raised if the caller stops waiting.
    pub async fn run<T: Send + 'static, E: From<Error> + Send + 'static>(
        self,
        work: impl FnOnce(&Interrupt) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        let (reply, result) = oneshot::channel();
        self.run_boxed(Box::new(|interrupt| drop(reply.send(work(interrupt))))).await?;
        result.await.map_err(|error| Error::Bug(error.to_string()))?
    }

    /// This is not generic, so that the runtime's task machinery is compiled once for all jobs.
    async fn run_boxed(self, job: Box<dyn FnOnce(&Interrupt) + Send>) -> Result<(), Error> {
        let guard = InterruptOnDrop(Arc::default());
        let interrupt = guard.0.clone();
        let job = move || {
            let _permit = self.0;
            job(&interrupt);
        };
        Ok(tokio::task::spawn_blocking(job).await?)
    }
}

struct InterruptOnDrop(Arc<Interrupt>);

impl Drop for InterruptOnDrop {
    fn drop(&mut self) {
        self.0.raise();
    }
}
