//! Statements that are run many times.
