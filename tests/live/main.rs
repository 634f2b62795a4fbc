//! Deployments on loopback: real processes, real DDS and real QUIC.

mod deployment;
mod edge;
mod pins;
mod promise;
mod tables;
