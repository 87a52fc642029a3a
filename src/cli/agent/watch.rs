//! `--watch`: four loops. One follows the server, one keeps the output at the list,
//! one runs the command while it is owed, and one checks in. Trouble in one holds up no other.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

use super::check_in::CheckIn;
use super::list::List;
use super::source::{Patience, WAIT};
use super::{Job, pauses};
use crate::cli::shared::client::Failure;
use crate::cli::shared::signals::Hangups;
use crate::cli::shared::terminal::Complaints;
use crate::cli::shared::terminal::{self, is_broken_pipe};

/// How often the disk is looked at.
const TICK: Duration = Duration::from_secs(1);

type Outcomes = watch::Sender<Option<CheckIn>>;

/// What cuts each loop's wait short.
#[derive(Default)]
struct Bells {
    ask: Notify,
    write: Notify,
    run: Notify,
}

impl Job {
    /// It ends only if whoever reads its standard output has left.
    pub(super) async fn watch(&self, list: List, mut hangups: Hangups) -> anyhow::Error {
        let (wanted, bells) = (watch::Sender::new(list), Bells::default());
        let (outcomes, latest) = watch::channel(None);
        let ring_on_hangup = async {
            loop {
                hangups.next().await;
                [&bells.ask, &bells.write, &bells.run].into_iter().for_each(Notify::notify_one);
            }
        };
        tokio::select! {
            never = self.follow(&wanted, &bells) => match never {},
            error = self.keep_output(&wanted, &outcomes, &bells) => error,
            never = self.keep_running_hook(&wanted, &outcomes, &bells) => match never {},
            never = self.keep_checking_in(latest) => match never {},
            never = ring_on_hangup => never,
        }
    }

    async fn follow(&self, wanted: &watch::Sender<List>, bells: &Bells) -> Infallible {
        let fresh_pauses = || pauses(Duration::from_millis(250), Duration::from_secs(2));
        let (mut pauses, mut trouble) = (fresh_pauses(), Complaints::default());
        let mut patience = Patience::BRIEF;
        loop {
            let (held, began) = (wanted.borrow().clone(), Instant::now());
            // After trouble, a prompt answer shows that it is over.
            let asked = std::mem::replace(&mut patience, Patience::BRIEF);
            let answer = tokio::select! {
                answer = self.source.ask(Some(held.clone()), asked) => answer,
                () = bells.ask.notified() => continue,
            };
            let is_futile = match answer {
                Ok(list) => {
                    trouble.end("the server answers again");
                    patience = Patience::UntilItChanges;
                    // A cache that drops If-None-Match makes every wait end at once.
                    let is_early = list == held
                        && matches!(asked, Patience::UntilItChanges)
                        && began.elapsed() < WAIT / 2;
                    wanted.send_replace(
                        self.after_splay(Some(held), list, bells.ask.notified()).await,
                    );
                    bells.write.notify_one();
                    is_early
                }
                Err(failure) => {
                    let kind =
                        if let Failure::Refused { code, .. } = &failure { code } else { "outage" };
                    trouble
                        .say(kind, format_args!("{failure}; keeping the list, and trying again"));
                    true
                }
            };
            if !is_futile {
                pauses = fresh_pauses();
            } else if timeout(pauses.next().unwrap_or(TICK), bells.ask.notified()).await.is_ok() {
                patience = Patience::BRIEF;
            }
        }
    }

    async fn keep_output(
        &self,
        wanted: &watch::Sender<List>,
        outcomes: &Outcomes,
        bells: &Bells,
    ) -> anyhow::Error {
        let (mut trouble, mut written) = (Complaints::default(), wanted.borrow().clone());
        loop {
            let _ = timeout(TICK, bells.write.notified()).await;
            // Another `fetch` may have put a newer list there, which must not be undone.
            if *wanted.borrow() == written
                && self.output.read().ok().flatten().is_some_and(|held| held != written)
            {
                bells.ask.notify_one();
                sleep(TICK).await;
            }
            let list = wanted.borrow().clone();
            let held = self.output.hold(&list);
            CheckIn::of(&list, &held)
                .filter(|_| held.is_err())
                .into_iter()
                .for_each(|failed| failed.post(outcomes));
            match held {
                Ok(has_changed) => {
                    trouble.end("the list is written again");
                    written = list;
                    has_changed.then(|| bells.run.notify_one());
                }
                Err(error) if is_broken_pipe(&error) => return error,
                Err(error) => trouble.say("output", format_args!("{error:#}; trying again")),
            }
        }
    }

    async fn keep_running_hook(
        &self,
        wanted: &watch::Sender<List>,
        outcomes: &Outcomes,
        bells: &Bells,
    ) -> Infallible {
        let fresh_pauses = || pauses(TICK, Duration::from_secs(60));
        let mut pauses = fresh_pauses();
        loop {
            // The outcome is about this list only if the output holds it as the command starts.
            let list = wanted.borrow().clone();
            let is_held = self.output.read().is_ok_and(|held| held.as_ref() == Some(&list));
            let outcome = self.run_hook_if_owed().await;
            CheckIn::of(&list, &outcome)
                .filter(|_| is_held)
                .into_iter()
                .for_each(|news| news.post(outcomes));
            let pause = match outcome {
                Ok(()) => {
                    pauses = fresh_pauses();
                    TICK
                }
                Err(error) => {
                    let pause = pauses.next().unwrap_or(TICK);
                    terminal::warning(format_args!(
                        "{error:#}, and runs again in {} s",
                        pause.as_secs()
                    ));
                    pause
                }
            };
            if timeout(pause, bells.run.notified()).await.is_ok() {
                pauses = fresh_pauses();
            }
        }
    }
}
