//! Internal to Throng: both ends of the mobile protocol, on QUIC.
