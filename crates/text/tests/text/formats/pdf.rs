use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use oubliette_text::{Reason, extract};

use super::office::LETTER;
use super::sample;
use crate::{assert_read, folded};

const HELVETICA: &str = "/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding";

fn stream(entries: &str, content: impl AsRef<[u8]>) -> Vec<u8> {
    let head = format!("<<{entries}/Length {}>>stream\n", content.as_ref().len());
    [head.as_bytes(), content.as_ref(), b"\nendstream"].concat()
}

fn deflate(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("a stream in memory")
}

/// A PDF with the font `F`. The `others` are numbered from 3, and the first is also the object `X`.
fn pdf(font: &str, pages: &[Vec<u8>], others: &[Vec<u8>]) -> Vec<u8> {
    let first = 3 + others.len();
    let kids: String = (0..pages.len()).map(|at| format!("{} 0 R ", first + 2 * at)).collect();
    let resources = format!("/Font<</F<</Type/Font{font}>>>>/XObject<</X 3 0 R>>");
    let tree =
        format!("<</Type/Pages/Kids[{kids}]/Count {}/Resources<<{resources}>>>>", pages.len());
    let mut objects = vec![b"<</Type/Catalog/Pages 2 0 R>>".to_vec(), tree.into()];
    objects.extend_from_slice(others);
    for content in pages {
        let page = format!("<</Type/Page/Parent 2 0 R/Contents {} 0 R>>", objects.len() + 2);
        objects.extend([page.into(), content.clone()]);
    }
    let mut bytes = b"%PDF-1.7\n".to_vec();
    let mut table = format!("xref\n0 {}\n0000000000 65535 f \n", objects.len() + 1);
    for (id, object) in (1..).zip(&objects) {
        table += &format!("{:010} 00000 n \n", bytes.len());
        bytes.extend([format!("{id} 0 obj\n").as_bytes(), object, b"\nendobj\n"].concat());
    }
    let trailer = format!("trailer<</Root 1 0 R/Size {}>>", objects.len() + 1);
    bytes.extend(format!("{table}{trailer}\nstartxref\n{}\n%%EOF\n", bytes.len()).bytes());
    bytes
}

fn page(operators: &str) -> Vec<u8> {
    stream("", format!("BT /F 10 Tf 12 TL {operators} ET"))
}

#[track_caller]
fn assert_words(font: &str, operators: &str, others: &[Vec<u8>], expected: &str) {
    let text = assert_read("a.pdf", &pdf(font, &[page(operators)], others), &[], &[]);
    assert_eq!(folded(&text).join(" "), expected);
}

/// One that is not compressed, so that damage reaches its operators.
pub fn bare() -> Vec<u8> {
    let font =
        "/Subtype/Type0/Encoding/Identity-H/ToUnicode 4 0 R/DescendantFonts[<</W[1[500]2 9 600]>>]";
    let form = stream("/Subtype/Form/Matrix[1 0 0 1 0 9]", "q /F 9 Tf [<0001>-300<0002>]TJ Q");
    let letters = stream("", "1 beginbfrange <0001> <0009> <0061> endbfrange");
    let operators = "/X Do /Span<</ActualText(x)>>BDC <0003>' EMC 1 2 <0004>\" BI /W 1 ID x EI";
    pdf(font, &[page(operators)], &[form, letters])
}

#[test]
fn a_letter_is_found_by_its_body_notes_margins_and_tables() {
    for name in ["letter.pdf", "restricted.pdf"] {
        assert_read(name, &sample(name), LETTER, &[]);
    }
    assert_read("locked.pdf", &sample("locked.pdf"), &[], &[("", Reason::Encrypted)]);
    assert_eq!(assert_read("a.pdf", &bare(), &[], &[]), "a b\nx\nd\n");
}

