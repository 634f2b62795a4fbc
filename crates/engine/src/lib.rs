//! Internal to Throng: plans, rewrites and operators.
