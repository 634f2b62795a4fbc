//! Finds the points that lie within reach of each other.
