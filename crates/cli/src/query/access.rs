//! How a command gets at the stored events. It joins the deployment only if its own data folder is not enough.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use throng_bus::Permit;
use throng_history::{Broadcast, History, Selection};
use throng_member::Shell;
use throng_repo::Repository;
use throng_slicing::wire::Role;
use throng_slicing::{Directory, Layout, Seen, Watch};
use tokio::runtime::{Builder, Runtime};

use crate::live::deployment::{archive, default_name, join, stored};
use crate::signal::output_closed;
use crate::terminal::{described, harmless, note};

pub struct Access {
    pub history: History,
    pub runtime: Runtime,
    host: Repository,
}

/// Why events may be missing, as far as that has been told.
#[derive(Default)]
pub struct Omissions(Vec<String>);

impl Access {
    pub fn open(host: &Repository) -> Result<Self> {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let history = History::new(stored(host)?, archive(host)?, runtime.handle().clone());
        Ok(Access { history, runtime, host: host.clone() })
    }

    /// Waits a while for the hosts that hold some of the selection, or of anything.
    pub fn reach(&mut self, selection: Option<&Selection>) -> Result<()> {
        if self.history.line.is_none() && !self.history.unreachable(selection)?.is_empty() {
            let (mut shell, mut directory) = self.join()?;
            self.runtime.spawn(async move {
                loop {
                    shell.next(&mut directory).await;
                    shell.period_passed();
                }
            });
        }
        let deadline = Instant::now() + PATIENCE;
        while self.history.line.is_some()
            && !self.history.unreachable(selection)?.is_empty()
            && Instant::now() < deadline
        {
            std::thread::sleep(GLANCE);
        }
        Ok(())
    }

    /// Subscribes to the selection's types. It warns if the live rules make any of those that it must `hear`.
    pub fn follow(&mut self, selection: &Selection, hear: Vec<String>) -> Result<Broadcast> {
        let broadcast = Broadcast::new(self.host.settings.history.max_pushed as usize);
        let wanted = Selection { derived: hear, ..selection.clone() };
        let (member, own, host) = (self.join()?, broadcast.clone(), self.host.clone());
        self.runtime.spawn(async move {
            tokio::select! {
                Err(error) = subscribe(&host, member, &wanted, &own) => note!("warning: {}", described(&error)),
                () = output_closed() => std::process::exit(0),
            }
            own.close();
        });
        self.reach(Some(selection))?;
        Ok(broadcast)
    }

    fn join(&mut self) -> Result<(Shell<()>, Directory)> {
        let _inside = self.runtime.enter();
        let (shell, directory) = join(&self.host, default_name(&self.host, "query"), drop)?;
        self.history.line = Some(shell.calls.line.clone());
        Ok((shell, directory))
    }
}

/// Where the deployment stops sending, it joins anew, and its follower reads the store meanwhile.
async fn subscribe(
    host: &Repository,
    (mut shell, directory): (Shell<()>, Directory),
    selection: &Selection,
    broadcast: &Broadcast,
) -> Result<()> {
    let mut watch = Watch::<Permit>::new(directory, selection.kinds.clone(), None);
    let mut patience = Some(Instant::now() + PATIENCE);
    loop {
        if shell.is_due(&mut watch.directory) {
            let member = watch.announcement(Role::Watcher);
            if member.unfit && watch.subscription.given.is_none() {
                bail!("{}", member.fault);
            }
            shell.announce(&member);
        }
        if patience.take_if(|patience| Instant::now() > *patience).is_some() && watch.subscription.given.is_none() {
            note!("waiting for the live deployment; `throng up` starts one, and `throng status` shows what runs");
        }
        shell.next(&mut watch.directory).await;
        shell.arrivals.drain(..).for_each(|(batch, permit)| watch.receive(batch, permit));
        let seen = watch.poll();
        broadcast.hear(&seen, watch.subscription.given);
        for seen in seen {
            match seen {
                Seen::Rules(_, layout) => warn_of_results(&layout, selection),
                Seen::CutOff => {
                    let (mut new, directory) = join(host, watch.directory.me().name.clone(), drop)?;
                    std::mem::swap(&mut new.calls, &mut shell.calls);
                    (shell, watch) = (new, Watch::new(directory, selection.kinds.clone(), None));
                }
                _ => {}
            }
        }
    }
}

fn warn_of_results(layout: &Layout, selection: &Selection) {
    let program = &layout.plan.program;
    let is_made = |name: &&String| program.stream_named(name).is_some_and(|it| program.writers(it).next().is_some());
    for name in selection.derived.iter().filter(is_made) {
        note!("warning: a query follows only input, not the `{name}` that the live rules make; add those rules to it");
    }
}

impl Omissions {
    pub fn tell(&mut self, missing: &[String]) {
        for why in missing {
            if !self.0.contains(why) {
                note!("warning: {}", harmless(why));
                self.0.push(why.clone());
            }
        }
    }

    pub fn judge(self, may_be_partial: bool) -> Result<()> {
        if !self.0.is_empty() && !may_be_partial {
            bail!("some stored events could not be read, so the answer may be incomplete; --partial accepts that");
        }
        Ok(())
    }
}

/// Busy hosts take a few seconds to meet.
const PATIENCE: Duration = Duration::from_secs(6);
const GLANCE: Duration = Duration::from_millis(25);
