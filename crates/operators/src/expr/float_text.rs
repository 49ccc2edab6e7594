//! Floats to their shortest text (Giulietti's Schubfach), and text to the nearest float. Both multiply
//! by the first 128 bits of a power of ten, which they pick from all there are.

use std::sync::LazyLock;

use oubliette_primitives::{Byte, Choice, Result, Secret, SecretBytes, as_secret};
use oubliette_protocol::Type;

use super::Kernel;
use super::calendar::{Number, div_rem};
use super::parse::INVALID;
use super::print::{count, joined, write_digits};
use crate::Vector;
use crate::scalar::clear_unless;

type Wide = Secret<u128>;

/// The exponents of ten that any float needs.
const EXPONENTS: std::ops::RangeInclusive<i64> = -360..=324;
/// The most digits that a float is printed with.
const DIGITS: usize = 17;
/// The digits of a text that are read exactly.
const READ_DIGITS: u32 = 30;

/// The first 128 bits of ten to each of [`EXPONENTS`], rounded up.
static POWERS: LazyLock<Vec<u128>> = LazyLock::new(|| {
    // A power of two that leaves 128 bits of the least power of ten, the lowest limb first.
    let mut start = vec![0_u32; 44];
    start.push(1);
    let first_bits = |limbs: &[u32]| {
        let bits = limbs.iter().rev().flat_map(|limb| (0..32).rev().map(move |at| limb >> at & 1));
        let mut bits = bits.skip_while(|bit| *bit == 0);
        let first = bits.by_ref().take(128).fold(0, |all, bit| all << 1 | u128::from(bit));
        first + u128::from(bits.any(|bit| bit == 1))
    };
    let (mut powers, mut limbs) = (Vec::new(), start.clone());
    for _ in *EXPONENTS.start()..0 {
        limbs.iter_mut().rfold(0, |rest, limb| {
            let both = rest << 32 | u64::from(*limb);
            *limb = (both / 10) as u32;
            both % 10
        });
        powers.insert(0, first_bits(&limbs));
    }
    for _ in 0..=*EXPONENTS.end() {
        powers.push(first_bits(&start));
        let carried = start.iter_mut().fold(0, |carried, limb| {
            let both = carried + u64::from(*limb) * 10;
            *limb = both as u32;
            both >> 32
        });
        start.extend((carried > 0).then_some(carried as u32));
    }
    powers
});

/// The first bits of ten to this power, and the power of two at which the first of them stands.
fn power_of_ten(exponent: Number) -> (Wide, Number) {
    let pick =
        |found, (at, power): (i64, &u128)| exponent.equals(at).select(Wide::new(*power), found);
    (EXPONENTS.zip(&*POWERS).fold(Wide::new(0), pick), (exponent * 1_741_647) >> 19)
}

/// The layout of a float's bits.
#[derive(Clone, Copy)]
struct FloatFormat {
    fraction_bits: u32,
    exponent_bits: u32,
    /// From this power of ten on, it is printed with an exponent.
    plain_below: i64,
}

impl FloatFormat {
    fn of(ty: Type) -> Self {
        match ty {
            Type::Real => Self { fraction_bits: 23, exponent_bits: 8, plain_below: 6 },
            _ => Self { fraction_bits: 52, exponent_bits: 11, plain_below: 15 },
        }
    }

    fn bias(self) -> i64 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    fn sign(self) -> u64 {
        1 << (self.fraction_bits + self.exponent_bits)
    }

    fn infinity(self) -> u64 {
        self.sign() - (1 << self.fraction_bits)
    }

    /// The fewest digits that lie nearer to a float above zero than to any other, and their exponent.
    fn shortest(self, bits: Secret<u64>) -> (Number, Number) {
        let (stored, fraction) =
            ((bits >> self.fraction_bits).cast::<i64>(), bits & ((1 << self.fraction_bits) - 1));
        let whole =
            (fraction | stored.is_nonzero().to_word::<u64>() << self.fraction_bits).cast::<i64>();
        let twos = stored.max(1) - self.bias() - i64::from(self.fraction_bits);
        let is_lopsided = fraction.is_zero() & stored.greater(1);
        let tens = (twos * 1_262_611 - Number::new(524_031).only_if(is_lopsided)) >> 22;
        let (power, place) = power_of_ten(-tens);
        let scaled = |quarters: Number| {
            let shifted = (1..=4)
                .fold(quarters, |it, by| (twos + place).at_least(by - 1).select(it << 1, it));
            let shifted = shifted.cast::<u128>();
            let product =
                (power >> 64) * shifted + (((power & u128::from(u64::MAX)) * shifted) >> 64);
            (product >> 64).cast::<i64>() | product.cast::<u64>().greater(1).to_word()
        };
        let [lower, middle, upper] =
            [whole * 4 - 2 + is_lopsided.to_word(), whole * 4, whole * 4 + 2].map(scaled);
        // The multiple of `step` on either side, if just one of the two lies inside.
        let only = |below: Number, step: i64| {
            let is_above = ((below + step) * 4).less(upper);
            (below + Number::new(step).only_if(is_above), lower.less(below * 4) ^ is_above)
        };
        let below = middle >> 2;
        let half = below * 4 + 2;
        let nearest =
            below + (middle.greater(half) | (middle.equals(half) & below.bit(0))).to_word();
        let ((fine, has_fine), (coarse, has_coarse)) =
            (only(below, 1), only(below - div_rem::<10>(below).1, 10));
        ((has_coarse & below.at_least(10)).select(coarse, has_fine.select(fine, nearest)), tens)
    }

