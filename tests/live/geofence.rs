//! The network `geofence`, while its fences change and the deployment restarts.

use serde_json::{Value, json};
use throng_client::{LocationReport, Timestamp, Verdict};
use throng_model::time::now;

use crate::deployment::Deployment;
use crate::phone::Phone;

/// Squares of one degree, by their names and western sides.
fn fences(squares: &[(&str, u8)]) -> String {
    let feature = |&(name, west): &(&str, u8)| {
        let ring = [[west, 1], [west + 1, 1], [west + 1, 2], [west, 2], [west, 1]];
        json!({"type": "Feature", "properties": {"name": name}, "geometry": {"type": "Polygon", "coordinates": [ring]}})
    };
    json!({"type": "FeatureCollection", "features": Vec::from_iter(squares.iter().map(feature))}).to_string()
}

fn report(deployment: &Deployment, fixes: &[(&str, f64)]) {
    let phone = Phone::new(deployment, "gateway-1");
    for &(id, lon) in fixes {
        assert_eq!(phone.send(LocationReport::new(id, Timestamp::from_millis(now()), 1.5, lon)), Verdict::OnTime);
    }
}

fn brief(line: &Value) -> String {
    [&line["type"], &line["event"]["id"], &line["event"]["fence"]].map(|part| part.as_str().unwrap()).join(" ")
}

#[test]
fn neither_a_new_fence_nor_a_restart_is_an_entry() {
    const TYPES: &str = "FenceEntered FenceExited FenceFound FenceLost";
    let files = [("throng.toml", "networks = ['geofence']"), ("tables/fences.geojson", &fences(&[("depot", 1)]))];
    let mut deployment = Deployment::new(&files);
    deployment.add("gateway-1 node-1 balancer-1");
    let watch = deployment.watch(TYPES);
    report(&deployment, &[("car", 5.5), ("van", 1.5)]);
    assert_eq!(brief(&watch.event()), "FenceEntered van depot");

    deployment.write("tables/fences.geojson", &fences(&[("depot", 1), ("drawn", 5)]));
    deployment.status_when(|status| status["tables"][0]["versions"] == 2);
    report(&deployment, &[("car", 5.5)]);
    assert_eq!(brief(&watch.event()), "FenceFound car drawn");

    deployment.kill("gateway-1 node-1 balancer-1");
    deployment.add("gateway-1 node-1 balancer-1");
    deployment.write("tables/fences.geojson", &fences(&[("depot", 1), ("drawn", 7), ("other", 9)]));
    deployment.status_when(|status| status["tables"][0]["rows"] == 3);
    report(&deployment, &[("van", 1.5), ("car", 5.5), ("van", 3.0)]);
    assert_eq!([(); 2].map(|()| brief(&watch.event())), ["FenceLost car drawn", "FenceExited van depot"]);
}
