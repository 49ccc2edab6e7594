//! A server with planted leaks, which the check by stepping must find. Never deploy it.
//!
//! Each request is two bytes: which leak, and the secret.

use std::hint::black_box;
use std::io::{Read, Result, Write};
use std::net::{TcpListener, TcpStream};
use std::{env, thread};

fn main() -> Result<()> {
    let address = env::args().skip_while(|argument| argument != "--listen").nth(1);
    let listener = TcpListener::bind(address.unwrap_or_default())?;
    eprintln!("listening on {}", listener.local_addr()?);
    for stream in listener.incoming() {
        thread::spawn(|| serve(stream?));
    }
    Ok(())
}

fn serve(mut stream: TcpStream) -> Result<()> {
    let table = black_box(vec![1_u8; 256]);
    let mut request = [0; 2];
    while stream.read_exact(&mut request).is_ok() {
        let [leak, secret] = request;
        let answer = match leak {
            b'b' if black_box(secret) > 100 => black_box(secret ^ 1),
            b'i' => table[usize::from(secret)],
            b's' => black_box(&black_box([1; 256]))[usize::from(secret)],
            #[cfg(target_arch = "x86_64")]
            b'g' => gather(&table, secret),
            b'd' => (black_box(1000) / u64::from(black_box(secret) | 1)) as u8,
            b'c' => black_box(table[..usize::from(secret)].to_vec()).len() as u8,
            _ => black_box(secret).wrapping_mul(table[7]),
        };
        stream.write_all(&[answer])?;
    }
    Ok(())
}

/// Reads at a secret index in just one lane of a vector.
#[cfg(target_arch = "x86_64")]
#[expect(unsafe_code, reason = "safe code has no way to ask for a gather")]
fn gather(table: &[u8], secret: u8) -> u8 {
    use std::arch::x86_64::{__m128i, _mm_i32gather_epi32, _mm_setr_epi32};
    assert!(is_x86_feature_detected!("avx2") && usize::from(secret) + 4 <= table.len());
    // SAFETY: the processor has AVX2, and four bytes at each index lie within the table.
    unsafe {
        let indexes = black_box(_mm_setr_epi32(0, 0, 0, secret.into()));
        let words = black_box(_mm_i32gather_epi32::<1>(table.as_ptr().cast(), indexes));
        std::mem::transmute::<__m128i, [u8; 16]>(words)[12]
    }
}
