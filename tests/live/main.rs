//! Deployments on loopback: real processes, real DDS and real QUIC. Also the roles' cores, joined by queues.

mod cores;
mod deployment;
mod edge;
mod pins;
mod promise;
mod tables;
