//! `throng library`, and `throng sim scenario --write`.

use serde_json::{Value, json};

use crate::{folder, repository, throng};

const PACE: [(&str, &str); 3] = [
    ("networks/pace/Fast.epl", "insert into Fast select id from MNLocationReport(speed > TOP);"),
    (
        "networks/pace/network.toml",
        r#"description = "Nodes that go \u001b[2Jtoo fast"
        outputs = ["Fast"]
        parameters.TOP = { type = "number", default = 30, meaning = "The most that is allowed" }
        tables.limits = { file = "limits.csv", columns = ["top double"] }"#,
    ),
    ("networks/README.md", "No network."),
];

#[test]
fn the_networks_of_the_repository_and_the_library_are_listed_with_their_parameters() {
    let repo = repository(&PACE);
    std::fs::remove_dir_all(repo.path().join("networks/clusters")).unwrap();
    let listing = throng(repo.path(), "library --json").lines().remove(0);
    let named = |name: &str| listing["networks"].as_array().unwrap().iter().find(|one| one["name"] == name).unwrap();
    let top = json!([{"name": "TOP", "type": "number", "default": "30", "meaning": "The most that is allowed"}]);
    assert_eq!(["parameters", "outputs"].map(|key| &named("pace")[key]), [&top, &json!(["Fast"])]);
    for key in ["scenario", "in_library"] {
        assert_eq!([&named("pace")[key], &named("clusters")[key]], [false, true]);
    }
    assert!(throng_scenario::names().all(|name| named(name)["scenario"] == true));

    let (all, one) = (throng(repo.path(), "library").stdout, throng(repo.path(), "library pace").stdout);
    let summary = "pace: Nodes that go  [2Jtoo fast\n  TOP  number  30  The most that is allowed\n";
    assert!(all.contains(summary) && all.contains("clusters: ") && one.starts_with(summary), "{all}");
    for part in ["Outputs: Fast", "Agents: Fast", "Table: limits (top double), from limits.csv", "run --use pace"] {
        assert!(one.contains(part), "{one}");
    }
    assert!(!one.contains("demo") && throng(repo.path(), "library pace --rules").stdout.contains(PACE[0].1));
    throng(repo.path(), "library pase").failed_saying(&["no network `pase`", "did you mean `pace`"]);
}

#[test]
fn all_that_the_library_has_is_described() {
    let listing = throng(folder(&[]).path(), "library --json").lines().remove(0);
    let says = |text: &Value| text.as_str().is_some_and(|text| !text.is_empty());
    for network in listing["networks"].as_array().unwrap() {
        assert!(says(&network["description"]) && says(&network["outputs"][0]), "{network}");
        assert!(network["parameters"].as_array().unwrap().iter().all(|one| says(&one["meaning"])), "{network}");
    }
}

#[test]
fn a_network_is_copied_with_its_tests_and_never_over_another() {
    let repo = folder(&[("throng.toml", "")]);
    assert_eq!(throng(repo.path(), "library vessels --copy").code, Some(0));
    assert!(throng(repo.path(), "test").stdout.contains("vessels/mistyped"));
    throng(repo.path(), "library vessels --copy").failed_saying(&["has it already"]);
    throng(folder(&[]).path(), "library vessels --copy").failed_saying(&["throng init"]);
}

#[test]
fn a_scenario_is_written_as_its_seed_says_and_overwrites_nothing() {
    let folder = folder(&[("truth.jsonl", "mine")]);
    let read = |path: &str| std::fs::read_to_string(folder.path().join(path)).unwrap();
    let write = |name: &str, options: &str| {
        assert_eq!(throng(folder.path(), &format!("sim scenario convoy --write {name} {options}")).code, Some(0));
        read(&format!("{name}/input.jsonl"))
    };
    let usual = write("a", "");
    assert!(usual == write("b", "--seed 1 --noise 5 --loss 0.05") && usual != write("c", "--seed 2"));
    assert!(write("d", "--noise 0 --loss 0").lines().count() > usual.lines().count());
    assert!(write("e", "--start 2030-01-01").contains(r#""ts":18934560"#) && usual.contains(r#""ts":170000004"#));
    assert!(!throng(folder.path(), "run --repo a --input a/input.jsonl").lines().is_empty());

    throng(folder.path(), "sim scenario convoy --write .").failed_saying(&["truth.jsonl exists already"]);
    assert!(read("truth.jsonl") == "mine" && !folder.path().join("throng.toml").exists());
    for slip in ["convoi --write f", "convoy --write f --loss 5", "convoy --write f --record g"] {
        assert_eq!(throng(folder.path(), &format!("sim scenario {slip}")).code, Some(2));
    }
}
