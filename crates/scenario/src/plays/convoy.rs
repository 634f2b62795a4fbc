use crate::party::{Party, strangers, widening};
use crate::path::Path;
use crate::stage::Stage;

pub fn play(stage: &mut Stage) {
    stage
        .tell("Two convoys join, part and break up. Parked cars, a pair, a loose line and a brief bunch do not count.");
    strangers(stage, 25, 5_000.0, 6.0..14.0, END);
    let speed = stage.between(5.5, 6.5);
    let road = |north: f64| Path::from(0.0, (-2_500.0, north)).reach((END * speed - 2_500.0, north), END);
    let (front, back) = (column(stage, "front", 7..9, 55.0), column(stage, "back", 5..7, 55.0));
    let (meet, part, end) = (stage.between(190.0, 210.0), stage.between(440.0, 460.0), stage.between(700.0, 720.0));
    let behind = |time: f64, north: f64| (road(0.0).at(time).0 - 55.0 * front.0.len() as f64, north);
    let side_road = Path::from(0.0, behind(0.0, 500.0))
        .reach(behind(meet - 100.0, 500.0), meet - 100.0)
        .reach(behind(meet, 0.0), meet)
        .reach(behind(part, 0.0), part)
        .reach(behind(part + 100.0, -500.0), part + 100.0)
        .reach(behind(END, -500.0), END);
    for (party, way) in [(&front, &road(0.0)), (&back, &side_road)] {
        party.follow(stage, END, way, widening(end, 0.015));
        party.plant(stage, "ConvoyFormed", 120.0..160.0);
        party.plant(stage, "ConvoyDispersed", end + 80.0..end + 160.0);
    }
    back.plant(stage, "ConvoyMerged", meet + 30.0..meet + 75.0);
    front.and(&back).plant(stage, "ConvoyGrew", meet + 90.0..meet + 140.0);
    front.plant(stage, "ConvoyShrank", part + 60.0..part + 110.0);
    for kind in ["ConvoySplit", "ConvoyFormed"] {
        back.plant(stage, kind, part + 120.0..part + 165.0);
    }

    Party::in_disc(stage, "parked", 8..12, 30.0).follow(stage, END, &Path::from(0.0, (-1_400.0, -60.0)), |_| 1.0);
    column(stage, "pair", 2..3, 40.0).follow(stage, END, &road(1_000.0), |_| 1.0);
    column(stage, "loose", 4..6, 140.0).follow(stage, END, &road(1_500.0), |_| 1.0);
    column(stage, "brief", 4..5, 55.0).follow(stage, END, &road(-1_200.0), widening(20.0, 0.015));
}

/// It heads east.
fn column(stage: &mut Stage, name: &str, size: std::ops::Range<usize>, gap: f64) -> Party {
    Party::new(stage, name, size, |stage, number| (stage.between(-5.0, 5.0) - number * gap, 0.0))
}

const END: f64 = 880.0;
