//! The program for [`oubliette_fuzz::statements`].

#![cfg_attr(fuzzing, no_main)]

oubliette_fuzz::program!(statements);
