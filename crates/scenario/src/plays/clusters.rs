use crate::party::{Party, strangers};
use crate::path::Path;
use crate::plane::ahead;
use crate::stage::Stage;

pub fn play(stage: &mut Stage) {
    stage.tell("Crowds gather, grow, meet, part and disperse. One is too small to count, and one too brief.");
    stage.settings += "[parameters.clusters]\nLIFECYCLE = true\n";
    strangers(stage, 20, 2_500.0, 1.0..1.6, END);
    growing(stage);
    meeting(stage);
    Party::in_disc(stage, "few", 12..17, 15.0).gather(stage, END, &Path::from(0.0, (500.0, 500.0)), 60.0..300.0);
    Party::in_disc(stage, "brief", 24..27, 15.0).gather(stage, END, &Path::from(0.0, (-500.0, 500.0)), 200.0..202.0);
}

fn growing(stage: &mut Stage) {
    let (square, start) = (Path::from(0.0, (-400.0, -100.0)), stage.between(10.0, 20.0));
    let (more, fewer, end) = (stage.between(110.0, 140.0), stage.between(230.0, 260.0), stage.between(340.0, 380.0));
    let (early, late) = (Party::in_disc(stage, "early", 25..29, 15.0), Party::in_disc(stage, "late", 22..26, 15.0));
    early.gather(stage, END, &square, start..end);
    late.gather(stage, END, &square, more..fewer);
    early.plant(stage, "ClusterFormed", start + 15.0..start + 45.0);
    early.and(&late).plant(stage, "ClusterGrew", more..more + 30.0);
    early.plant(stage, "ClusterShrank", fewer + 15.0..fewer + 50.0);
    early.plant(stage, "ClusterDispersed", end + 15.0..end + 45.0);
}

/// The smaller crowd walks over to the larger, and later back.
fn meeting(stage: &mut Stage) {
    let (square, heading) = ((400.0, -300.0), stage.between(0.0, 360.0));
    let (large, small) = (Party::in_disc(stage, "large", 32..37, 15.0), Party::in_disc(stage, "small", 24..28, 15.0));
    let (start, meet, part) = (stage.between(20.0, 40.0), stage.between(200.0, 220.0), stage.between(290.0, 310.0));
    let (corner, end) = (ahead(square, heading, 250.0), 480.0);
    let walk = Path::from(meet - 100.0, corner).reach(square, meet).reach(square, part).reach(corner, part + 100.0);
    large.gather(stage, END, &Path::from(0.0, square), start..end);
    small.gather(stage, END, &walk, start..end);
    for party in [&large, &small] {
        party.plant(stage, "ClusterFormed", start + 10.0..start + 45.0);
        party.plant(stage, "ClusterDispersed", end + 15.0..end + 45.0);
    }
    small.plant(stage, "ClusterMerged", meet - 45.0..meet + 15.0);
    large.and(&small).plant(stage, "ClusterGrew", meet - 45.0..meet + 15.0);
    large.plant(stage, "ClusterShrank", part + 25.0..part + 80.0);
    for kind in ["ClusterSplit", "ClusterFormed"] {
        small.plant(stage, kind, part + 40.0..part + 95.0);
    }
}

const END: f64 = 550.0;
