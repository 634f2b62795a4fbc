//! The roles' real cores on a real data folder, joined by calls, with a clock that jumps.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use throng_balancer::{Balancer, Periods};
use throng_engine::{Message, Plan};
use throng_epl::StreamId;
use throng_gateway::{Commit, Gateway, Limits, Opened};
use throng_member::Archive;
use throng_model::Time;
use throng_node::{Errand, Node};
use throng_repo::{Bundle, Choice, Repository, Rules};
use throng_slicing::wire::{Assignment, Digest, GatewayState, Member, Role};
use throng_slicing::{Directory, Layout, Seen, Watch};
use throng_store::log::{Log, Reader, Retention};

pub struct Deployment {
    pub now: Time,
    pub gateway: Gateway<(), Reader>,
    pub nodes: Vec<Node<()>>,
    pub balancer: Balancer,
    pub watch: Watch<()>,
    pub results: Vec<Message>,
    log: Log,
    archive: Archive,
    rules: (Digest, Arc<Layout>),
}

pub const STEP: i64 = 50;

impl Deployment {
    /// The store must hold the rules. Their outputs are watched from `given` on.
    pub async fn start(host: &Repository, digest: Digest, nodes: u64, given: Option<Time>, now: Time) -> Self {
        let (archive, log, rules) = (archive(host), log(host), rules(host, digest).await);
        let outputs = rules.outputs.iter().map(|&stream| rules.program.name(stream).to_owned()).collect();
        // Members that start later have other ids.
        let directory = |number, name: &str| Directory::new(now as u64 + number, Member::new(name.into(), 0, now));
        let kept = log.kept().unwrap().into_iter().map(Result::unwrap).collect();
        let opened = Opened { journal: log.reader(), end: log.end(), reached: log.reached(), kept };
        let state = GatewayState { log: log.id, ..Default::default() };
        Deployment {
            now,
            gateway: Gateway::new(directory(0, GATEWAY), state, LIMITS, opened).unwrap(),
            nodes: (1..=nodes).map(|number| Node::new(directory(2 + number, &format!("node-{number}")))).collect(),
            balancer: Balancer::new(directory(1, "balancer"), PERIODS),
            watch: Watch::new(directory(2, "watch"), outputs, given),
            results: Vec::new(),
            log,
            archive,
            rules: (digest, Arc::new(Layout::new(plan(&rules, true)))),
        }
    }

    pub fn assignment(&self) -> &Assignment {
        self.balancer.directory.assignment().expect("an assignment")
    }

    pub fn stream(&self, name: &str) -> StreamId {
        self.rules.1.plan.program.stream_named(name).unwrap()
    }

    pub async fn run_until(&mut self, is_done: impl Fn(&Self) -> bool) {
        let deadline = self.now + PATIENCE;
        while !is_done(self) {
            assert!(self.now < deadline, "the deployment is stuck: {:#?}", self.assignment());
            self.step().await;
        }
    }

    pub async fn step(&mut self) {
        self.now += STEP;
        self.announce();
        self.balance().await;
        self.gateway.tick(self.now);
        if let Some(Commit { files, block }) = self.gateway.commit(self.now) {
            files.iter().for_each(|(name, content)| self.log.keep(name, content.as_deref()).unwrap());
            self.log.append(block.time(), &block.to_bytes()).unwrap();
            self.gateway.committed(Ok(self.log.end()), self.now);
        }
        while self.gateway.work() | self.work().await | self.deliver() {}
        for seen in self.watch.poll() {
            match seen {
                Seen::Events(events) => self.results.extend(events),
                Seen::Rules(..) | Seen::Begun => {}
                Seen::Gap(..) | Seen::Flaw(_) | Seen::CutOff => panic!("the watcher was told of {seen:?}"),
            }
        }
    }

    fn announce(&mut self) {
        let (gateway, watch) = (self.gateway.announcement(self.now), self.watch.announcement(Role::Watcher));
        let mut members = vec![gateway, self.balancer.announcement(), watch];
        members.extend(self.nodes.iter_mut().map(Node::announcement));
        members.iter().filter_map(Member::node).for_each(|node| assert_eq!(node.unusable, ""));
        let (ids, (digest, layout)) = (Vec::from_iter(self.directories().map(|own| own.id)), self.rules.clone());
        for own in self.directories() {
            let me = own.id;
            let others = ids.iter().zip(&members).filter(|(id, _)| **id != me);
            others.for_each(|(&id, member)| own.observe(id, member.clone()));
            if own.wanted().contains(&digest) && own.layout(digest).is_none() {
                own.learn(digest, Ok(layout.clone()));
            }
        }
    }

