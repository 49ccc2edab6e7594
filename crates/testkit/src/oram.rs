//! The model, trace and memcheck tests that every ORAM must pass.
