//! The program for [`oubliette_fuzz::blocks`].

#![cfg_attr(fuzzing, no_main)]

oubliette_fuzz::program!(blocks);
