//! The program for [`oubliette_fuzz::bucket`].

#![cfg_attr(fuzzing, no_main)]

oubliette_fuzz::program!(bucket);
