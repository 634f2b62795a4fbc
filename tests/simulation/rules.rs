//! Three versions of a repository, and what plain replay makes of an input.

use std::sync::Arc;

use throng_engine::{Engine, Message, Plan, Sink};
use throng_epl::{Program, StreamId};
use throng_model::{Order, Row, Time, Value};
use throng_repo::{Choice, Repository};
use throng_slicing::Layout;
use throng_slicing::wire::Digest;

/// By digest, from 1: as a deployment plans them, and as written.
pub struct Rules(Vec<(Arc<Layout>, Arc<Plan>)>);

/// An event in terms that all versions share.
pub type Outcome = (Order, String, Row);

pub const VERSIONS: u64 = 3;

/// These never change, and some of them never forget. `Share` hears of `Totals` by a short way and by a long one.
const LASTING: &str = "
    insert into Totals select id, count(*) as reports, sum(speed) as total from MNLocationReport group by id;
    insert into Surge select a.id as id, b.speed - a.speed as gain
        from pattern [every a=MNLocationReport(speed < 10) -> b=MNLocationReport(id = a.id, speed > 80)];
    insert into Busy select count(*) as reports from Totals#time(1 sec);
    insert into Share select t.id as id, b.reports as reports from Totals as t unidirectional, Busy#lastevent as b;
    insert into Traffic select count(*) as reports from MNLocationReport#time(5 sec) output snapshot every 2 sec;
    insert into Limited select r.id as id, l.top as top from MNLocationReport as r, limits as l where r.route = l.route;
";

impl Rules {
    pub fn new() -> Self {
        let plan = |version: u64| {
            let folder = tempfile::tempdir().unwrap();
            Repository::init(folder.path()).unwrap();
            let settings = format!(
                "[parameters.clusters]\nCN = 1\nMAX_AGE = '3s'\nD = {}
                [tables.limits]\nfile = 'limits.csv'\ncolumns = ['route string', 'top long']",
                [60, 60, 90][version as usize - 1]
            );
            let changing = format!(
                "insert into Fast select id, avg(speed) as mean from MNLocationReport#time({version} sec)
                group by id having avg(speed) > {};",
                40 + version * 10
            );
            for (name, text) in [
                ("throng.toml", settings.as_str()),
                ("limits.csv", "route,top\n"),
                ("networks/clusters/Lasting.epl", LASTING),
                ("networks/clusters/Fast.epl", &changing),
            ] {
                std::fs::write(folder.path().join(name), text).unwrap();
            }
            let repository = Repository::open(folder.path()).unwrap();
            let planned = |optimize| {
                let program = repository.rules(&Choice::default()).unwrap().program;
                let all = Vec::from_iter(0..program.streams.len());
                Arc::new(Plan::new(program, &all, optimize))
            };
            (Arc::new(Layout::new(planned(true))), planned(false))
        };
        Rules((1..=VERSIONS).map(plan).collect())
    }

    pub fn layout(&self, digest: Digest) -> Arc<Layout> {
        self.0[digest as usize - 1].0.clone()
    }

    pub fn program(&self, digest: Digest) -> &Program {
        &self.0[digest as usize - 1].1.program
    }

    pub fn table(&self, digest: Digest) -> StreamId {
        self.program(digest).stream_named("limits").unwrap()
    }

    /// One engine, with no slices and no rewrites. It gives the input too.
    pub fn replay(&self, digest: Digest, input: &[Message], start: Time, end: Time) -> Vec<Outcome> {
        let mut kept = Kept(self.program(digest), Vec::new());
        let mut engine = Engine::new(self.0[digest as usize - 1].1.clone(), start);
        for message in input.iter().filter(|message| message.order.at < end) {
            engine.advance(message.order.at, &mut kept);
            kept.emit(message);
            engine.push(message, &mut kept);
        }
        engine.advance(end, &mut kept);
        kept.1
    }
}

pub fn table_rows(top: i64) -> Row {
    Row::new([Value::Row(Row::new(["7".into(), Value::Int(top)]))])
}

struct Kept<'a>(&'a Program, Vec<Outcome>);

impl Sink for Kept<'_> {
    fn wants(&self, _: StreamId) -> bool {
        true
    }

    fn emit(&mut self, message: &Message) {
        self.1.extend(
            message.row.clone().map(|row| (message.order.clone(), self.0.name(message.stream).to_owned(), row)),
        );
    }
}
