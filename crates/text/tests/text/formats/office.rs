use oubliette_text::{Reason, extract};

use super::{PNG, sample, zip};
use crate::{assert_read, finds};

pub const LETTER: &[&str] = &[
    "\"the payment to zimmermann was final\"",
    "\"by smith in trials at the cafe in lodz\"",
    "\"strictly confidential\"",
    "\"registered office\"",
    "\"through a nominee\"",
    "\"check the ledger\"",
    "\"left right\"",
    "\"שלום עולם\"",
    "\"السلام عليكم\"",
    "発熱 harbour",
];

fn docx(body: &str, others: &[(&str, &[u8])]) -> Vec<u8> {
    let xml = format!("<w:document><w:body>{body}</w:body></w:document>");
    zip(&[&[("[Content_Types].xml", &b"<a/>"[..]), ("word/document.xml", xml.as_bytes())], others]
        .concat())
}

fn xlsx(workbook: &str, strings: &str, cells: &str) -> Vec<u8> {
    let styles = r#"<s><numFmt numFmtId="164" formatCode='[Red]0 "days"'/>
        <numFmt numFmtId="165" formatCode="00000"/>
        <cellXfs><xf numFmtId="164"/><xf numFmtId="14"/><xf numFmtId="165"/></cellXfs></s>"#;
    zip(&[
        ("[Content_Types].xml", b"<a/>"),
        ("xl/workbook.xml", workbook.as_bytes()),
        ("xl/styles.xml", styles.as_bytes()),
        ("xl/sharedStrings.xml", format!("<sst>{strings}</sst>").as_bytes()),
        (
            "xl/worksheets/sheet1.xml",
            format!("<sheetData><row>{cells}</row></sheetData>").as_bytes(),
        ),
    ])
}

#[test]
fn a_letter_is_found_by_its_body_notes_margins_and_tables() {
    for name in ["letter.docx", "letter.odt"] {
        let text = assert_read(name, &sample(name), LETTER, &[]);
        assert!(!finds("ment", &text) && !finds("xml", &text));
    }
}

#[test]
fn a_sheet_is_found_by_its_cells_however_far_apart() {
    let queries = [
        "\"anna zimmermann 1234.56\"",
        "\"2019-03-04\"",
        "\"check the ledger\"",
        "faraway offshore strictly",
    ];
    for name in ["ledger.xlsx", "ledger.ods"] {
        assert!(assert_read(name, &sample(name), &queries, &[]).len() < 200);
    }
}

#[test]
fn slides_are_found_by_their_text_and_notes() {
    for name in ["talk.pptx", "talk.odp"] {
        let text = assert_read(name, &sample(name), &[], &[]);
        assert_eq!(text, "Quarterly losses\nSkip the audit\n");
    }
}

#[test]
fn changes_and_text_boxes_split_no_word() {
    let boxed = "<w:txbxContent><w:p><w:r><w:t>boxed</w:t></w:r></w:p></w:txbxContent>";
    let body = format!(
        "<w:p><w:r><w:t>pay</w:t></w:r><w:del><w:r><w:delText>off</w:delText></w:r></w:del>
         <mc:Choice>{boxed}</mc:Choice><mc:Fallback>{boxed}</mc:Fallback>
         <w:r><w:instrText>PAGE</w:instrText></w:r><w:ins><w:r><w:t>m&#101;nt</w:t></w:r></w:ins></w:p>"
    );
    assert_eq!(assert_read("a.docx", &docx(&body, &[]), &[], &[]), "payment\noff\nboxed\n");
}

#[test]
fn a_mark_that_is_raised_by_its_position_is_no_part_of_its_word() {
    let body = r#"<w:p><w:r><w:t>Smith</w:t></w:r>
        <w:r><w:rPr><w:position w:val="8"/></w:rPr><w:t>1</w:t></w:r><w:r><w:t> paid</w:t></w:r></w:p>"#;
    assert_read("a.docx", &docx(body, &[]), &["\"smith paid\""], &[]);
}

