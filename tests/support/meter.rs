//! A meter measures a process's processor time, finely enough for a single request.

use std::collections::HashMap;
use std::path::PathBuf;

use super::Background;

pub struct Meter {
    threads: PathBuf,
    at_start: HashMap<PathBuf, u64>,
}

impl Meter {
    pub fn start(process: &Background) -> Self {
        let threads = PathBuf::from(format!("/proc/{}/task", process.id()));
        let meter = Self { threads, at_start: HashMap::new() };
        Self { at_start: meter.nanos_by_thread().collect(), ..meter }
    }

    /// Returns the processor time since the start. A thread that has ended meanwhile is left out,
    /// which loses nothing, because a thread ends only after it has long been idle.
    pub fn millis(self) -> f64 {
        let since = |(thread, now): (_, u64)| now - self.at_start.get(&thread).unwrap_or(&0);
        self.nanos_by_thread().map(since).sum::<u64>() as f64 / 1e6
    }

    fn nanos_by_thread(&self) -> impl Iterator<Item = (PathBuf, u64)> {
        self.threads.read_dir().unwrap().filter_map(|thread| {
            let path = thread.ok()?.path().join("schedstat");
            let nanos = std::fs::read_to_string(&path).ok()?.split(' ').next()?.parse().ok()?;
            Some((path, nanos))
        })
    }
}

pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
