//! The program for [`oubliette_fuzz::sql`].

#![cfg_attr(fuzzing, no_main)]

oubliette_fuzz::program!(sql);