    /// The text, with gaps.
    fn write(self, bits: Secret<u64>) -> [Byte; 11 + 2 * DIGITS] {
        let size = bits & (self.sign() - 1);
        let (mut number, mut exponent) = self.shortest(size);
        for _ in 1..DIGITS {
            let is_short = number.less(10_i64.pow(DIGITS as u32 - 1));
            (number, exponent) = is_short.select((number * 10, exponent - 1), (number, exponent));
        }
        let exponent = (exponent + (DIGITS as i64 - 1)).only_if(size.is_nonzero());
        let is_plain = exponent.at_least(-4) & exponent.less(self.plain_below);
        let (mut digits, point) = ([Byte::new(0); DIGITS], exponent.only_if(is_plain));
        write_digits(&mut digits, number.only_if(size.is_nonzero()));
        let (mut body, mut has_more) = ([[Byte::new(0); 2]; DIGITS], Choice::FALSE);
        for at in (0..DIGITS).rev() {
            body[at][1] = Byte::new(b'.').only_if(has_more & point.equals(at as i64));
            has_more |= digits[at].differs(b'0') | point.at_least(at as i64);
            body[at][0] = digits[at].only_if(has_more);
        }
        let lead = [(b'0', 0), (b'.', 0), (b'0', -1), (b'0', -2), (b'0', -3)];
        let lead = lead.map(|(byte, below)| Byte::new(byte).only_if(point.less(below)));
        let sign = exponent.is_negative().select(Byte::new(b'-'), Byte::new(b'+'));
        let mut tail =
            joined::<5>(&[&[Byte::new(b'e'), sign], &count::<3>(exponent, Number::new(2))]);
        clear_unless(&mut tail, !is_plain);
        let minus = [Byte::new(b'-').only_if((bits & self.sign()).is_nonzero())];
        let text = joined(&[&minus, &lead, body.as_flattened(), &tail]);
        let text =
            size.equals(self.infinity()).select(joined(&[&minus, as_secret(b"Infinity")]), text);
        size.greater(self.infinity()).select(joined(&[as_secret(b"NaN")]), text)
    }

    /// The bits of the size of a number, and whether that is out of range or cannot be told.
    fn nearest(self, Scientific { mut units, tens, is_cut }: Scientific) -> (Secret<u64>, Choice) {
        let (power, mut twos) = power_of_ten(tens);
        let is_zero = units.is_zero();
        let mut raise = |number: &mut Wide, by: u32| {
            let has_room = (*number >> (128 - by)).is_zero();
            (*number, twos) =
                has_room.select((*number << by, twos - i64::from(by)), (*number, twos));
        };
        [64, 32, 16, 8, 4, 2, 1].into_iter().for_each(|by| raise(&mut units, by));
        let [(a, b), (c, d)] = [units, power].map(|it| (it >> 64, it & u128::from(u64::MAX)));
        let mut size = a * c + ((a * d) >> 64) + ((b * c) >> 64);
        raise(&mut size, 1);
        // The last bits are noise, and must not hide a true half.
        let (mut size, exponent) = (((size >> 4) + 1) >> 1, twos + 128 + self.bias());
        let mut is_inexact = is_cut;
        let drop = (-exponent + 1).max(0).min(127);
        for bit in 0..7 {
            is_inexact |= drop.bit(bit) & (size << (128 - (1 << bit))).is_nonzero();
            size = drop.bit(bit).select(size >> (1 << bit), size);
        }
        let spare = 122 - self.fraction_bits;
        let (kept, rest, half) =
            ((size >> spare).cast::<u64>(), size & ((1 << spare) - 1), 1 << (spare - 1));
        let up = rest.greater(half) | (rest.equals(half) & (is_inexact | kept.bit(0)));
        let stored = (exponent.max(1).min(2 * self.bias() + 1) - 1).cast::<u64>();
        let bits = (stored << self.fraction_bits) + kept + up.to_word();
        let is_unsure = is_cut & (-rest + half - 1).less(1 << 32);
        let is_far = tens.less(*EXPONENTS.start()) | tens.greater(*EXPONENTS.end());
        (
            bits.only_if(!is_zero),
            !is_zero & (is_far | is_unsure | bits.is_zero() | bits.at_least(self.infinity())),
        )
    }

