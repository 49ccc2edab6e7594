//! The program for [`oubliette_fuzz::search`].

#![cfg_attr(fuzzing, no_main)]

oubliette_fuzz::program!(search);
