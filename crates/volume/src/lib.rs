//! Shared blocks and their permissions. Internal to Oubliette: depend on `oubliette` instead.
