use throng_epl::Program;

use super::*;

/// Two gateways hold one graph from time 0.
fn shared() -> (Graphs, impl Fn() -> Vec<Order>) {
    let (runner, orders) = Runner::idle();
    let network = Network { plan: Arc::new(Plan::new(Program::default(), &[], true)), outputs: Vec::new() };
    let offers = BTreeMap::from([(1, Offer { networks: [("near".into(), network)].into(), max_graphs: 1 })]);
    let (network, urgent) = ("near".into(), true);
    let need = GraphNeed { rules: 1, network, lat: 1.0, lon: 1.0, radius: 500.0, earliest: 0, from: 0, urgent };
    let mut graphs = Graphs::run_by(runner);
    for holder in [(1, 1), (2, 1)] {
        graphs.take(holder, Demand::Hold(need.clone()), &offers, 0);
    }
    assert!(matches!(Vec::from_iter(orders.try_iter())[..], [Order::Start { .. }]));
    (graphs, move || orders.try_iter().collect())
}

#[test]
fn the_end_of_its_last_lease_alone_frees_a_graph() {
    let (mut graphs, orders) = shared();
    graphs.take((2, 1), Demand::Renew, &BTreeMap::new(), 1_000);
    for (now, running, holds) in [(LEASE - 1, 1, 2), (LEASE, 1, 1), (LEASE + 1_000, 0, 0)] {
        assert!(orders().is_empty());
        graphs.expire(now);
        assert_eq!((graphs.counts().running, graphs.counts().holds), (running, holds));
    }
    assert!(matches!(orders()[..], [Order::Stop(_)]));

    // A gateway that was only held up learns that it must place the graph again.
    graphs.take((1, 1), Demand::Renew, &BTreeMap::new(), 2 * LEASE);
    assert_eq!(graphs.notes[&1], [Note::Reply { hold: 1, reply: Reply::Lapsed }]);
}

#[test]
fn a_user_who_leaves_a_shared_graph_takes_its_survey_back() {
    let (mut graphs, orders) = shared();
    for demand in [Demand::Survey { radius: 700.0, from: 0 }, Demand::Release] {
        graphs.take((1, 1), demand, &BTreeMap::new(), 0);
    }
    assert!(matches!(orders()[..], [Order::Survey { holder: (1, 1), .. }, Order::Leave((1, 1))]));
}
