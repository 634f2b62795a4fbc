//! A play for each network of the library. Each plants clear hits and near misses, and knows nothing of the rules.

mod accidents;
mod bottleneck;
mod bunching;
mod chasing;
mod clusters;
mod convoy;
mod dense_areas;
mod flock;
mod geofence;
mod hazard;
mod parallel_tracks;
mod proximity;
mod rfid_library;
mod schedule;
mod stop_crowding;
mod tracker_health;
mod unattended_bag;

use crate::stage::Stage;

type Play = fn(&mut Stage);

pub const PLAYS: &[(&str, Play)] = &[
    ("accidents", accidents::play),
    ("bottleneck", bottleneck::play),
    ("bunching", bunching::play),
    ("chasing", chasing::play),
    ("clusters", clusters::play),
    ("convoy", convoy::play),
    ("dense-areas", dense_areas::play),
    ("flock", flock::play),
    ("geofence", geofence::play),
    ("hazard", hazard::play),
    ("parallel-tracks", parallel_tracks::play),
    ("proximity", proximity::play),
    ("rfid-library", rfid_library::play),
    ("schedule", schedule::play),
    ("stop-crowding", stop_crowding::play),
    ("tracker-health", tracker_health::play),
    ("unattended-bag", unattended_bag::play),
];
