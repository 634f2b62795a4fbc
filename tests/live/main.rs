//! Deployments of real processes, with real DDS and real QUIC. `.ci/faults` runs the ignored tests.

mod deployment;
mod phone;
mod trial;

mod changes;
mod disks;
mod edge;
mod hosts;
mod members;
mod pins;
mod promise;
mod tables;