#[test]
fn words_are_parted_by_where_their_glyphs_stand() {
    assert_words(
        HELVETICA,
        "[(ke)30(rn)-20(ed)-250(gap)]TJ (line)' T* (caf\\351)Tj",
        &[],
        "kerned gap line cafe",
    );
    assert_words(HELVETICA, "(illicit)Tj 25 0 Td (will)Tj", &[], "illicit will");
    assert_words(HELVETICA, "(a)Tj BI /W 9 /H 9 ID x EI 5 0 Td (b)Tj", &[], "ab");
    assert_words(HELVETICA, "3 Tc (SPACED)Tj", &[], "spaced");
    let font = format!("{HELVETICA}/FirstChar 97/Widths[500 500 500]");
    assert_words(
        &font,
        "(a)Tj 5 0 Td (b)Tj ET BT 0 1 -1 0 90 90 Tm (c)Tj 5 0 Td (a)Tj 8 0 Td (b)Tj",
        &[],
        "ab ca b",
    );
}

#[test]
fn a_word_that_a_line_breaks_is_found_whole_and_in_halves() {
    let bytes = pdf(HELVETICA, &[page("(the pay-)Tj (ment is well-)' (known)'")], &[]);
    assert_read("a.pdf", &bytes, &["\"the payment is\"", "well-known"], &[]);
}

#[test]
fn each_kind_of_font_gives_its_letters() {
    let named = "/Subtype/Type1/Encoding<</Differences[1/f_f_i/uni0142/odd/eacute.sc/acute]>>";
    assert_words(named, "[(o\\001ce \\002\\004 caf\\005)500(es)]TJ", &[], "office le cafes");
    let program = stream("", "/Encoding 256 array dup 12 /fi put readonly def currentfile eexec");
    assert_words(
        "/Subtype/Type1/FontDescriptor<</FontFile 3 0 R>>",
        "(\\014nal)Tj",
        &[program],
        "final",
    );
    for encoding in ["90ms-RKSJ-H", "90ms-RKSJ-V"] {
        let glyphs = "<</CIDSystemInfo<</Registry(Adobe)/Ordering(Japan1)>>>>";
        let font = format!("/Subtype/Type0/Encoding/{encoding}/DescendantFonts[{glyphs}]");
        assert_words(&font, "<94AD944D4142>Tj", &[], "発 熱 ab");
    }
    let mute = pdf(
        "/Subtype/Type0/Encoding/Identity-H/DescendantFonts[<<>>]",
        &[page("<00410042>Tj")],
        &[],
    );
    assert_eq!(assert_read("a.pdf", &mute, &[], &[("", Reason::UnknownLetters)]), "");
}

#[test]
fn scanned_pages_are_named_and_blank_ones_are_not() {
    let picture = [stream("/Subtype/Image/Filter/DCTDecode", b"\xff\xd8")];
    let scan = || stream("", "/X Do");
    let bytes = pdf(HELVETICA, &[scan(), scan()], &picture);
    assert_read("a.pdf", &bytes, &[], &[("", Reason::NoText)]);
    let inline = stream("", b"BI /W 9 ID (\xff EI \xfe\0 EI Q");
    let pages = [page("/X Do 3 Tr (recognised)Tj"), scan(), scan(), page(""), inline];
    let gaps = [("pages 2 to 3", Reason::NoText), ("page 5", Reason::NoText)];
    assert_read("a.pdf", &pdf(HELVETICA, &pages, &picture), &["recognised"], &gaps);
}

#[test]
fn form_fields_and_attachments_are_read() {
    let field = b"<</FT/Tx/T(name)/V(Anna\\rZimmermann)>>".to_vec();
    let file = b"<</Type/Filespec/F(books.xlsx)/EF<</F 5 0 R>>>>".to_vec();
    let sheet = stream("/Filter/FlateDecode", deflate(&sample("ledger.xlsx")));
    let bytes = pdf(HELVETICA, &[page("")], &[field, file, sheet]);
    assert!(assert_read("a.pdf", &bytes, &["books faraway"], &[]).starts_with("Anna Zimmermann\n"));
}

