//! The program for [`oubliette_fuzz::store`].

#![cfg_attr(fuzzing, no_main)]

oubliette_fuzz::program!(store);
