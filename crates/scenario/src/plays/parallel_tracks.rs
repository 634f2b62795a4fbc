use crate::party::{Party, strangers};
use crate::path::Path;
use crate::plane::ahead;
use crate::stage::Stage;

pub fn play(stage: &mut Stage) {
    stage.tell("Two lines of boats sweep abreast, fall in, part and fan out. Others differ in pace or in heading.");
    strangers(stage, 25, 5_000.0, 2.0..9.0, END);
    let (heading, speed) = (stage.between(0.0, 360.0), stage.between(3.5, 4.5));
    let (meet, part, end) = (stage.between(190.0, 210.0), stage.between(420.0, 440.0), stage.between(640.0, 660.0));
    let start = |aside: f64| ahead(ahead((0.0, 0.0), heading, -1_500.0), heading + 90.0, aside);
    // Each leg has its end, its turn from the common heading, and its share of the common speed.
    let sail = |stage: &mut Stage, party: &Party, aside: f64, legs: &dyn Fn(f64) -> Vec<(f64, f64, f64)>| {
        for (number, boat) in party.0.iter().enumerate() {
            let path =
                legs(number as f64).into_iter().fold(Path::from(0.0, start(aside)), |path, (until, turn, pace)| {
                    let (time, place) = path.end();
                    path.reach(ahead(place, heading + turn, speed * pace * (until - time)), until)
                });
            Party(vec![boat.clone()]).follow(stage, END, &path, |_| 1.0);
        }
    };
    let abreast = |stage: &mut Stage, name, size| {
        Party::new(stage, name, size, |_, number| ahead((0.0, 0.0), heading + 90.0, 120.0 * number))
    };
    let (large, small) = (abreast(stage, "large", 6..8), abreast(stage, "small", 4..6));
    let fan = |number: f64, pace: f64| (END, 40.0 * number - 100.0, pace);
    sail(stage, &large, 0.0, &|number| vec![(end, 0.0, 1.0), fan(number, 1.0)]);
    let (aside, joining) = (-150.0 - 120.0 * small.0.len() as f64 - meet * speed * 0.55, (meet, 30.0, 1.1));
    sail(stage, &small, aside, &|number| vec![joining, (part, 0.0, 1.0), (end, -30.0, 1.1), fan(number + 6.0, 1.5)]);
    for party in [&large, &small] {
        party.plant(stage, "ParallelFormed", 120.0..165.0);
        party.plant(stage, "ParallelDispersed", end + 30.0..end + 75.0);
    }
    small.plant(stage, "ParallelMerged", meet + 30.0..meet + 80.0);
    large.and(&small).plant(stage, "ParallelGrew", meet + 90.0..meet + 140.0);
    large.plant(stage, "ParallelShrank", part + 30.0..part + 80.0);
    for kind in ["ParallelSplit", "ParallelFormed"] {
        small.plant(stage, kind, part + 120.0..part + 170.0);
    }

    let [paces, headings, pair] =
        [("pace", 4..5), ("fan", 4..5), ("pair", 2..3)].map(|(n, size)| abreast(stage, n, size));
    sail(stage, &paces, 1_700.0, &|number| vec![(END, 0.0, 0.6 * 1.25_f64.powf(number))]);
    sail(stage, &headings, -2_800.0, &|number| vec![(END, 18.0 * number - 90.0, 0.7)]);
    sail(stage, &pair, 2_900.0, &|_| vec![(END, 0.0, 1.0)]);
}

const END: f64 = 750.0;
