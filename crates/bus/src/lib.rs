//! Internal to Throng: typed, lossless messaging on DDS.
