//! The program for [`oubliette_fuzz::frames`].

#![cfg_attr(fuzzing, no_main)]

oubliette_fuzz::program!(frames);
