use std::sync::LazyLock;

use serde_json::Value;
use throng_client::{Builder, Client, Event, Gateway, Verdict};
use tokio::runtime::Runtime;

use crate::deployment::{Deployment, PATIENCE, member};

/// One mobile node, which waits for each verdict.
pub struct Phone(pub Client);

impl Phone {
    /// It prefers the named gateway, and knows the others.
    pub fn new(deployment: &Deployment, preferred: &str) -> Self {
        let status = deployment.status_when(|status| member(status, preferred)["open"] == true);
        let mut gateways = status["gateways"].as_array().unwrap().clone();
        gateways.sort_by_key(|gateway| gateway["name"] != preferred);
        Phone::connect(Client::builder("phone").gateways(gateways.iter().map(gateway)))
    }

    pub fn connect(builder: Builder) -> Self {
        Phone(wait(builder.connect()).unwrap())
    }

    pub fn send(&self, event: impl Into<Event>) -> Verdict {
        wait(async { self.0.send(event).await.unwrap().await.unwrap() })
    }

    /// The bodies of its next messages, or the kinds of those that have none, up to and without `end`.
    pub fn hear_until(&self, end: &str) -> String {
        let next = || wait(self.0.receive()).map(|message| message.body().unwrap_or(message.kind().into())).unwrap();
        Vec::from_iter(std::iter::repeat_with(next).take_while(|body| body != end)).join(" ")
    }
}

/// From its entry in `status`.
pub fn gateway(entry: &Value) -> Gateway {
    let text = |field: &str| entry[field].as_str().unwrap();
    Gateway::new(text("address").parse().unwrap(), text("fingerprint").parse().unwrap())
}

#[track_caller]
pub fn wait<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    RUNTIME.block_on(async { tokio::time::timeout(PATIENCE, future).await }).expect("it never came about")
}
