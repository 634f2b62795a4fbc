//! Reports a short walk along Copacabana, one fix a second, and prints the messages that come meanwhile.
//!
//! `cargo run -p throng-client --example report -- ADDRESS FINGERPRINT`, with a token for `walker` in `THRONG_TOKEN` if
//! the gateway needs one.

use std::error::Error;
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use throng_client::{Client, Fingerprint, Gateway, Interests, LocationReport};
use tokio::time::{sleep, timeout};

#[tokio::main]
async fn main() -> ExitCode {
    match run().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn run() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [address, fingerprint] = &arguments[..] else {
        return Err("give a gateway's address and its fingerprint".into());
    };
    let gateway = Gateway::at(address, fingerprint.parse::<Fingerprint>()?)?;
    let mut builder = Client::builder("walker").gateway(gateway).listen(Interests::new().group("beach"));
    if let Ok(token) = std::env::var("THRONG_TOKEN") {
        builder = builder.token(&token);
    }
    let client = builder.connect().await?;
    tokio::select! {
        walked = walk(&client) => walked?,
        failure = listen(&client) => failure?,
    }
    client.close().await;
    Ok(())
}

async fn walk(client: &Client) -> Result<(), Box<dyn Error>> {
    for step in 0..10 {
        let lat = -22.9711 + f64::from(step) * 0.00001;
        let report = LocationReport::new(client.id(), SystemTime::now(), lat, -43.1822).accuracy(5.0).heading(0.0);
        let receipt = client.send(report).await?;
        let verdict = timeout(Duration::from_secs(30), receipt).await??;
        println!("report {step}: {verdict:?}");
        sleep(Duration::from_secs(1)).await;
    }
    Ok(())
}

async fn listen(client: &Client) -> Result<(), throng_client::Error> {
    loop {
        let message = client.receive().await?;
        println!("{}: {:?}", message.kind(), message.body().unwrap_or_default());
    }
}