#[test]
fn a_cut_file_gives_its_first_pages() {
    let bytes = pdf(HELVETICA, &[page("(first)Tj"), page("(second)Tj")], &[]);
    let cut = bytes.windows(6).position(|it| it == b"second").unwrap();
    assert_read("a.pdf", &bytes[..cut], &["first"], &[("page 2", Reason::Damaged)]);
    assert_read("a.pdf", &bytes[..30], &[], &[("", Reason::Damaged)]);
}

#[test]
fn bombs_are_reported() {
    let bomb = deflate(&deflate(&vec![b' '; 80 << 20]));
    let filter = "/Filter[/FlateDecode/FlateDecode]";
    let bytes = pdf(HELVETICA, &[stream(filter, &bomb), page("(after)Tj")], &[]);
    assert_read("a.pdf", &bytes, &["after"], &[("page 1", Reason::TooLarge)]);
    let objects = stream(&format!("{filter}/Type/ObjStm/N 1/First 4"), &bomb);
    assert_read("a.pdf", &pdf(HELVETICA, &[page("")], &[objects]), &[], &[("", Reason::TooLarge)]);
}

#[test]
fn cycles_overlaps_and_deep_nesting_end() {
    let looped = stream("/Subtype/Form", "(once)Tj /X Do /X Do");
    assert_words(HELVETICA, "/X Do", &[looped], "once");

    let deep = ["[", "<</A", "("].map(|open| open.repeat(100_000).into_bytes());
    assert_words(HELVETICA, "(kept)Tj", &deep, "kept");
    for open in ["[", "(", "{", "q "] {
        let bytes = pdf(HELVETICA, &[page(&format!("(kept)Tj {}", open.repeat(100_000)))], &[]);
        assert_eq!(extract("a.pdf", &bytes).text(), "kept\n");
    }

    let index: String = (100..20_000).map(|id| format!("{id} 0 ")).collect();
    let entries = format!("/Type/ObjStm/N 19900/First {}", index.len());
    let shared = stream(&entries, format!("{index}[{}]", "0 ".repeat(20_000)));
    assert_words(HELVETICA, "(kept)Tj", &[shared], "kept");

    let link = |id| format!("<</Length {} 0 R>>stream\nx\nendstream", id + 1).into_bytes();
    let bytes = pdf(HELVETICA, &[page("")], &Vec::from_iter((3..5_000).map(link)));
    assert_read("a.pdf", &bytes, &[], &[("", Reason::TooLarge)]);
}

#[test]
fn a_stamp_does_not_hide_that_a_page_is_a_scan() {
    let picture = [stream("/Subtype/Image/Filter/DCTDecode", b"\xff\xd8")];
    let draw = |size: &str, text: &str| page(&format!("q {size} 0 0 cm /X Do Q {text}"));
    let (whole, stamp) = ("612 0 0 792", "(Received 4 March 2020, page 1 of 2)Tj");
    let pages = [
        draw(whole, stamp),
        draw("0 99 612 0", &format!("{}{stamp}", "q 612 0 0 99 0 0 cm /X Do Q ".repeat(7))),
        draw("90 0 0 90", stamp),
        draw(whole, "3 Tr (recognised)Tj"),
        draw(whole, &"(prose on a background)' ".repeat(20)),
    ];
    let gaps = [("pages 1 to 2", Reason::NoText)];
    assert_read("a.pdf", &pdf(HELVETICA, &pages, &picture), &["received"], &gaps);

    let form = [stream("/Subtype/Form", "612 0 0 792 0 0 cm BI /W 9 ID x EI")];
    let pages = [draw(".1 0 0 .1", stamp), draw("1 0 0 1", stamp)];
    assert_read("a.pdf", &pdf(HELVETICA, &pages, &form), &[], &[("page 2", Reason::NoText)]);
}
