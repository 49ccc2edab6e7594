//! Documents and their index. Internal to Oubliette: depend on `oubliette` instead.
