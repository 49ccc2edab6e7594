//! Volumes beside the cipher floor.

fn main() {}
