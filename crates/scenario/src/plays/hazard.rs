use rand::seq::SliceRandom;
use serde_json::json;

use crate::plane::ahead;
use crate::road::{LANE, Road, entries, steered};
use crate::stage::Stage;

#[derive(Clone, Copy, PartialEq)]
enum Scene {
    /// Drivers brake for it, swerve round it, or do either. Some are in another lane, and do nothing.
    Obstacle {
        braking: f64,
    },
    /// One driver stamps on the brake three times.
    Nervous,
    /// Several do so once, each at a place of their own.
    Scattered,
    Bends,
    GentleStops,
    LaneChanges,
}

pub fn play(stage: &mut Stage) {
    stage.tell(
        "Drivers brake and swerve for obstacles on three roads. Others have bends, a stop sign or a nervous driver",
    );
    let [brakes, swerves, both] = [1.0, 0.0, 0.5].map(|braking| Scene::Obstacle { braking });
    let mut scenes =
        [brakes, swerves, both, Scene::Nervous, Scene::Scattered, Scene::Bends, Scene::GentleStops, Scene::LaneChanges];
    scenes.shuffle(&mut stage.random);
    let (north, mut appears) = (stage.between(0.0, 360.0), stage.between(20.0, 40.0));
    for (number, scene) in scenes.into_iter().enumerate() {
        let heading = north + 45.0 * number as f64;
        let turn = if scene == Scene::Bends { stage.between(40.0, 70.0) } else { 0.0 };
        let bends =
            |along: f64| turn * (((along - 200.0) / 160.0).clamp(0.0, 1.0) - ((along - 360.0) / 160.0).clamp(0.0, 1.0));
        let start = ahead((0.0, 0.0), heading, 300.0);
        let road = Road::winding(format!("road{number}"), start, LENGTH, |along| heading + bends(along));
        traffic(stage, &road, scene, appears);
        if matches!(scene, Scene::Obstacle { .. }) {
            appears += stage.between(90.0, 140.0);
        }
    }
}

fn traffic(stage: &mut Stage, road: &Road, scene: Scene, appears: f64) {
    let (spot, mut reactions) = (stage.between(380.0, 480.0), Vec::new());
    for (number, entry) in entries(stage, 0.0..SECONDS, 18.0).into_iter().enumerate() {
        let (cruise, near) = (stage.between(16.0, 21.0), spot + stage.between(-12.0, 12.0));
        let arrives = entry + near / cruise;
        let (mut stops, mut braking, mut out, mut back) = (Vec::new(), stage.between(6.0, 8.0), None, None);
        match scene {
            Scene::Obstacle { braking } if (appears..appears + 240.0).contains(&arrives) && number % 5 != 4 => {
                reactions.push(arrives);
                if stage.between(0.0, 1.0) < braking {
                    stops.push(near - 30.0);
                } else {
                    let seconds = stage.between(1.4, 1.8);
                    out = Some((arrives - seconds, seconds));
                    back = Some((arrives + stage.between(0.0, 0.7), stage.between(1.6, 2.4)));
                }
            }
            Scene::Nervous if number == 5 => stops.extend([near - 45.0, near, near + 45.0]),
            Scene::Scattered if (5..9).contains(&number) => stops.push(100.0 + 170.0 * (number - 5) as f64),
            Scene::GentleStops => {
                braking = stage.between(1.0, 1.8);
                stops.push(near - cruise * cruise / (2.0 * braking));
            }
            Scene::LaneChanges => out = Some((arrives, stage.between(4.0, 6.0))),
            _ => {}
        }
        let run_out = cruise * cruise / (2.0 * braking);
        let is_braking = |along| stops.iter().any(|&from| (from..from + run_out).contains(&along));
        let drive = road.drive(entry, braking, |_, along| if is_braking(along) { 1.0 } else { cruise });
        let done = |step: Option<(f64, f64)>, time| step.map_or(0.0, |(start, seconds)| steered(time, start, seconds));
        road.report(stage, number, 1.0, &drive, |time| LANE * (done(back, time) - done(out, time)));
    }
    // Three make a hazard. Noise and loss may hide a manoeuvre or two.
    reactions.sort_by(f64::total_cmp);
    if let [_, _, third, _, fifth, ..] = reactions[..] {
        stage.plant_near("RoadHazard", third - 3.0..fifth + 15.0, json!({}), road.place(spot, 0.0), 60.0);
    }
}

const LENGTH: f64 = 800.0;
const SECONDS: f64 = 600.0;
