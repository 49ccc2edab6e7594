//! The program for [`oubliette_fuzz::plan`].

#![cfg_attr(fuzzing, no_main)]

oubliette_fuzz::program!(plan);
