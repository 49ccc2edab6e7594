//! Every function with every type, and seeded values near the edges of each.

use oubliette_operators::{BoxStream, Context, Layout, Needed};
use oubliette_primitives::rand_core::Rng;
use oubliette_primitives::{Buffer, Random, Rows, Space};
use oubliette_protocol::Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
use oubliette_protocol::{
    Date, Decimal, Field, Function, Interval, Time, Timestamp, Timestamptz, Type, Uuid, Value,
    ValueExt, row_width,
};

const fn numeric(precision: u8, scale: u8) -> Type {
    Type::Numeric { precision, scale }
}

pub const TYPES: [Type; 26] = [
    Type::Boolean,
    Type::SmallInt,
    Type::Int,
    Type::BigInt,
    numeric(5, 2),
    numeric(12, 2),
    numeric(19, 0),
    numeric(38, 0),
    numeric(38, 16),
    numeric(38, 38),
    Type::Real,
    Type::Double,
    Type::Date,
    Type::Timestamp,
    Type::Varchar(1),
    Type::Varchar(11),
    Type::Varchar(70),
    Type::Char(4),
    Type::AnyNumeric,
    Type::Bpchar(6),
    Type::Timestamptz,
    Type::Time,
    Type::Interval,
    Type::Uuid,
    Type::Bytea(10),
    Type::Jsonb(20),
];

/// Each function but `LIKE`, with each list of operands from [`TYPES`] that it takes.
pub fn calls() -> Vec<(Function, Vec<Type>)> {
    use Field::{Day, DayOfWeek, DayOfYear, Hour, Microseconds, Minute, Month, Quarter, Year};
    use Function::*;
    let fields = [Year, Quarter, Month, Day, DayOfWeek, DayOfYear, Hour, Minute, Microseconds];
    let fields = fields.into_iter().chain([Field::Week, Field::IsoDayOfWeek, Field::IsoYear]);
    let fields = fields.chain([Field::Decade, Field::Century, Field::Millennium, Field::Second]);
    let functions = [Add, Subtract, Multiply, Divide, Remainder, Negate, Abs, Round, And, Or, Not]
        .into_iter()
        .chain([IsNull, Case, Coalesce, Length, Lower, Upper, Substring])
        .chain([Concat, TrimStart, TrimEnd, Format])
        .chain(fields.clone().map(Truncate))
        .chain([Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual].map(Compare))
        .chain(fields.map(Extract))
        .chain(
            [oubliette_protocol::Temporal::Epoch, oubliette_protocol::Temporal::Age].map(Temporal),
        )
        .chain(TYPES.map(Cast));
    let mut lists = Vec::new();
    for a in TYPES {
        lists.extend(TYPES.map(|b| vec![a, b]));
        let arms = vec![Type::Boolean, a, Type::Boolean, a, a];
        lists.extend([vec![a], vec![a, Type::BigInt, Type::BigInt], arms]);
    }
    let calls = functions.flat_map(|function| lists.iter().map(move |list| (function, list)));
    let calls = calls.filter(|(function, list)| function.result(list).is_ok());
    calls.map(|(function, list)| (function, list.clone())).collect()
}

