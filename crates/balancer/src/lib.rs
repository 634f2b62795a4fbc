//! Internal to Throng: the balancer role.
