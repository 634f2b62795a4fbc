//! Internal to Throng: the processing node role.
