//! The program for [`oubliette_fuzz::files`].

#![cfg_attr(fuzzing, no_main)]

oubliette_fuzz::program!(files);
