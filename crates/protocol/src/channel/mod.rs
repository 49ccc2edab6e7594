//! The encrypted channel between a client and an enclave.
