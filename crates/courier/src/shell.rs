use throng_bus::{Desk, Options};
use throng_history::Recorder;
use throng_member::{Archive, Shell, StoreError};
use throng_model::Time;
use throng_model::time::now;
use throng_slicing::Directory;
use tokio::task::JoinSet;
use tokio::time::{Duration, Instant};
use tracing::{error, warn};

use crate::courier::{Courier, Setback};
use crate::desk::{OUTCOMES, Outcome, REQUESTS};
use crate::office::Office;
use crate::{Request, Terms};

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Bus(#[from] throng_bus::Error),
    #[error("cannot read the mail: {0}")]
    Store(#[from] StoreError),
    #[error(transparent)]
    Setback(#[from] Setback),
}

/// Runs until it fails, and can then be started again as a new member.
pub async fn serve(
    directory: Directory,
    shell: &mut Shell<Terms>,
    bus: &Options,
    mut recorder: Recorder,
) -> Result<(), Failure> {
    let (office, stored) = latest(&shell.archive).await?;
    let mut courier = Courier::new(directory, office, stored);
    shell.announce(&courier.announcement(None, 0));
    let mut desk = Desk::<Request, Outcome>::open(bus, REQUESTS, OUTCOMES)?;
    let (mut writing, mut next_try, mut fault) = (JoinSet::new(), Instant::now(), None);
    loop {
        tokio::select! {
            () = shell.next(&mut courier.watch.directory) => {}
            request = desk.next() => {
                courier.take_request(&request).unwrap_or_else(|why| desk.answer(request.refusal(why, now())));
            }
            Some(Ok(written)) = writing.join_next() => match written {
                Ok(at) => (courier.stored, courier.watch.directory.news, fault) = (Some(at), true, None),
                Err(cause) => {
                    let trouble = format!("cannot store the mail: {cause}");
                    if fault.is_none() {
                        error!("{trouble}");
                    }
                    (fault, next_try) = (Some(trouble), Instant::now() + RETRY);
                }
            }
        }
        shell.arrivals.drain(..).for_each(|(batch, permit)| courier.watch.receive(batch, permit));
        shell.notes.drain(..).for_each(|(from, notes)| courier.take_notes(from, notes));
        courier.work(&shell.editions, &mut recorder)?.into_iter().for_each(|outcome| desk.answer(outcome));
        if let Some(at) = courier.due().filter(|_| writing.is_empty() && Instant::now() >= next_try) {
            let (archive, mail) = (shell.archive.clone(), courier.office.save());
            // A successor goes on from the mail's frontier, so the results before that must be safe.
            let recorded = recorder.stored();
            writing.spawn(async move {
                recorded.await;
                archive.put_mail(at, mail).await.map(|()| at)
            });
        }
        let (posting, Courier { watch, office, .. }) = (courier.posting(), &mut courier);
        let slowest = watch.directory.slowest_source();
        for (&gateway, member) in &watch.directory.peers {
            let Some(state) = member.point_of_attachment() else { continue };
            let delay = slowest.map_or(0, |slowest| state.watermark.saturating_sub(slowest).max(0));
            shell.tell(gateway, || office.routes.notes(gateway, &office.mailboxes, delay))?;
        }
        if let Some((gateway, deadline, given)) = posting {
            shell.tell(gateway, || office.poster.notes(watch.directory.id, deadline, given))?;
        }
        if shell.is_due(&mut courier.watch.directory) {
            let (losses, (unrecorded, trouble)) = (desk.losses(), recorder.trouble());
            let lost = losses.undecodable + losses.lost + losses.dropped + unrecorded;
            shell.announce(&courier.announcement(fault.as_deref().or(trouble.as_deref()), lost));
        }
    }
}

/// The newest mail that can be read.
async fn latest(archive: &Archive) -> Result<(Office, Option<Time>), StoreError> {
    for at in archive.mail_times().await? {
        match archive.mail(at).await.map(|bytes| Office::restore(&bytes)) {
            Ok(Some(office)) => return Ok((office, Some(at))),
            Ok(None) => warn!("the mail as of {at} cannot be decoded, so the courier goes back to earlier mail"),
            Err(lost) if lost.is_loss() => warn!("the courier goes back to earlier mail, as {lost}"),
            Err(error) => return Err(error),
        }
    }
    Ok((Office::default(), None))
}

const RETRY: Duration = Duration::from_secs(1);
