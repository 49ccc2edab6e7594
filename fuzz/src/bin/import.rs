//! The program for [`oubliette_fuzz::import`].

#![cfg_attr(fuzzing, no_main)]

oubliette_fuzz::program!(import);
