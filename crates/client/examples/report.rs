//! Reports a short walk along Copacabana, one fix a second.
//!
//! `cargo run -p throng-client --example report -- ADDRESS FINGERPRINT`

use std::error::Error;
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use throng_client::{Client, Gateway, LocationReport};
use tokio::time::{sleep, timeout};

#[tokio::main]
async fn main() -> ExitCode {
    match walk().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn walk() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [address, fingerprint] = &arguments[..] else {
        return Err("give a gateway's address and its fingerprint".into());
    };
    let gateway = Gateway::new(address.parse()?, fingerprint.parse()?);
    let client = Client::builder("walker").gateway(gateway).connect().await?;

    for step in 0..5 {
        let lat = -22.9711 + f64::from(step) * 0.00001;
        let report = LocationReport::new(client.id(), SystemTime::now(), lat, -43.1822).accuracy(5.0).heading(0.0);
        let receipt = client.send(report).await?;
        let verdict = timeout(Duration::from_secs(30), receipt).await??;
        println!("report {step}: {verdict:?}");
        sleep(Duration::from_secs(1)).await;
    }
    client.close().await;
    Ok(())
}
