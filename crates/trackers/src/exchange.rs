//! One request: who sends it, whether it may, and what becomes of its fixes.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Instant;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Router};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use throng_http::limits::CLIENT_PATIENCE;
use throng_link::{Access, Caller, Fault, Grant, Hello, Intake, Verdict, host_of};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::answer::{Answer, Rejection};
use crate::credentials;
use crate::fix::Fix;
use crate::limits::{BYTES_PER_EVENT, GATEWAY_PATIENCE, MAX_BODY_BYTES, MAX_URL_BYTES};
use crate::message::{Envelope, Message};
use crate::pace::{Pace, Sender};
use crate::parameters::Parameters;

struct Desk {
    access: Arc<Access>,
    intake: Intake,
    pace: Pace,
}

/// `rate` is in events a second, for each sender.
pub fn routes(access: Arc<Access>, intake: Intake, rate: u32) -> Router {
    let report = get(report).post(report);
    Router::new()
        .route("/", report.clone())
        .route("/{token}", report.clone())
        .route("/{token}/", report)
        .method_not_allowed_fallback(async |desk: State<Arc<Desk>>| desk.reject(Rejection::Method))
        .fallback(async |desk: State<Arc<Desk>>| desk.reject(Rejection::Path))
        .with_state(Arc::new(Desk { access, intake, pace: Pace::new(rate) }))
}

async fn report(desk: State<Arc<Desk>>, client: Extension<SocketAddr>, request: Request) -> Response {
    desk.take(host_of(client.ip()), request)
        .await
        .map_or_else(|rejection| desk.reject(rejection), Answer::into_response)
}

impl Desk {
    async fn take(&self, host: IpAddr, request: Request) -> Result<Answer, Rejection> {
        let (head, body) = request.into_parts();
        let url_bytes = head.uri.path_and_query().map_or(0, |url| url.as_str().len());
        if url_bytes > MAX_URL_BYTES {
            return Err(Rejection::LongUrl);
        }
        let query = Parameters::parse(head.uri.query().unwrap_or_default().as_bytes());
        // Before the body, so that a stranger cannot make the gateway hold one.
        let grant = self.access.admit(credentials::token(&head.headers, head.uri.path(), &query).as_ref())?;
        let sender = grant.as_ref().map_or(Sender::Host(host), |grant| Sender::Holder(grant.holder.clone()));
        sleep(self.pace.turn(&sender, Instant::now()).ok_or(Rejection::OverRate)?).await;

        let body = read(body).await?;
        let bytes = url_bytes + body.len();
        let envelope = Envelope { headers: &head.headers, query, grant: grant.as_ref(), now: crate::time::now() };
        let message = Message::read(envelope, &body);
        let events = message.as_ref().map_or(0, |message| message.fixes.len()).max(bytes / BYTES_PER_EVENT);
        self.pace.charge(&sender, events.saturating_sub(1), Instant::now());
        let Message { app, fixes } = message?;
        if grant.iter().any(|grant| fixes.iter().flatten().any(|fix| !grant.speaks_for(&fix.id))) {
            return Err(Rejection::OtherSubject);
        }

        let mut outcomes = Vec::from_iter(fixes.iter().filter_map(|fix| fix.as_ref().err()).map(|&why| Err(why)));
        let (unusable, share) = (outcomes.len(), bytes / fixes.len().max(1));
        let verdicts = timeout(GATEWAY_PATIENCE, self.submit(grant, fixes.into_iter().flatten(), share)).await;
        outcomes.extend(verdicts.ok().flatten().ok_or(Rejection::Unavailable)?.into_iter().map(Ok));
        (0..unusable).for_each(|_| self.intake.count(Fault::Malformed));
        Ok(Answer { app, outcomes })
    }

    /// Each fix goes by itself, and so is known again in whichever batch it is repeated.
    async fn submit(
        &self,
        grant: Option<Grant>,
        fixes: impl Iterator<Item = Fix>,
        bytes: usize,
    ) -> Option<Vec<Verdict>> {
        let mut submissions = JoinSet::from_iter(fixes.map(|fix| {
            let id = grant.as_ref().map_or(&fix.id, |grant| &grant.holder).clone();
            let caller = Caller { hello: Hello { id, run: fix.digest() }, grant: grant.clone(), connection: 0 };
            let intake = self.intake.clone();
            async move { intake.submit(caller, 0, &[fix.into_event()], bytes).await }
        }));
        let mut verdicts = Vec::new();
        while let Some(submitted) = submissions.join_next().await {
            verdicts.extend(submitted.ok()??);
        }
        Some(verdicts)
    }

    fn reject(&self, rejection: Rejection) -> Response {
        tracing::debug!(%rejection, "turned a tracker down");
        if let Some(fault) = rejection.fault() {
            self.intake.count(fault);
        }
        rejection.into_response()
    }
}

async fn read(body: Body) -> Result<Bytes, Rejection> {
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(Rejection::LargeBody);
    }
    // Copied as it comes: a list of one-byte chunks would take many times the limit.
    let (mut body, mut bytes) = (Limited::new(body, MAX_BODY_BYTES), Vec::new());
    let whole = async {
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|error| {
                if error.is::<LengthLimitError>() { Rejection::LargeBody } else { Rejection::BadBody }
            })?;
            bytes.extend_from_slice(&frame.into_data().unwrap_or_default());
        }
        Ok(bytes.into())
    };
    timeout(CLIENT_PATIENCE, whole).await.unwrap_or(Err(Rejection::SlowBody))
}
