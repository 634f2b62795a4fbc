//! The paper's experiment: a crowd that is drawn into small squares and released again.

mod movement;
mod spec;

use std::sync::Arc;

pub use spec::{Attractor, MAX_ATTRACTORS};

use crate::crowd::Fix;
use crate::{Control, Error, Gateway, Outcome};
use movement::Walker;

pub async fn attractor(spec: &Attractor, gateways: &[Gateway], control: Control) -> Result<Outcome, Error> {
    spec.validate()?;
    let (shared, places) = (Arc::new(spec.clone()), movement::attractors(spec));
    let path = move |node| {
        let mut walker = Walker::new(shared.clone(), node, places[node % places.len()]);
        move || Fix { position: walker.step(), ..Fix::default() }
    };
    spec.crowd.run(gateways, control, path).await
}
