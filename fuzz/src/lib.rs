//! Fuzz targets for all that Oubliette decodes. Internal, and never published.
//!
//! Each target is a module with two functions. `run` takes one input, panics if a promise is broken,
//! and tells whether the product accepted all of it. `seeds` gives inputs that it accepts. They are
//! made by code, so they follow the formats as those change.
//!
//! The command and the runner have no library, so their decoders are included by their paths.
//!
//! The ordinary tests replay the seeds, and the inputs in `findings/TARGET` that once failed.

mod clinic;
mod disk;
mod edit;
mod records;
mod script;

pub mod blocks;
pub mod files;
pub mod formats;
pub mod frames;
pub mod home;
pub mod packs;
pub mod parties;
pub mod plan;
pub mod proxy;
pub mod search;
pub mod services;
pub mod statements;
pub mod store;

use std::path::PathBuf;
use std::{env, fs};

/// Makes the program for a target. Built without `cargo fuzz`, it replays the files that it is given.
#[macro_export]
macro_rules! program {
    ($target:ident) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(init: $crate::write_seeds($crate::$target::seeds), |input| {
            $crate::$target::run(input);
        });

        #[cfg(not(fuzzing))]
        fn main() -> std::io::Result<()> {
            for file in std::env::args_os().skip(1) {
                $crate::$target::run(&std::fs::read(file)?);
            }
            Ok(())
        }
    };
}

/// Puts the seeds in the corpus, which is the first folder among libFuzzer's arguments.
pub fn write_seeds(seeds: fn() -> Vec<Vec<u8>>) {
    if let Some(corpus) = env::args_os().skip(1).map(PathBuf::from).find(|path| path.is_dir()) {
        for (number, seed) in seeds().iter().enumerate() {
            fs::write(corpus.join(format!("seed-{number}")), seed).unwrap();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn replay(name: &str, run: fn(&[u8]) -> bool, seeds: &[Vec<u8>]) {
        let refused: Vec<_> = (0..seeds.len()).filter(|&at| !run(&seeds[at])).collect();
        assert!(refused.is_empty(), "seeds {refused:?} are refused");
        let findings = Path::new(env!("CARGO_MANIFEST_DIR")).join("findings").join(name);
        for file in fs::read_dir(findings).into_iter().flatten() {
            run(&fs::read(file.unwrap().path()).unwrap());
        }
    }

    macro_rules! replays {
        ($($target:ident)*) => {$(
            mod $target {
                #[test]
                fn seeds_are_accepted_and_findings_stay_mended() {
                    super::replay(stringify!($target), crate::$target::run, &crate::$target::seeds());
                }
            }
        )*};
    }

    replays!(blocks packs frames home files formats parties plan proxy search services statements store);
}