#[test]
fn cells_read_as_excel_shows_them() {
    let strings = "<si><t>東京</t><rPh><t>トウキョウ</t></rPh></si><si><t>one_x000D_two</t></si>";
    let cells = r#"<c t="s"><v>0</v></c><c t="s"><v>1</v></c><c><f>A1</f><v>1234.5599999999999</v></c>
        <c s="0"><v>42066</v></c><c s="1"><v>42066.5</v></c><c t="b"><v>1</v></c>
        <c r="XFD1048576" t="inlineStr"><is><t>last</t></is></c>"#;
    let text =
        assert_read("a.xlsx", &xlsx(r#"<workbookPr date1904="1"/>"#, strings, cells), &[], &[]);
    assert_eq!(text, "トウキョウ\n東京\tone two\t1234.56\t42066\t2019-03-04\tTRUE\tlast\t\n");
}

#[test]
fn an_embedded_file_is_read_and_a_pasted_scan_is_reported() {
    let sheet = sample("ledger.xlsx");
    let bytes = docx("<w:p/>", &[("word/media/1.png", PNG), ("word/embeddings/1.xlsx", &sheet)]);
    assert_read("a.docx", &bytes, &["faraway"], &[("", Reason::NoText)]);
    assert_read("a.docx", &docx("<w:t>text</w:t>", &[("word/media/1.png", PNG)]), &["text"], &[]);
    let scan = PNG.repeat(4000);
    let with = |text: &str| docx(&format!("<w:t>{text}</w:t>"), &[("word/media/1.png", &scan)]);
    assert_read("a.docx", &with("Exhibit 4"), &["exhibit"], &[("", Reason::NoText)]);
    assert_read("a.docx", &with(&"prose ".repeat(60)), &["prose"], &[]);
}

#[test]
fn locked_and_older_files_are_told_apart() {
    let old = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0";
    assert_read("a.doc", old, &[], &[("", Reason::Unsupported)]);
    let locked = [old, &b"E\0n\0c\0r\0y\0p\0t\0e\0d\0P\0a\0c\0k\0a\0g\0e\0"[..]].concat();
    assert_read("a.docx", &locked, &[], &[("", Reason::Encrypted)]);
    let manifest = ("META-INF/manifest.xml", &b"<manifest:encryption-data/>"[..]);
    let locked = zip(&[("mimetype", b""), ("content.xml", PNG), manifest]);
    assert_read("a.odt", &locked, &[], &[("", Reason::Encrypted)]);
}

#[test]
fn broken_xml_keeps_what_came_before() {
    let bytes = docx("<w:t>kept</w:t></w:oops>", &[]);
    assert_read("a.docx", &bytes, &["kept"], &[("", Reason::Damaged)]);
}

#[test]
fn nesting_repeats_and_shared_strings_cannot_blow_a_document_up() {
    let deep = format!("{}<w:t>core</w:t>{}", "<a>".repeat(200_000), "</a>".repeat(200_000));
    assert_read("a.docx", &docx(&deep, &[]), &["core"], &[]);

    let content =
        br#"<!DOCTYPE a [<!ENTITY e "&e;&e;">]><table-row number-rows-repeated="999999999">
        <p>once<s c="999999999"/>&e;</p></table-row>"#;
    let bytes = zip(&[("mimetype", b""), ("content.xml", content)]);
    assert_eq!(assert_read("a.ods", &bytes, &[], &[]).trim(), "once");

    let long = format!("<si><t>{}</t></si>", "a".repeat(1 << 20));
    let bytes = xlsx("", &long, &r#"<c t="s"><v>0</v></c>"#.repeat(10_000));
    let file = extract("a.xlsx", &bytes);
    assert_eq!(file.gaps()[0].reason, Reason::TooLarge);
    assert!(file.text().len() < 140 << 20);
}

#[test]
fn a_code_is_found_with_the_zeros_that_its_cell_shows() {
    assert_read("a.xlsx", &xlsx("<a/>", "", r#"<c s="2"><v>501</v></c>"#), &["00501"], &[]);
}

#[test]
fn a_format_adds_zeros_to_codes_alone_and_never_rounds() {
    for (format, number, padded) in [
        ("00000", 501.0, Some("00501")),
        ("00000", 123_450.0, Some("123450")),
        ("000", 1.25, Some("001.25")),
        ("000.00", 8.4, Some("008.40")),
        (r"000\-00\-0000", 12_345_678.0, Some("012345678")),
        (r"[<=99999]00000;00000\-0000", 501.0, Some("00501")),
        (r"[<=99999]00000;00000\-0000", 5_011_234.0, Some("005011234")),
        (r"0#\ ##\ ##\ ##\ ##", 612_345_678.0, Some("0612345678")),
        (r"\0#", 20.0, Some("020")),
        ("[$-409][Red]000", 7.0, Some("007")),
        ("000", -7.0, None),
        ("General", 7.0, None),
        ("0.00", 7.0, None),
        ("#,##0.00", 7.0, None),
        ("00%", 0.07, None),
        ("00.0E+00", 7.0, None),
        (r#"0"00 g""#, 7.0, None),
    ] {
        assert_eq!(
            oubliette_text::Padding::of(format).apply(number).as_deref(),
            padded,
            "{format}"
        );
    }
}