/// The functions that take templates or rules, and others whose operands [`calls`] does not try.
pub fn special_calls() -> Vec<(Function, Vec<Type>)> {
    use Type::{
        AnyNumeric, BigInt, Bytea, Double, Int, Interval, Time, Timestamp, Timestamptz, Uuid,
        Varchar,
    };
    use oubliette_protocol::template::NUMBER_TEMPLATE_BYTES;
    use oubliette_protocol::{Math, Search, Temporal, regex_bytes};
    let (text, rules) = (Varchar(11), Bytea(48));
    let maths = [
        Math::Sqrt,
        Math::SqrtAtScale,
        Math::Exp,
        Math::Ln,
        Math::Log,
        Math::Power,
        Math::Trunc,
        Math::WidthBucket,
    ];
    let searches =
        [Search::Left, Search::Right, Search::Position, Search::Replace, Search::SplitPart];
    let searches =
        searches.into_iter().chain([Search::TrimStart, Search::TrimEnd, Search::Matches]);
    let times = [
        Temporal::Rezone,
        Temporal::AddInZone,
        Temporal::FormatInZone,
        Temporal::Round,
        Temporal::MakeDate,
    ];
    let times = times.into_iter().chain([Temporal::MakeTime, Temporal::Write, Temporal::Read]);
    let times = times.chain([Field::Day, Field::Hour].map(Temporal::TruncateInZone));
    let functions = maths.map(Function::Math).into_iter().chain(searches.map(Function::Search));
    let functions = functions
        .chain(times.map(Function::Temporal))
        .chain([Function::Random, Function::RandomUuid]);
    let mut lists =
        vec![vec![Uuid], vec![text; 2], vec![text; 3], vec![text, Int], vec![text, text, Int]];
    lists.extend([vec![Int; 3], vec![Int, Int, Double], vec![Timestamptz, Interval, rules]]);
    lists.push(vec![numeric(36, 12), Bytea(NUMBER_TEMPLATE_BYTES)]);
    lists.extend([64, 128].map(|states| vec![text, rules, Bytea(regex_bytes(states) as u16)]));
    lists.extend([Timestamp, Timestamptz, text].map(|ty| vec![ty, rules]));
    lists.extend([Timestamp, Time, Interval].map(|ty| vec![ty, BigInt]));
    for ty in [Double, AnyNumeric] {
        lists.extend([vec![ty], vec![ty; 2], vec![ty, Int], vec![ty, ty, ty, Int]]);
    }
    let calls =
        functions.flat_map(|function| lists.iter().map(move |list| (function, list.clone())));
    calls.filter(|(function, list)| function.result(list).is_ok()).collect()
}

