//! Volumes of shared blocks.
