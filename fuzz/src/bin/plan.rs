//! The program for [`oubliette_fuzz::plan`].

#![cfg_attr(fuzzing, no_main)]

oubliette_fuzz::program!(plan);

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_mutator!(|buffer: &mut [u8], len: usize, most: usize, dice: u32| {
    if !dice.is_multiple_of(3) {
        return libfuzzer_sys::fuzzer_mutate(buffer, len, most);
    }
    let stretched = oubliette_fuzz::plan::stretch(&buffer[..len], dice / 3);
    let len = stretched.len().min(most);
    buffer[..len].copy_from_slice(&stretched[..len]);
    len
});
