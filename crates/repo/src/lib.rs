//! Internal to Throng: loads and validates a configuration repository.
