//! Internal to Throng: simulated mobile nodes, on the real client.
