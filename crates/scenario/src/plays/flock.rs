use crate::party::{Party, strangers, widening};
use crate::path::Path;
use crate::plane::ahead;
use crate::stage::Stage;

pub fn play(stage: &mut Stage) {
    stage.tell("Two walking tours join, part and scatter. A long file, a trio and people who stand do not count.");
    strangers(stage, 30, 1_500.0, 2.0..3.0, END);
    let (heading, speed) = (stage.between(60.0, 120.0), stage.between(1.2, 1.5));
    let at = |time: f64, aside: f64| ahead(ahead((-600.0, 0.0), heading, speed * time), heading + 90.0, aside);
    let lane = |aside: f64| Path::from(0.0, at(0.0, aside)).reach(at(END, aside), END);
    let (large, small) = (tour(stage, "large", 8..10), tour(stage, "small", 6..8));
    let (meet, part, end) = (stage.between(230.0, 250.0), stage.between(440.0, 460.0), stage.between(680.0, 700.0));
    let detour = [(meet - 100.0, 120.0), (meet, 0.0), (part, 0.0), (part + 100.0, -120.0), (END, -120.0)];
    let detour =
        detour.into_iter().fold(Path::from(0.0, at(0.0, 120.0)), |path, (t, aside)| path.reach(at(t, aside), t));
    for (party, way) in [(&large, &lane(0.0)), (&small, &detour)] {
        party.follow(stage, END, way, widening(end, 0.2));
        party.plant(stage, "FlockFormed", 120.0..165.0);
        party.plant(stage, "FlockDispersed", end + 30.0..end + 160.0);
    }
    small.plant(stage, "FlockMerged", meet - 40.0..meet + 40.0);
    large.and(&small).plant(stage, "FlockGrew", meet + 40.0..meet + 110.0);
    large.plant(stage, "FlockShrank", part + 35.0..part + 100.0);
    for kind in ["FlockSplit", "FlockFormed"] {
        small.plant(stage, kind, part + 130.0..part + 200.0);
    }

    let file = Party::new(stage, "file", 8..11, |_, number| ahead((0.0, 0.0), heading, -26.0 * number));
    file.follow(stage, END, &lane(350.0), |_| 1.0);
    Party::in_disc(stage, "trio", 3..4, 8.0).follow(stage, END, &lane(-350.0), |_| 1.0);
    Party::in_disc(stage, "standing", 6..9, 8.0).follow(stage, END, &Path::from(0.0, at(100.0, 15.0)), |_| 1.0);
}

/// Each stands to another side of its middle. So none of them stay together when it widens.
fn tour(stage: &mut Stage, name: &str, size: std::ops::Range<usize>) -> Party {
    Party::new(stage, name, size, |stage, number| ahead((0.0, 0.0), GOLDEN_ANGLE * number, stage.between(5.0, 9.0)))
}

const GOLDEN_ANGLE: f64 = 137.5;

const END: f64 = 870.0;
