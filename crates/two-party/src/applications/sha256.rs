//! SHA-256 and one round of PBKDF2 over it, in gates.

use std::sync::LazyLock;

use crate::Garbled;
use crate::circuit::majority;

pub type Byte = Garbled<u8>;
type Word = Garbled<u32>;

pub const BLOCK: usize = 64;

/// The fractional parts of the square and the cube roots of the first primes.
static CONSTANTS: LazyLock<[Vec<u32>; 2]> = LazyLock::new(|| {
    [2, 3].map(|degree| {
        let primes = (2_u128..).filter(|n| (2..*n).all(|divisor| n % divisor != 0));
        let root = |prime: u128| {
            let fits = |root: &u128| root.pow(degree) <= prime << (32 * degree);
            (0..40).rfold(0, |root, bit| Some(root | 1 << bit).filter(fits).unwrap_or(root)) as u32
        };
        primes.take(64).map(root).collect()
    })
});

#[derive(Clone)]
struct Sha256 {
    state: [Word; 8],
    pending: Vec<Byte>,
    len: u64,
}

impl Sha256 {
    fn new() -> Self {
        Self { state: std::array::from_fn(|at| CONSTANTS[0][at].into()), pending: vec![], len: 0 }
    }

    fn update(mut self, bytes: impl IntoIterator<Item = Byte>) -> Self {
        for byte in bytes {
            self.len += 1;
            self.pending.push(byte);
            if self.pending.len() == BLOCK {
                self.compress();
            }
        }
        self
    }

    fn finish(self) -> Vec<Byte> {
        let zeros = vec![0; (2 * BLOCK - 9 - self.pending.len()) % BLOCK];
        let padding = [&[0x80], &zeros[..], &(8 * self.len).to_be_bytes()].concat();
        let state = self.update(padding.into_iter().map(Byte::from)).state;
        state.iter().flat_map(|word| bytes(word).rev()).collect()
    }

    fn compress(&mut self) {
        let mix = |x: Word, [a, b]: [u32; 2]| x.rotate_right(a) ^ x.rotate_right(b);
        let mut schedule = Vec::from_iter(self.pending.chunks(4).map(|it| word(it.iter().rev())));
        self.pending.clear();
        for at in 16..64 {
            let [x, y] = [schedule[at - 15], schedule[at - 2]];
            let mixed = (mix(x, [7, 18]) ^ (x >> 3)) + (mix(y, [17, 19]) ^ (y >> 10));
            schedule.push(mixed + schedule[at - 16] + schedule[at - 7]);
        }
        let mut state = self.state;
        for (scheduled, &constant) in schedule.into_iter().zip(&CONSTANTS[1]) {
            let [a, b, c, d, e, f, g, h] = state;
            let most = (0..32).map(|at| majority(a.bits()[at], b.bits()[at], c.bits()[at]));
            let chosen = (e & (f ^ g)) ^ g;
            let first = scheduled + constant + h + (mix(e, [6, 11]) ^ e.rotate_right(25)) + chosen;
            let second = (mix(a, [2, 13]) ^ a.rotate_right(22)) + Word::from_bits(most);
            state = [first + second, a, b, c, d + first, e, f, g];
        }
        self.state.iter_mut().zip(state).for_each(|(sum, word)| *sum += word);
    }
}

/// A word of its bytes, the lowest first.
pub fn word<'a>(bytes: impl IntoIterator<Item = &'a Byte>) -> Word {
    Word::from_bits(bytes.into_iter().flat_map(Byte::bits).copied())
}

/// The bytes of a word, the lowest first.
pub fn bytes(word: &Word) -> impl DoubleEndedIterator<Item = Byte> {
    word.bits().chunks(8).map(|bits| Byte::from_bits(bits.iter().copied()))
}

/// HMAC, with its key taken in.
pub struct Hmac([Sha256; 2]);

impl Hmac {
    /// Takes a key that has been padded to one block.
    pub fn new(key: &[Byte]) -> Self {
        Self([0x36, 0x5c].map(|pad| Sha256::new().update(key.iter().map(|&byte| byte ^ pad))))
    }

    /// One round of PBKDF2.
    pub fn stretch(&self, salt: impl IntoIterator<Item = Byte>, len: usize) -> Vec<Byte> {
        let [inner, outer] = &self.0;
        let salted = inner.clone().update(salt);
        let blocks = (1_u32..).flat_map(|number| {
            let inner = salted.clone().update(number.to_be_bytes().map(Byte::from)).finish();
            outer.clone().update(inner).finish()
        });
        blocks.take(len).collect()
    }
}
