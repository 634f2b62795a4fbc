//! `throng demo`.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use throng_engine::Message;
use throng_model::{Schema, Type, Value};
use throng_repo::Repository;
use throng_sim::{Attractor, Control};
use tokio::signal::unix::{SignalKind, signal};

use super::edition::Edition;
use super::entrance;
use super::up::{Family, console_url};
use super::watch::Subscription;
use crate::args::{Demo, Up};
use crate::signal::{Interrupts, exit_if_stuck};
use crate::terminal::{clock, harmless, note, say};

/// With no repository it runs the library's, from a folder that it removes afterwards.
pub async fn demo(folder: Option<&Path>, demo: &Demo) -> Result<()> {
    let mut interrupts = Interrupts::new()?;
    exit_if_stuck(Duration::from_secs(5))?;
    let mut hangups = signal(SignalKind::hangup())?;
    let scratch = tempfile::tempdir()?;
    if folder.is_none() {
        Repository::init(scratch.path())?;
    }
    let edition = Edition::load(Repository::open(folder.unwrap_or(scratch.path()))?)?;
    let mut family = Family::new(&edition.repository, true)?;
    let outcome = tokio::select! {
        _ = interrupts.next() => Ok(()),
        _ = hangups.recv() => Ok(()),
        outcome = show(&edition, &mut family, demo) => outcome,
    };
    family.stop().await;
    outcome
}

async fn show(edition: &Edition, family: &mut Family, demo: &Demo) -> Result<()> {
    let crowd = Attractor {
        nodes: demo.nodes,
        period: Duration::from_secs(1),
        duration: demo.duration,
        region: 5_000.0,
        attractors: 3,
        square: 60.0,
        stay: 10..=25,
        arrive: 0..=7,
        ..Attractor::default()
    };
    crowd.validate()?;
    note!("Starting a gateway, two processing nodes, a balancer and a console. Ctrl-C stops them.");
    let outputs = edition.outputs.iter().map(|&stream| edition.layout.plan.program.name(stream).to_owned());
    let mut subscription = Subscription::new(&edition.repository, outputs.collect())?;
    let members = family.start(edition, true, &Up { gateways: 1, nodes: 2, no_console: false }).await?;
    let (gateways, tokens) =
        (entrance::gateways(&members), entrance::made_tokens(&edition.repository, &members).await?);
    console_url(&members).into_iter().for_each(|url| note!("See them on the map. The console: {url}"));
    note!("{} mobile nodes walk in Rio de Janeiro, and gather at three places. Times are UTC.\n", demo.nodes);
    let control = Control { tokens, ..Control::default() };
    let mut reporting = std::pin::pin!(throng_sim::attractor(&crowd, &gateways, control));
    loop {
        tokio::select! {
            outcome = &mut reporting => {
                let outcome = outcome?;
                note!("\n{} reports were sent, and {} acknowledged. `throng init DIR` gives you these rules to edit.", outcome.sent, outcome.acked);
                return Ok(());
            }
            events = subscription.next() => if let Some((layout, events)) = events? {
                for Message { stream, order, row } in events {
                    let schema = &layout.plan.program.streams[stream].schema;
                    say!("{}  {}  {}", clock(order.at), schema.name, fields(schema, row.as_deref().unwrap_or_default()))?;
                }
            }
        }
    }
}

/// For people: a list gives its length, and then a line for each member.
fn fields(schema: &Schema, values: &[Value]) -> String {
    let known = schema.fields.iter().zip(values).filter(|(_, value)| !value.is_null());
    known.map(|(field, value)| format!("{}: {}", field.name, describe(value, &field.ty))).collect::<Vec<_>>().join("  ")
}

fn describe(value: &Value, ty: &Type) -> String {
    match (value, ty) {
        (Value::Row(members), Type::Array(ty)) => members
            .iter()
            .fold(members.len().to_string(), |lines, member| format!("{lines}\n    {}", describe(member, ty))),
        (Value::Row(values), Type::Event(schema)) => fields(schema, values),
        (Value::Bool(b), _) => b.to_string(),
        (Value::Int(n), _) => n.to_string(),
        (Value::Float(x), _) => format!("{x:.5}"),
        (Value::Text(text), _) => format!("{:4}", harmless(text)),
        (Value::Geometry(geometry), _) => geometry.to_string(),
        (Value::Null | Value::Row(_), _) => "null".into(),
    }
}
