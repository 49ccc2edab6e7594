//! The program for [`oubliette_fuzz::proxy`].

#![cfg_attr(fuzzing, no_main)]

oubliette_fuzz::program!(proxy);
