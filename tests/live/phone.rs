use throng_client::{Client, Event, Gateway, Verdict};
use tokio::runtime::Runtime;

use crate::deployment::{Deployment, PATIENCE, member};

/// One mobile node, which waits for each verdict.
pub struct Phone {
    client: Client,
    runtime: Runtime,
}

impl Phone {
    /// It prefers the named gateway, and knows the others.
    pub fn new(deployment: &Deployment, preferred: &str) -> Self {
        let status = deployment.status_when(|status| member(status, preferred)["open"] == true);
        let mut gateways = status["gateways"].as_array().unwrap().clone();
        gateways.sort_by_key(|gateway| gateway["name"] != preferred);
        let gateways = gateways.iter().map(|gateway| {
            let text = |field: &str| gateway[field].as_str().unwrap();
            Gateway::new(text("address").parse().unwrap(), text("fingerprint").parse().unwrap())
        });
        let runtime = Runtime::new().unwrap();
        Phone { client: runtime.block_on(Client::builder("phone").gateways(gateways).connect()).unwrap(), runtime }
    }

    pub fn send(&self, event: impl Into<Event>) -> Verdict {
        let verdict = async { self.client.send(event).await.unwrap().await.unwrap() };
        self.runtime.block_on(async { tokio::time::timeout(PATIENCE, verdict).await }).expect("a verdict")
    }
}
