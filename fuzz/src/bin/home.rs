//! The program for [`oubliette_fuzz::home`].

#![cfg_attr(fuzzing, no_main)]

oubliette_fuzz::program!(home);
