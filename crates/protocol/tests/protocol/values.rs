use oubliette_protocol::{
    Date, Decimal, Numeral, SqlState, Timestamp, Type, Value, ValueExt, decode_row,
};
use oubliette_testkit::seeded;
use proptest::prelude::*;

const MONEY: Type = Type::Numeric { precision: 5, scale: 2 };

fn typed_value() -> impl Strategy<Value = (Type, Value)> {
    let (days, micros) =
        (Date::MIN.days()..=Date::MAX.days(), Timestamp::MIN.micros()..=Timestamp::MAX.micros());
    let units = 1 - 10_i128.pow(38)..10_i128.pow(38);
    prop_oneof![
        any::<bool>().prop_map(|v| (Type::Boolean, v.into())),
        any::<i16>().prop_map(|v| (Type::SmallInt, v.into())),
        any::<i32>().prop_map(|v| (Type::Int, v.into())),
        any::<i64>().prop_map(|v| (Type::BigInt, v.into())),
        any::<f32>().prop_map(|v| (Type::Real, v.into())),
        any::<f64>().prop_map(|v| (Type::Double, v.into())),
        (units, 0..=38_u8).prop_map(|(v, s)| (Type::numeric(38, s), Decimal::new(v, s).into())),
        days.prop_map(|v| (Type::Date, Date::from_days(v).into())),
        micros.prop_map(|v| (Type::Timestamp, Timestamp::from_micros(v).into())),
        "\\PC{0,8}".prop_map(|v| (Type::Varchar(32), v.into())),
    ]
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn a_value_survives_its_cell_and_its_text((ty, value) in typed_value()) {
        let mut row = Vec::new();
        value.encode(ty, &mut row).unwrap();
        Value::Null.encode(ty, &mut row).unwrap();
        prop_assert_eq!(&row[ty.cell_width()..], vec![0; ty.cell_width()]);
        prop_assert_eq!(decode_row(&[ty, ty], &row).unwrap(), [value.clone(), Value::Null]);
        prop_assert_eq!(Value::parse(&value.to_string(), ty).unwrap(), value);
    }

    #[test]
    fn any_text_parses_to_a_value_that_fits_or_fails(
        (ty, _) in typed_value(),
        text in "[-+0-9.eE:T /é]{0,24}",
    ) {
        if let Ok(value) = Value::parse(&text, ty) {
            prop_assert_eq!(value.cast(ty).unwrap(), value);
        }
    }

    #[test]
    fn a_numeral_lies_between_its_floor_and_ceiling(units in -99_999..99_999_i128, scale in 0..6_u8) {
        let text = Decimal::new(units, scale).unwrap().to_string();
        let rounded = Numeral::parse(&text).unwrap().at_scale(2);
        let (top, bottom) = (units * 100, 10_i128.pow(scale.into()));
        prop_assert_eq!(rounded.floor, top.div_euclid(bottom));
        prop_assert_eq!(rounded.ceiling, -(-top).div_euclid(bottom));
        prop_assert_eq!(rounded.nearest, (2 * top + top.signum() * bottom) / (2 * bottom));
    }
}

#[test]
fn values_print_as_in_postgresql() {
    for (text, ty, printed) in [
        ("1e15", Type::Double, "1e+15"),
        ("123456789012345", Type::Double, "123456789012345"),
        ("0.0001", Type::Double, "0.0001"),
        ("-0.000012", Type::Double, "-1.2e-05"),
        ("-0", Type::Double, "-0"),
        ("-inf", Type::Double, "-Infinity"),
        ("nan", Type::Real, "NaN"),
        ("1234567", Type::Real, "1.234567e+06"),
        (" -.005 ", MONEY, "-0.01"),
        ("1e2", MONEY, "100.00"),
        ("YES", Type::Boolean, "t"),
        ("2009/1/2", Type::Date, "2009-01-02"),
        ("1969-12-31T23:59:50.250", Type::Timestamp, "1969-12-31 23:59:50.25"),
        ("2024-03-14 +00", Type::Date, "2024-03-14"),
        ("2024-03-01T23:00:00.000Z", Type::Date, "2024-03-01"),
        ("2024-03-01 10:00-05", Type::Timestamp, "2024-03-01 10:00:00"),
        ("1 days 0.000000 seconds", Type::Interval, "1 day"),
        ("2000-02-29", Type::Timestamp, "2000-02-29 00:00:00"),
    ] {
        assert_eq!(Value::parse(text, ty).unwrap().to_string(), printed);
    }
    assert_eq!(Date::new(1970, 1, 1).unwrap().days(), 0);
    assert_eq!(Date::new(9999, 12, 31), Some(Date::MAX));
}

#[test]
fn a_value_that_does_not_fit_is_refused_and_never_cut() {
    for (text, ty, state) in [
        ("32768", Type::SmallInt, SqlState::NUMBER_OUT_OF_RANGE),
        ("1.5", Type::Int, SqlState::INVALID_TEXT),
        ("999.995", MONEY, SqlState::NUMBER_OUT_OF_RANGE),
        ("1e2000000000", Type::numeric(38, 0), SqlState::NUMBER_OUT_OF_RANGE),
        ("1e39", Type::Real, SqlState::NUMBER_OUT_OF_RANGE),
        ("1e-400", Type::Double, SqlState::NUMBER_OUT_OF_RANGE),
        ("1900-02-29", Type::Date, SqlState::DATETIME_OUT_OF_RANGE),
        ("2020-01-01-10", Type::Date, SqlState::INVALID_DATETIME),
        ("2020-01-01 10:00 BC", Type::Timestamp, SqlState::INVALID_DATETIME),
        ("éé", Type::Varchar(3), SqlState::STRING_TOO_LONG),
        ("a\0", Type::Varchar(3), SqlState::INVALID_CHARACTER),
    ] {
        let mut row = Vec::new();
        assert_eq!(Value::from(text).encode(ty, &mut row).unwrap_err().state, state, "{text}");
        assert!(row.is_empty());
    }
}
