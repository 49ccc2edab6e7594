//! Verifying, backing up, restoring and rekeying.
