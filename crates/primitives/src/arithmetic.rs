//! Division and floating-point arithmetic on secrets.
