//! The stored events of all hosts, as input for rules. Internal to Throng: not a stable API.
