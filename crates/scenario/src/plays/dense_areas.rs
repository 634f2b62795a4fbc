use crate::party::{Party, strangers};
use crate::path::Path;
use crate::plane::ahead;
use crate::stage::Stage;

pub fn play(stage: &mut Stage) {
    stage.tell("A long queue forms, and a ring around a separate crowd. A thin queue and a brief crowd do not count.");
    strangers(stage, 20, 2_500.0, 1.0..1.6, END);
    queues(stage);
    rings(stage);
    let thin = Party::new(stage, "thin", 20..25, |_, number| (number * 18.0, 0.0));
    thin.gather(stage, END, &Path::from(0.0, (-200.0, 500.0)), 30.0..300.0);
    Party::in_disc(stage, "brief", 12..16, 12.0).gather(stage, END, &Path::from(0.0, (600.0, 400.0)), 200.0..225.0);
}

/// A short queue joins the end of a long one, and leaves again.
fn queues(stage: &mut Stage) {
    let (head, heading) = ((-500.0, -200.0), stage.between(0.0, 360.0));
    let [long, short] = [("long", 30..34), ("short", 22..26)]
        .map(|(name, size)| Party::new(stage, name, size, |_, number| ahead((0.0, 0.0), heading, number * STEP)));
    let tail = ahead(head, heading, long.0.len() as f64 * STEP);
    let (start, meet, part) = (stage.between(5.0, 15.0), stage.between(200.0, 220.0), stage.between(300.0, 320.0));
    let (aside, end) = (ahead(tail, heading, 150.0), 480.0);
    let walk = Path::from(meet - 75.0, aside).reach(tail, meet).reach(tail, part).reach(aside, part + 75.0);
    long.gather(stage, END, &Path::from(0.0, head), start..end);
    short.gather(stage, END, &walk, start..end);
    for party in [&long, &short] {
        life(stage, party, start, end);
    }
    short.plant(stage, "DenseAreaMerged", meet..meet + 50.0);
    long.and(&short).plant(stage, "DenseAreaGrew", meet..meet + 50.0);
    long.plant(stage, "DenseAreaShrank", part + 30.0..part + 70.0);
    for kind in ["DenseAreaSplit", "DenseAreaFormed"] {
        short.plant(stage, kind, part + 60.0..part + 100.0);
    }
}

fn rings(stage: &mut Stage) {
    let (centre, start, end) = (Path::from(0.0, (400.0, -300.0)), stage.between(0.0, 5.0), stage.between(200.0, 260.0));
    let ring = Party::new(stage, "ring", 90..91, |_, number| ahead((0.0, 0.0), number * 4.0, 70.0));
    for (party, end) in [(ring, end), (Party::in_disc(stage, "middle", 12..16, 10.0), end + 60.0)] {
        party.gather(stage, END, &centre, start..end);
        life(stage, &party, start, end);
    }
}

fn life(stage: &mut Stage, party: &Party, start: f64, end: f64) {
    party.plant(stage, "DenseAreaFormed", start + 50.0..start + 85.0);
    party.plant(stage, "DenseAreaDispersed", end + 25.0..end + 65.0);
}

/// Metres between the people in a queue.
const STEP: f64 = 4.0;

const END: f64 = 560.0;
