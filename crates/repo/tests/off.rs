//! Agents that are switched off.

mod common;

use common::{assert_says, open, repository};
use throng_repo::{Bundle, Choice, Error, Rules};

/// Of the network `n`, whose `Second` reads `First`. `inner` has the same agents, with `Second` off.
fn load(manifest: &str) -> Result<Rules, Error> {
    let (first, second) = ("insert into A select id from MNLocationReport", "insert into B select id from A");
    let folder = repository(&[
        ("throng.toml", "networks = ['n']"),
        ("networks/n/network.toml", manifest),
        ("networks/n/First.epl", first),
        ("networks/n/Second.epl", second),
        ("networks/inner/network.toml", "off = ['Second']"),
        ("networks/inner/First.epl", first),
        ("networks/inner/Second.epl", &format!("{second} where (")),
    ]);
    open(&folder, &[])?.rules(&Choice::default())
}

fn outputs(manifest: &str) -> Vec<String> {
    let rules = load(manifest).unwrap();
    rules.outputs.iter().map(|&stream| rules.program.name(stream).to_owned()).collect()
}

#[test]
fn an_agent_that_is_off_may_still_be_named() {
    assert_eq!(outputs(""), ["B"]);
    assert_eq!(outputs("off = ['Second']"), ["A"]);
    assert_eq!(outputs("off = ['Second']\noutputs = ['A', 'B']\npins.Second = ['vault']"), ["A"]);
    assert!(outputs("off = ['First', 'Second']\noutputs = ['B']").is_empty());
}

#[test]
fn it_is_off_wherever_its_network_is_used() {
    let used = "outputs = ['B', 'XA', 'XB']\nuse = [{ network = 'inner', prefix = 'X', pins.Second = ['vault'] }]";
    assert_eq!(outputs(used).len(), 2);
    assert_eq!(outputs(&format!("off = ['inner']\n{used}")), ["B"]);
}

#[test]
fn it_stays_off_in_a_bundle() {
    let source = repository(&[
        ("throng.toml", "networks = ['n']"),
        ("networks/n/network.toml", "use = [{ network = 'clusters' }]\noff = ['Alert']"),
        ("networks/n/Alert.epl", "insert into Alert select id from MNLocationReport"),
    ]);
    let bundle = Bundle::from_bytes(&open(&source, &[]).unwrap().bundle().unwrap().to_bytes()).unwrap();
    let rules = open(&repository(&[]), &[]).unwrap().with_bundle(&bundle).unwrap().rules(&Choice::default()).unwrap();
    assert_eq!(["ClusterList", "Alert"].map(|name| rules.program.stream_named(name).is_some()), [true, false]);
}

#[test]
fn a_parameter_switches_agents_on_and_a_missing_stream_points_to_it() {
    let manifest =
        |value| format!("switches.MORE = ['Second']\noutputs = ['A', 'B']\nparameters.MORE.default = {value}");
    assert_eq!(outputs(&manifest("true")), ["A", "B"]);
    assert_eq!(outputs(&manifest("false")), ["A"]);
    let rules = load(&manifest("false")).unwrap();
    assert!(rules.why_missing("B").unwrap().contains("--set MORE=true") && rules.why_missing("A").is_none());
    assert_says(load(&manifest("1")), &["network.toml:1:10", "must be a boolean parameter"]);
    assert_says(load(&manifest("true").replace("Second", "Secnd")), &["did you mean `Second`?"]);
}

#[test]
fn slips_are_still_found() {
    assert_says(load("\noff = ['Secnd']"), &["network.toml:2:8", "did you mean `Second`?"]);
    assert_says(load("off = ['First']"), &["Second.epl:1:30", "unknown stream `A`", "the agent `First` has it"]);
    assert_says(load("off = ['Second']\noutputs = ['C']"), &["network.toml:2:12", "no stream `C`"]);
}