    /// The bits of the float that a trimmed text spells, and whether it spells none.
    fn read(self, text: &[Byte]) -> (Secret<u64>, Choice) {
        let is_signed = text[0].equals(b'-') | text[0].equals(b'+');
        let mut word = Wide::new(0);
        for (at, &byte) in text.iter().enumerate().take(size_of::<u128>()) {
            let counts = byte.is_nonzero() & !(is_signed & Choice::new(at == 0));
            word = counts.select(word << 8 | (byte | 0x20).cast(), word);
        }
        let spells = |name: &[u8]| {
            word.equals(name.iter().fold(0, |all, byte| all << 8 | u128::from(*byte)))
        };
        let (is_infinite, is_nan) = (spells(b"inf") | spells(b"infinity"), spells(b"nan"));
        let (number, wrong) = Scientific::read(text);
        let (bits, failed) = self.nearest(number);
        let special =
            Secret::new(self.infinity()) | is_nan.to_word::<u64>() << (self.fraction_bits - 1);
        let sign = Secret::new(self.sign()).only_if(text[0].equals(b'-'));
        (
            (is_infinite | is_nan).select(special, bits) | sign,
            !(is_infinite | is_nan) & (wrong | failed),
        )
    }
}

/// The size of a number as it is written.
#[derive(Default)]
struct Scientific {
    units: Wide,
    tens: Number,
    /// Whether digits other than zero follow the units.
    is_cut: Choice,
}

impl Scientific {
    /// Also whether the text is malformed.
    fn read(text: &[Byte]) -> (Self, Choice) {
        let (mut read, mut exponent) = (Self::default(), Number::new(0));
        let [mut pointed, mut in_exponent, mut downwards, mut has_digit, mut wrong] =
            [Choice::FALSE; 5];
        let mut may_be_sign = Choice::TRUE;
        for &byte in text {
            let (digit, is_digit) = (byte - b'0', (byte - b'0').less(10));
            let is_sign = may_be_sign & (byte.equals(b'-') | byte.equals(b'+'));
            let is_point = byte.equals(b'.') & !pointed & !in_exponent;
            let is_e = (byte | 0x20).equals(b'e') & has_digit & !in_exponent;
            wrong |= !(is_digit | is_sign | is_point | is_e | byte.is_zero());
            let (counts, fits) =
                (is_digit & !in_exponent, read.units.less(10_u128.pow(READ_DIGITS - 1)));
            read.units = (counts & fits).select(read.units * 10 + digit.cast(), read.units);
            read.tens += (counts & !fits).to_word::<i64>() - (counts & pointed).to_word();
            read.is_cut |= counts & !fits & digit.is_nonzero();
            exponent = (is_digit & in_exponent)
                .select((exponent * 10 + digit.cast()).min(1 << 20), exponent);
            downwards |= in_exponent & byte.equals(b'-');
            (pointed, in_exponent) = (pointed | is_point, in_exponent | is_e);
            (has_digit, may_be_sign) = ((has_digit | is_digit) & !is_e, is_e);
        }
        read.tens += exponent.negate_if(downwards);
        (read, wrong | !has_digit)
    }
}

impl Kernel<'_> {
    pub(super) fn print_float(self, value: &Vector, ty: Type) -> Result<Vector> {
        let format = FloatFormat::of(value.ty());
        self.print_with_gaps([value], ty, |[value]| format.write(joined::<8>(&[value]).load(0)))
    }

    pub(super) fn parse_float(self, text: &Vector, ty: Type) -> Result<Vector> {
        self.strict([&self.trim(text)?], ty, INVALID, |[text], present, cell| {
            let (bits, wrong) = FloatFormat::of(ty).read(text);
            cell[0] = present.to_word();
            (0..)
                .zip(&mut cell[1..])
                .for_each(|(at, byte)| *byte = (bits.only_if(present) >> (8 * at)).cast());
            wrong
        })
    }
}
