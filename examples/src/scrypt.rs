use oubliette_toolkit::rand_core::CryptoRng;
use oubliette_toolkit::{
    Buffer, Byte, Error, Heap, MAX_BLOCK_SIZE, Result, Rows, Scheme, Secret, SecretBytes,
    as_secret, as_secret_mut,
};
use sha2::Sha256;
use zeroize::Zeroizing;

/// The key that scrypt (RFC 7914) derives, with cost `n`, block size `r` and parallelism `p`.
///
/// Plain scrypt reads its table at addresses that follow from the password, so a host that sees them
/// can test guesses cheaply. Here the table is an ORAM.
///
/// # Leakage
/// The parameters, and the lengths of the password, the salt and the key.
pub fn scrypt<O: Scheme<Heap>>(
    password: &[Byte],
    salt: &[u8],
    (n, r, p): (u64, usize, usize),
    key_len: usize,
    rng: &mut impl CryptoRng,
) -> Result<Buffer> {
    if n < 2 || !n.is_power_of_two() || !(1..=MAX_BLOCK_SIZE / 128).contains(&r) {
        return Err(Error::Invalid("n must be a power of two above 1, and r from 1 to 512"));
    }
    if !(1..=1 << 20).contains(&p) {
        return Err(Error::Invalid("p must be from 1 to 2^20"));
    }
    let mut blocks = stretch(password, as_secret(salt), 128 * r * p)?;
    blocks.chunks_mut(128 * r).try_for_each(|block| mix_through_table::<O>(block, n, rng))?;
    stretch(password, &blocks, key_len)
}

/// One round of PBKDF2, whose branches and addresses depend on lengths alone.
fn stretch(password: &[Byte], salt: &[Byte], len: usize) -> Result<Buffer> {
    let plain = |secret: &[Byte]| {
        zeros(secret.len()).map(|mut bytes| {
            as_secret_mut(&mut bytes).copy_from_slice(secret);
            bytes
        })
    };
    let mut out = zeros(len)?;
    pbkdf2::pbkdf2_hmac::<Sha256>(&plain(password)?, &plain(salt)?, 1, &mut out);
    Buffer::classify(&out)
}

fn zeros(len: usize) -> Result<Zeroizing<Vec<u8>>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(len).map_err(|_| Error::OutOfMemory)?;
    bytes.resize(len, 0);
    Ok(Zeroizing::new(bytes))
}

fn mix_through_table<O: Scheme<Heap>>(
    block: &mut [Byte],
    n: u64,
    rng: &mut impl CryptoRng,
) -> Result<()> {
    let mut table = Rows::scratch(&Heap, block.len(), n)?;
    table.update(|_, row| {
        row.copy_from_slice(block);
        mix_block(row, block);
        Ok(())
    })?;
    let mut table = O::load(table, rng)?;
    let mut entry = Buffer::zeroed(block.len())?;
    for _ in 0..n {
        table.read(block.load::<u64>(block.len() - 64) & (n - 1), &mut entry)?;
        entry.iter_mut().zip(&*block).for_each(|(a, b)| *a ^= *b);
        mix_block(&entry, block);
    }
    Ok(())
}

fn mix_block(from: &[Byte], into: &mut [Byte]) {
    let words =
        |piece: &[Byte]| -> [Secret<u32>; 16] { std::array::from_fn(|i| piece.load(4 * i)) };
    let mut state = words(&from[from.len() - 64..]);
    for (i, piece) in from.chunks(64).enumerate() {
        state.iter_mut().zip(words(piece)).for_each(|(a, b)| *a ^= b);
        salsa20_8(&mut state);
        // Even pieces go to the first half, and odd ones to the second.
        let start = i / 2 * 64 + i % 2 * (from.len() / 2);
        state.iter().enumerate().for_each(|(j, word)| into.store(start + 4 * j, *word));
    }
}

fn salsa20_8(state: &mut [Secret<u32>; 16]) {
    const COLUMNS: [[usize; 4]; 4] = [[0, 4, 8, 12], [5, 9, 13, 1], [10, 14, 2, 6], [15, 3, 7, 11]];
    const ROWS: [[usize; 4]; 4] = [[0, 1, 2, 3], [5, 6, 7, 4], [10, 11, 8, 9], [15, 12, 13, 14]];
    let mut x = *state;
    for _ in 0..4 {
        for [a, b, c, d] in COLUMNS.into_iter().chain(ROWS) {
            for (target, left, right, turn) in
                [(b, a, d, 7), (c, b, a, 9), (d, c, b, 13), (a, d, c, 18)]
            {
                let sum = x[left] + x[right];
                x[target] ^= sum << turn | sum >> (32 - turn);
            }
        }
    }
    state.iter_mut().zip(x).for_each(|(a, b)| *a += b);
}
