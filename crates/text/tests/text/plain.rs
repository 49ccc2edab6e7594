use encoding_rs::{EUC_JP, GBK, KOI8_U, SHIFT_JIS, WINDOWS_1250, WINDOWS_1251, WINDOWS_1252};
use oubliette_text::{Gap, Reason, extract};

use crate::assert_read;

#[test]
fn each_encoding_gives_the_same_text() {
    for (encoding, text) in [
        (WINDOWS_1252, "the œuvre née"),
        (WINDOWS_1251, "Пациент поступил в отделение утром"),
        (KOI8_U, "пациент поступил в отделение утром"),
        (EUC_JP, "患者は今朝入院した"),
        (SHIFT_JIS, "患者は発熱がありCOVID陽性です"),
        (GBK, "这个内核的驱动程序已经更新了"),
    ] {
        let marked = format!("\u{feff}{text}");
        let utf16 = |order: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(order).collect();
        let files: [Vec<u8>; 5] = [
            encoding.encode(text).0.into(),
            text.into(),
            marked.clone().into(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
        ];
        for bytes in files {
            assert_eq!(assert_read("a.txt", &bytes, &[], &[]), text);
        }
    }
}

#[test]
fn text_whose_encoding_is_in_doubt_has_the_words_of_the_right_one() {
    assert_read("a", &WINDOWS_1250.encode("Jiří Novák").0, &["Jiří"], &[]);
    assert_read("a", &WINDOWS_1252.encode("Hélène").0, &["Hélène"], &[]);
}

#[test]
fn a_stray_byte_spoils_no_other_word() {
    assert_read("a", &["да нет ".as_bytes(), b"\xff"].concat(), &["да", "нет"], &[]);
    assert_read("a", b"one\0two three", &["one", "two"], &[]);
    assert_read("a", b"", &[], &[]);
}

#[test]
fn what_is_not_text_is_reported() {
    let png = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";
    assert_eq!(assert_read("a.png", png, &[], &[("", Reason::Binary)]), "");
    assert_read("a.txt", b"n\0o\0 \0m\0a\0r\0k\0", &[], &[("", Reason::Binary)]);
    assert_read("a.txt", b"\xff\xfe\0\0a\0\0\0", &[], &[("", Reason::Unsupported)]);
    assert_read("a.rtf", br"{\rtf1 some caf\'e9}", &["some"], &[("", Reason::Unsupported)]);
}

#[test]
fn utf8_is_not_copied() {
    let bytes = "déjà vu".as_bytes();
    assert_eq!(extract("a.txt", bytes).text().as_ptr(), bytes.as_ptr());
}

#[test]
fn utf8_is_read_as_that_wherever_the_detectors_sample_ends() {
    for length in 2000..2060 {
        let text = format!("é{} ab内核 驱动", "x".repeat(length));
        assert_eq!(extract("a.txt", text.as_bytes()).text(), text);
    }
}

#[test]
fn a_name_inside_a_file_cannot_steer_the_terminal() {
    let gap = Gap { part: "é\x1b[2J\n".into(), reason: Reason::Encrypted };
    assert_eq!(gap.to_string(), r#""é\u{1b}[2J\n": it is encrypted"#);
}
