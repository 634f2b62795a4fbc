//! Internal to Throng: the gateway role.
