//! Deployments of real processes, with real DDS and real QUIC. `.ci/faults` and `.ci/connectors` run the ignored tests.

mod deployment;
mod http;
#[allow(dead_code, reason = "the bus's tests use the rest")]
#[path = "../../crates/bus/tests/namespaces/network.rs"]
mod network;
mod phone;
mod trial;

mod api;
mod attachment;
mod cellular;
mod changes;
mod connectors;
mod disks;
mod downlink;
mod edge;
mod geofence;
mod history;
mod hosts;
mod hybrid;
mod members;
mod monitoring;
mod moving;
mod pins;
mod promise;
mod queries_api;
mod security;
mod sim;
mod tables;
mod trackers;
