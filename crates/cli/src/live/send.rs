//! `throng send`.

use anyhow::{Context, Result, anyhow, bail};
use throng_courier::{Audience, Fields, Request, first_number};
use throng_engine::{Message, Sink};
use throng_model::Time;
use throng_model::system::{ADDRESSED, DELIVERED, EXPIRED, MESSAGE};
use throng_repo::Repository;
use tokio::time::{Duration, Instant, timeout_at};

use super::watch::Subscription;
use crate::args;
use crate::replay::printer::Printer;
use crate::terminal::{counted, harmless, note};

/// What is known of the message so far.
#[derive(Default)]
struct Progress {
    /// When it was logged.
    logged: Option<Time>,
    /// Its number, and how many recipients it has.
    addressed: Option<(i64, usize)>,
    delivered: usize,
    expired: usize,
    refusal: Option<String>,
}

pub async fn send(host: Repository, arguments: args::Send) -> Result<()> {
    let (wait, request) = (arguments.wait, request(arguments));
    let event = request.event().map_err(|why| anyhow!("cannot send the message: {why}"))?;
    let mut subscription = Subscription::new(&host, [MESSAGE, ADDRESSED, DELIVERED, EXPIRED].map(String::from).into())?;
    let ready = timeout_at(Instant::now() + LONGEST_START, subscription.next()).await;
    ready.ok().context("nothing was sent, as no deployment serves; `throng status` shows what runs")??;
    subscription.poster.post((), event);
    // The message waits for the sources, and so do its outcomes, and a courier that has just started.
    let delay = subscription.delay();
    let (mut progress, mut deadline) = (Progress::default(), Instant::now() + LONGEST_ADDRESSING + 3 * delay);
    while progress.waiting() != Some(0)
        && let Ok(seen) = timeout_at(deadline, subscription.next()).await
    {
        let Some((layout, events)) = seen? else { continue };
        let (program, was_addressed) = (&layout.plan.program, progress.addressed.is_some());
        let mut printer = Printer::new(program, &[], None);
        for event @ Message { stream, order, row } in &events {
            progress.logged = progress.logged.or(subscription.poster.seen(order.root).then_some(order.at));
            if row.iter().any(|row| progress.take(Fields(&program.streams[*stream].schema, row), &request.name)) {
                printer.emit(event);
            }
        }
        printer.flush()?;
        if progress.addressed.is_some() && !was_addressed {
            deadline = Instant::now() + wait + delay;
        }
    }
    progress.conclude(&request.name)
}

fn request(args::Send { body, node, group, area, near, name, expires_in, .. }: args::Send) -> Request {
    let given = [(Audience::Node, node), (Audience::Group, group), (Audience::Area, area.or(near))];
    let (audience, to) =
        given.into_iter().find_map(|(audience, to)| Some((audience, to?))).unwrap_or((Audience::All, String::new()));
    let name = name.unwrap_or_else(|| format!("{:016x}", rand::random::<u64>()));
    Request { name, audience, to, body, expires_in: expires_in.unwrap_or(0) }
}

impl Progress {
    /// Says whether the event is an outcome of this message. Those of one message may come in any order.
    fn take(&mut self, event: Fields, name: &str) -> bool {
        let is_own = |&number: &i64| {
            event.text("name") == Some(name) && self.logged.is_some_and(|at| number as u64 >= first_number(at))
        };
        let number = event.int("number").filter(|&number| self.addressed.is_none_or(|(own, _)| own == number));
        let Some(number) = number.filter(is_own) else { return false };
        match event.0.name.as_str() {
            ADDRESSED => {
                self.addressed = Some((number, event.int("recipients").unwrap_or(0) as usize));
                self.refusal = event.text("refusal").map(harmless);
            }
            DELIVERED => self.delivered += 1,
            _ => self.expired += 1,
        }
        true
    }

    fn waiting(&self) -> Option<usize> {
        self.addressed.map(|(_, recipients)| recipients.saturating_sub(self.delivered + self.expired))
    }

    fn conclude(self, name: &str) -> Result<()> {
        let follow = format!("`throng watch {DELIVERED} {EXPIRED}` shows the outcomes of {:?}", harmless(name));
        match (&self.refusal, self.waiting()) {
            (Some(why), _) => bail!("the message was refused: {why}"),
            (_, None) if self.logged.is_some() => {
                bail!("the message is stored, but no courier has taken it up yet; {follow}")
            }
            (_, None) => bail!("no gateway confirmed the message, so it may or may not be stored"),
            (_, Some(0)) if self.delivered + self.expired == 0 => note!("note: no node that listens has this address"),
            (_, Some(0)) => {}
            (_, Some(waiting)) => note!("it still waits for {}; {follow}", counted(waiting, "node")),
        }
        if self.expired > 0 { bail!("it expired for {}", counted(self.expired, "node")) } else { Ok(()) }
    }
}

const LONGEST_START: Duration = Duration::from_secs(20);

/// Twice the lateness as a rule, but a gateway may be lost meanwhile.
const LONGEST_ADDRESSING: Duration = Duration::from_secs(60);
