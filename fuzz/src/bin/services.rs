//! The program for [`oubliette_fuzz::services`].

#![cfg_attr(fuzzing, no_main)]

oubliette_fuzz::program!(services);