pub struct Dice(pub Random);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(oubliette_testkit::random(seed))
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.0.next_u64() % bound as u64) as usize
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    /// A number from `least` to `most`: small, of any size, round, or at an end.
    fn integer(&mut self, least: i128, most: i128) -> i128 {
        let wide = i128::from(self.0.next_u64()) << 64 | i128::from(self.0.next_u64());
        let round =
            self.pick(&[-5, -1, 1, 5]) * 10_i128.pow(self.below(most.ilog10() as usize) as u32);
        match self.below(8) {
            0..3 => wide % 6,
            3..6 => (wide % most) >> self.below(most.ilog2() as usize),
            6 => round,
            _ => self.pick(&[least, least + 1, most - 1, most]),
        }
        .clamp(least, most)
    }

    fn float(&mut self) -> f64 {
        let digits = self.integer(i64::MIN.into(), i64::MAX.into()) as f64;
        match self.below(8) {
            0 => self.pick(&[0.0, -0.0, f64::NAN, f64::INFINITY, -f64::INFINITY, f64::MAX, 5e-324]),
            1 => f64::from_bits(self.0.next_u64()),
            2 | 3 => digits / 2.0,
            _ => digits / 10_f64.powi(self.below(8) as i32),
        }
    }

    pub fn text(&mut self, width: usize, alphabet: &[char]) -> String {
        let len = if self.below(4) == 0 { width } else { self.below(width + 1) >> self.below(4) };
        let text: String = (0..len).map(|_| self.pick(alphabet)).collect();
        text[..text.floor_char_boundary(width)].to_owned()
    }

    pub fn value(&mut self, ty: Type) -> Value {
        let mut integer = |least: i64, most: i64| self.integer(least.into(), most.into()) as i64;
        let value = match ty {
            Type::Boolean => Value::Boolean(self.below(2) == 1),
            Type::SmallInt => Value::Integer(integer(i16::MIN.into(), i16::MAX.into())),
            Type::Int => Value::Integer(integer(i32::MIN.into(), i32::MAX.into())),
            Type::BigInt => Value::Integer(integer(i64::MIN, i64::MAX)),
            Type::Numeric { precision, scale } => {
                let most = 10_i128.pow(precision.into()) - 1;
                Value::Numeric(Decimal::new(self.integer(-most, most), scale).unwrap())
            }
            Type::AnyNumeric => {
                let units = self.integer(-999_999_999, 999_999_999);
                Value::Numeric(Decimal::new(units, self.below(7) as u8).unwrap())
            }
            Type::Real => Value::Real(self.float() as f32),
            Type::Double => Value::Double(self.float()),
            Type::Date => {
                let day = integer(Date::MIN.days().into(), Date::MAX.days().into());
                Value::Date(Date::from_days(day as i32).unwrap())
            }
            Type::Timestamp => {
                let micros = integer(Timestamp::MIN.micros(), Timestamp::MAX.micros());
                Value::Timestamp(Timestamp::from_micros(micros).unwrap())
            }
            Type::Timestamptz => {
                let micros = integer(Timestamp::MIN.micros(), Timestamp::MAX.micros());
                Timestamptz::from(Timestamp::from_micros(micros).unwrap()).into()
            }
            Type::Time => Time::from_micros(integer(0, 86_400_000_000)).into(),
            Type::Interval => {
                let [months, days] =
                    [(); 2].map(|()| integer(i32::MIN.into(), i32::MAX.into()) as i32);
                Interval::new(months, days, integer(-1 << 62, 1 << 62)).into()
            }
            Type::Uuid => Uuid(self.integer(i128::MIN, i128::MAX).to_be_bytes()).into(),
            Type::Bytea(width) => {
                let bytes = (0..self.below(1 + usize::from(width) / 2))
                    .map(|_| self.pick(&[0, 1, 2, 0xAB]));
                Value::Bytes(bytes.collect())
            }
            Type::Json(_) | Type::Jsonb(_) => {
                Value::Json(self.pick(&["1", "1.0", "10", "[1.50]", "[1.5]", "{\"a\": 1}"]).into())
            }
            Type::Array(_) => Value::Null,
            Type::Varchar(width) | Type::Char(width) | Type::Bpchar(width) => {
                let alphabet = ['a', 'z', 'A', 'Z', '@', '[', '`', '{', ' ', 'É', '€', '𝄞'];
                // Each of these is longer or shorter in its other case, but the last.
                let alphabet = [&alphabet[..], &['İ', 'ı', 'Ⱥ', 'ⱥ', 'ɐ', 'ẞ', '𐐀']].concat();
                Value::parse(&self.text(width.into(), &alphabet), ty).unwrap()
            }
        };
        if self.below(8) == 0 { Value::Null } else { value }
    }

    pub fn row(&mut self, types: &[Type]) -> Vec<Value> {
        types.iter().map(|&ty| self.value(ty)).collect()
    }
}

/// Rows of cells, marked as secret.
pub fn encode(types: &[Type], rows: &[Vec<Value>]) -> Buffer {
    let mut bytes = Vec::new();
    for (value, &ty) in rows.iter().flatten().zip(types.iter().cycle()) {
        value.encode(ty, &mut bytes).unwrap();
    }
    Buffer::classify(&bytes).unwrap()
}

pub fn context(types: &[Type], values: Vec<Value>) -> Context {
    Context::new(types, &encode(types, &[values])).unwrap()
}

pub fn stream<S: Space + 'static>(space: &S, types: &[Type], cells: &Buffer) -> BoxStream<'static> {
    let rows = Rows::copy_of(space, row_width(types), cells).unwrap();
    Box::new(Layout::plain(types, &Needed::all(types.len())).stream(rows))
}

pub fn drain<S: Space>(space: &S, mut stream: BoxStream) -> Buffer {
    let layout = Layout::plain(stream.types(), &Needed::all(stream.types().len()));
    oubliette_operators::collect(space, &mut *stream, &layout).unwrap().to_buffer().unwrap()
}
