use rand::seq::SliceRandom;
use serde_json::json;

use crate::plane::ahead;
use crate::road::{LANE, Road, entries, steered};
use crate::stage::Stage;

#[derive(Clone, Copy, PartialEq)]
enum Scene {
    /// All slow down, and those in the blocked lane leave it: to the right if this is 1, to the left if it is -1.
    Wreck(f64),
    /// All slow down to look at the other carriageway, and keep their lanes.
    Onlookers,
    /// All slow down, and some change lanes, now one way and now the other.
    Weaving,
    /// Many change lanes at full speed.
    Exit,
    /// All slow down for a bend.
    Bend,
}

pub fn play(stage: &mut Stage) {
    stage
        .tell("Wrecks block a lane of two roads. Elsewhere drivers slow down to look, weave in a jam, or take an exit");
    let mut scenes = [Scene::Wreck(-1.0), Scene::Wreck(1.0), Scene::Weaving, Scene::Exit, Scene::Bend];
    scenes.shuffle(&mut stage.random);
    let (north, mut begins) = (stage.between(0.0, 360.0), stage.between(20.0, 40.0));
    for (number, scene) in scenes.into_iter().enumerate() {
        let heading = north + 72.0 * number as f64;
        let turn = if scene == Scene::Bend { stage.between(30.0, 90.0) } else { 0.0 };
        let bend = |along: f64| heading + turn * ((along - SPOT + 100.0) / 100.0).clamp(0.0, 1.0);
        let road = Road::winding(format!("road{number}"), ahead((0.0, 0.0), heading, 300.0), LENGTH, bend);
        traffic(stage, &road, scene, begins);
        if matches!(scene, Scene::Wreck(_)) {
            let back = Road::straight(format!("back{number}"), road.place(LENGTH, -15.0), heading + 180.0, LENGTH);
            traffic(stage, &back, Scene::Onlookers, begins);
            begins += stage.between(120.0, 180.0);
        }
    }
}

fn traffic(stage: &mut Stage, road: &Road, scene: Scene, begins: f64) {
    let mut changes = Vec::new();
    let headway = if scene == Scene::Onlookers { 25.0 } else { 11.0 };
    for (number, entry) in entries(stage, 0.0..SECONDS, headway).into_iter().enumerate() {
        let (cruise, crawl) = (stage.between(20.0, 27.0), stage.between(5.0, 8.0));
        let is_affected = (begins..begins + 240.0).contains(&entry);
        let slows = is_affected && scene != Scene::Exit;
        let wish = |_, along| if slows && (SPOT - 280.0..SPOT + 30.0).contains(&along) { crawl } else { cruise };
        let drive = road.drive(entry, stage.between(2.0, 3.0), wish);
        let (mut start, seconds) = (drive.passes(SPOT - stage.between(40.0, 100.0)), stage.between(3.0, 4.5));
        let side = match scene {
            Scene::Wreck(side) if is_affected && number % 3 != 0 => {
                changes.push(start + seconds);
                side
            }
            Scene::Weaving if is_affected => [-1.0, 1.0, 0.0][number % 3],
            Scene::Exit => 1.0,
            // Now and then, anyone overtakes.
            _ if !slows && number % 4 == 0 => {
                start = drive.passes(stage.between(0.0, LENGTH));
                -1.0
            }
            _ => 0.0,
        };
        road.report(stage, number, 1.0, &drive, |time| side * LANE * (steered(time, start, seconds) - 0.5));
    }
    // Five make an accident. Noise and loss may hide a lane change or two.
    changes.sort_by(f64::total_cmp);
    if let (Scene::Wreck(side), [_, _, _, _, fifth, _, seventh, ..]) = (scene, &changes[..]) {
        let fields = json!({"blocked": if side < 0.0 { "right" } else { "left" }});
        stage.plant_near("Accident", *fifth..seventh + 10.0, fields, road.place(SPOT, 0.0), 110.0);
    }
}

const LENGTH: f64 = 900.0;

/// Where on each road its scene is.
const SPOT: f64 = 550.0;

const SECONDS: f64 = 540.0;
