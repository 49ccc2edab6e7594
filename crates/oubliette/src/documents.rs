//! Documents, and searching them.
