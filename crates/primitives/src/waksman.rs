//! Permutation networks.
