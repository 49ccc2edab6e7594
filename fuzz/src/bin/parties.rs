//! The program for [`oubliette_fuzz::parties`].

#![cfg_attr(fuzzing, no_main)]

oubliette_fuzz::program!(parties);
