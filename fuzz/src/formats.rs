//! Files of each format, whose text must be read without a fault in any reader.
//!
//! The first byte of an input chooses its name, and whether the rest is a member of a zip archive.

use std::io::Write;

use oubliette_text::{Reason, extract, words};

/// The members beside the input, and then the input's name.
const SHAPES: [(&[&str], &str); 7] = [
    (&[], "a"),
    (&[], "a.pdf"),
    (&[], "a.eml"),
    (&[], "a.html"),
    (&["[Content_Types].xml"], "word/document.xml"),
    (
        &["[Content_Types].xml", "xl/workbook.xml", "xl/styles.xml", "xl/sharedStrings.xml"],
        "xl/worksheets/sheet1.xml",
    ),
    (&["mimetype"], "content.xml"),
];

/// Runs one input.
pub fn run(input: &[u8]) -> bool {
    let [shape, content @ ..] = input else { return false };
    let (others, name) = SHAPES[usize::from(*shape) % SHAPES.len()];
    let members = others.iter().chain([&name]).map(|name| (*name, content));
    let bytes = if others.is_empty() { content.into() } else { zip(members) };
    let file = extract(name, &bytes);
    assert!(file.gaps().iter().all(|gap| gap.reason != Reason::ReaderFailed));
    let mut end = 0;
    for word in words(file.text()) {
        assert!(end <= word.range().start && file.text().get(word.range()).is_some());
        end = word.range().end;
    }
    file.gaps().is_empty() && end > 0
}

/// An archive of these names and contents.
pub(crate) fn zip<'a>(members: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut zip = rawzip::ZipArchiveWriter::new(&mut bytes);
    for (name, content) in members {
        let (mut entry, config) = zip.new_file(name).start().unwrap();
        let mut writer = config.wrap(&mut entry);
        writer.write_all(content).unwrap();
        let (_, descriptor) = writer.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
    zip.finish().unwrap();
    bytes
}

/// A small file of each shape.
pub fn seeds() -> Vec<Vec<u8>> {
    let pdf = b"%PDF-1.7
1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj
2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj
3 0 obj<</Type/Page/Contents 4 0 R/Resources<</Font<</F<</Encoding<</Differences[1/f_i]>>>>
/G<</Encoding/90ms-RKSJ-H/DescendantFonts[<</W[1[500]2 9 600]>>]>>>>>>>>endobj
4 0 obj<</Length 56>>stream
BT /F 9 Tf [(a\\001)-300(b-)]TJ 0 -9 Td (c)Tj /G 9 Tf ET 
endstream endobj
trailer<</Root 1 0 R>>";
    let mail = b"Subject: =?utf-8?q?a?=\nContent-Type: multipart/mixed; boundary=b\n\n--b
Content-Transfer-Encoding: quoted-printable\n\nc=E9=\nd\n--b
Content-Type: text/html; name=a\nContent-Transfer-Encoding: base64\n\nPHA+YQ==\n--b--\n";
    let files: [&[u8]; 7] = [
        &zip([("a.txt", "Café¹ 内核 ½".as_bytes())]),
        pdf,
        mail,
        b"<p title=a>b<sup>1</sup>&eacute;<!--c--><script>d</script>",
        b"<p><r><vertAlign val='superscript'/><t>1</t></r><del><t>a&amp;b</t></del></p>",
        b"<a><si><t/></si><cellXfs><xf numFmtId='14'/></cellXfs><c t='s'><v>0</v></c>\
          <c s='0'><v>42066.5</v></c><oddHeader>&amp;12b</oddHeader></a>",
        b"<p>a<span style-name='b'>c</span><note-body><p>d</p></note-body></p>",
    ];
    (0..).zip(files).map(|(shape, file)| [&[shape], file].concat()).collect()
}
