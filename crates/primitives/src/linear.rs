//! The ORAM that touches every block on every access.
