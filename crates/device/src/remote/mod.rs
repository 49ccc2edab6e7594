//! The block protocol: a device on the other side of the enclave boundary.
