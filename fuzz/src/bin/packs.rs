//! The program for [`oubliette_fuzz::packs`].

#![cfg_attr(fuzzing, no_main)]

oubliette_fuzz::program!(packs);