    async fn balance(&mut self) {
        if self.balancer.must_look() {
            self.balancer.found(self.archive.latest().await.unwrap());
        }
        if let Some((after, next)) = self.balancer.decide(self.now) {
            let is_first = self.archive.succeed(after, &next).await.unwrap();
            self.archive.sweep(&next, self.now).await.unwrap();
            self.balancer.written(next, Ok(is_first), self.now);
        }
    }

    /// Says whether any node did anything.
    async fn work(&mut self) -> bool {
        let mut busy = false;
        for node in &mut self.nodes {
            busy |= node.work(|| 0);
            while let Some(errand) = node.errands.pop_front() {
                match errand {
                    Errand::Store(id, state) => {
                        self.archive.put_state(id, throng_member::encode(&state)).await.unwrap();
                        node.stored(id, Ok(()));
                    }
                    Errand::Fetch { epoch, states } => {
                        let mut fetched = BTreeMap::new();
                        for id in states {
                            fetched.insert(id, self.archive.state(id).await.unwrap());
                        }
                        node.fetched(epoch, Ok(fetched), self.now);
                    }
                }
            }
        }
        busy
    }

    /// Says whether there was any mail.
    fn deliver(&mut self) -> bool {
        let mail = self.directories().flat_map(|own| std::iter::from_fn(|| own.mail.next(|_| false)));
        let mail = Vec::from_iter(mail);
        let had_any = !mail.is_empty();
        for ((to, _), batch) in mail {
            match self.nodes.iter_mut().find(|node| node.directory.id == to) {
                Some(node) => node.receive(batch, ()),
                None if to == self.gateway.directory.id => self.gateway.receive(&batch),
                None if to == self.watch.directory.id => self.watch.receive(batch, ()),
                None => {}
            }
        }
        had_any
    }

    fn directories(&mut self) -> impl Iterator<Item = &mut Directory> {
        let singles = [&mut self.gateway.directory, &mut self.balancer.directory, &mut self.watch.directory];
        singles.into_iter().chain(self.nodes.iter_mut().map(|node| &mut node.directory))
    }
}

/// A repository with no rules, so that they can only come from the store.
pub fn host(folder: &Path) -> Repository {
    let keep = ["P", "Q", "LateEvent"].map(|kind| format!("history.keep.{kind} = 'forever'\n")).concat();
    std::fs::write(folder.join("throng.toml"), format!("version = 1\nnetworks = []\n{keep}")).unwrap();
    Repository::open(folder).unwrap()
}

pub fn archive(host: &Repository) -> Archive {
    Archive::open(&host.checkpoint_store().unwrap()).unwrap()
}

pub fn log(host: &Repository) -> Log {
    let folder = host.data_folder().unwrap().join("logs").join(GATEWAY);
    Log::open(&folder, Retention { age: 86_400_000, bytes: LIMITS.max_log }).unwrap()
}

pub async fn rules(host: &Repository, digest: Digest) -> Rules {
    let bundle = Bundle::from_bytes(&archive(host).rules(digest).await.unwrap()).unwrap();
    assert_eq!(bundle.digest(), digest);
    host.with_bundle(&bundle).unwrap().rules(&Choice::default()).unwrap()
}

pub fn plan(rules: &Rules, optimize: bool) -> Arc<Plan> {
    Arc::new(Plan::new(rules.program.clone(), &Vec::from_iter(0..rules.program.streams.len()), optimize))
}

const GATEWAY: &str = "gateway-1";

const LIMITS: Limits = Limits { lateness: 1_000, max_ahead: 60_000, max_backlog: 1 << 20, max_log: 1 << 30 };
const PERIODS: Periods = Periods { checkpoint_every: 10_000, patience: 10_000, warm_up: 60_000, rotate_every: 60_000 };

/// In milliseconds of the clock that jumps.
const PATIENCE: i64 = 60_000;
