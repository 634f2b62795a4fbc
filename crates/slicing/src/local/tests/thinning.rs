//! A thinner changes no peak, however long the chains of rivals are and wherever the cuts lie.

use rand::SeedableRng;

use super::*;
use crate::cells::Region;

fn rules(order: &str) -> String {
    format!(
        "{SCHEMAS}{NOW};
         insert into Out select peaks(id, at: (lat, lon), within: 6, margin: min(r, 2), order_by: ({order})) as p
         from Now(v != 1)#instant where v != 2"
    )
}

/// In a square of 300 m, twice.
fn crowd(rng: &mut ChaCha8Rng, centre: [f64; 2], nodes: usize) -> Chunk {
    let mut chunk = Chunk { tables: vec![Table::new(5); 2], clock: Some(5_000), ..Chunk::default() };
    for event in 0..2 * nodes {
        let [north, east] = [0; 2].map(|_| rng.random_range(-150.0..150.0) / METRES_PER_DEGREE);
        let lon = (centre[1] + east / centre[0].to_radians().cos() + 180.0).rem_euclid(360.0) - 180.0;
        let [lat, lon, r] = [centre[0] + north, lon, rng.random_range(-1.0..4.0)].map(Value::Float);
        let row = [format!("n{}", event % nodes).as_str().into(), lat, lon, r, Value::Int(rng.random_range(0..50))];
        chunk.tables[0].push(&row.map(|value| if rng.random_ratio(1, 100) { Value::Null } else { value }));
        chunk.types.push(0);
        chunk.times.push(1 + 1_000 * (event / nodes) as i64);
    }
    chunk
}

fn layout(order: &str) -> (Arc<Layout>, Vec<StreamId>) {
    let program = compile(&rules(order)).unwrap_or_else(|error| panic!("{error}"));
    let watched = vec![program.stream_named("Out").unwrap()];
    (Arc::new(Layout::new(Arc::new(Plan::new(program, &watched, true)))), watched)
}

fn dividing(cells: crate::Cells, chunk: &Chunk, slices: usize) -> Cuts {
    Cuts::dividing(chunk.events().filter_map(|(_, _, row)| cells.code(position(&row))).collect(), slices)
}

fn position(row: &Row) -> [f64; 2] {
    [1, 2].map(|field| row[field].as_f64().unwrap_or(f64::NAN))
}

#[test]
fn thinned_rows_have_the_same_peaks() {
    for seed in 0..seeds(12) {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        // Ranks that follow the map make chains from one edge to the other.
        let (layout, watched) = layout(["lat desc", "lon, id", "v desc, id"][seed as usize % 3]);
        let centre = [[0.0, 0.0], [89.99, 0.0], [-16.8, 180.0], [-22.97, -43.18]][seed as usize % 4];
        let input = crowd(rng, centre, 2_000);
        let [mut expected, mut got] = [0; 2].map(|_| Results(watched.clone(), Vec::new()));
        Engine::new(layout.plan.clone(), 0).feed(&input, &mut expected);
        let (mut local, mut cuts) = (Local::new(layout.clone(), 3, watched, 0), cut(&layout, 3, None));
        let Kind::Thinner(thinner) = &layout.stages[1].kind else { panic!("{:?}", layout.stages[1].kind) };
        cuts[1] = dividing(thinner.cells, &input, rng.random_range(2..9));
        local.recut(cuts, carry);
        local.next_cut = u64::MAX;
        local.feed(&input, &mut got);
        assert_eq!(local.finish(&mut got), Ok(Vec::new()));
        assert!(expected.1.len() > 2 && got.1 == expected.1, "seed {seed}");
    }
}

#[test]
fn what_events_fire_is_not_thinned() {
    let rules = "insert into Counted select id, last(lat) as lat, last(lon) as lon from P group by id;
        insert into Out select peaks(id, at: (lat, lon), within: 6) as p from Counted#instant";
    let program = compile(&format!("{SCHEMAS}{rules}")).unwrap_or_else(|error| panic!("{error}"));
    let watched = [program.stream_named("Out").unwrap()];
    let stages = Layout::new(Arc::new(Plan::new(program, &watched, true))).stages;
    assert!(matches!([&stages[0].kind, &stages[1].kind], [Kind::Keyed(_), Kind::Global(..)]));
}

#[test]
fn little_but_the_peaks_is_left() {
    let (layout, _) = layout("v desc, id");
    let Kind::Thinner(thinner) = &layout.stages[1].kind else { panic!("{:?}", layout.stages[1].kind) };
    let input = crowd(&mut ChaCha8Rng::seed_from_u64(1), [40.0, 3.0], 5_000);
    let message = |(_, stream, row)| Message { stream, order: Order::frontier(0), row: Some(row) };
    let messages: Vec<_> = input.events().map(message).collect();
    let left = |slices| {
        let (cuts, mut left) = (dividing(thinner.cells, &input, slices), 0);
        for region in (0..cuts.slices()).map(|slice| Region { cells: thinner.cells, cuts: cuts.clone(), slice }) {
            let is_seen = |it: &&Message| it.row.iter().any(|row| throng_engine::Area::sees(&region, position(row)));
            thinner.thin(&region, &Vec::from_iter(messages.iter().filter(is_seen).cloned()), |_| left += 1);
        }
        left
    };
    let (by_one, by_four) = (left(1), left(4));
    assert!(by_one < messages.len() / 5 && by_four < by_one * 11 / 10, "{by_one} and {by_four}");
}
