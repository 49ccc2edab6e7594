//! Mail and mailboxes.
//!
//! Parts are split off here, one level at a time, since the library's own tree has no limit of
//! depth and replaces the bytes of text that does not name its encoding.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use mail_parser::decoders::base64::base64_decode;
use mail_parser::decoders::quoted_printable::quoted_printable_decode_char;
use mail_parser::parsers::MessageStream;
use mail_parser::{ContentType, Header, HeaderName, MessageParser};
use memchr::{memchr, memmem};

use super::{Format, Output, Result, html, read_inner};
use crate::{Reason, plain};

const MAX_HEADERS: usize = 1 << 20;

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|&byte| byte == b'\n')
}

fn header_name(line: &[u8]) -> Option<&[u8]> {
    let length = line.iter().take(80).position(|it| !it.is_ascii_graphic() || *it == b':')?;
    (length > 0 && line[length] == b':').then(|| &line[..length])
}

/// Without the byte order mark or blank lines that an editor may have put first.
fn without_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes).trim_ascii_start()
}

pub(super) fn starts_with_header(bytes: &[u8]) -> bool {
    header_name(without_mark(bytes)).is_some()
}

/// Whether `bytes` start with headers, two of which are those of mail.
pub(super) fn is_mail(bytes: &[u8]) -> bool {
    const KNOWN: &[&str] = &[
        "from",
        "to",
        "subject",
        "date",
        "received",
        "message-id",
        "mime-version",
        "content-type",
    ];
    let is_known = |name: &&[u8]| KNOWN.iter().any(|it| name.eq_ignore_ascii_case(it.as_bytes()));
    let head = without_mark(&bytes[..bytes.len().min(MAX_HEADERS)]);
    let fields = lines(head).filter(|line| !matches!(line[0], b' ' | b'\t'));
    starts_with_header(head) && fields.map_while(header_name).filter(is_known).nth(1).is_some()
}

/// Whether `bytes` start with the line that opens a message in a mailbox, and then a header.
pub(super) fn is_mbox(bytes: &[u8]) -> bool {
    let bytes = without_mark(bytes);
    bytes.starts_with(b"From ")
        && memchr(b'\n', bytes).is_some_and(|end| header_name(&bytes[end + 1..]).is_some())
}

pub(super) fn read_mbox(bytes: &[u8], out: &mut Output) -> Result {
    let bytes = without_mark(bytes);
    let starts = memmem::find_iter(bytes, b"\nFrom ").map(|at| at + 1);
    let ends = starts.filter(|&at| is_mbox(&bytes[at..])).chain([bytes.len()]);
    let mut start = 0;
    for (index, end) in ends.enumerate() {
        let message = &bytes[std::mem::replace(&mut start, end)..end];
        let (envelope, message) = message.split_at(memchr(b'\n', message).map_or(0, |at| at + 1));
        out.line(&plain::decode(envelope))?;
        out.part(&format!("message {}", index + 1), |out| read(message, out))?;
    }
    Ok(())
}

pub(super) fn read(bytes: &[u8], out: &mut Output) -> Result {
    let (head, body) = split_head(without_mark(bytes))?;
    for header in parse(&head, &MessageParser::new().header_text("Subject").default_header_text()) {
        if let Some(value) = header.value.as_text() {
            out.push(header.name.as_str())?;
            out.push(": ")?;
            out.line(value)?;
        }
    }
    read_body(&head, body, false, out)
}

/// The headers, which may be in any encoding, and the body.
fn split_head(bytes: &[u8]) -> Result<(String, &[u8])> {
    let mut length = 0;
    for line in lines(bytes) {
        let is_folded = length > 0 && matches!(line[0], b' ' | b'\t');
        if !is_folded && header_name(line).is_none() {
            break;
        }
        length += line.len();
    }
    if length > MAX_HEADERS {
        return Err(Reason::TooLarge);
    }
    let (head, body) = bytes.split_at(length);
    let body = body.strip_prefix(b"\r\n").or(body.strip_prefix(b"\n")).unwrap_or(body);
    Ok((plain::decode(head).into_owned() + "\n\n", body))
}

fn parse<'a>(head: &'a str, parser: &MessageParser) -> Vec<Header<'a>> {
    let mut headers = Vec::new();
    MessageStream::new(head.as_bytes()).parse_headers(parser, &mut headers);
    headers
}

fn read_body(head: &str, body: &[u8], in_digest: bool, out: &mut Output) -> Result {
    let headers = parse(head, &MessageParser::new().with_mime_headers().default_header_ignore());
    let value = |name: HeaderName| Some(&headers.iter().find(|it| it.name == name)?.value);
    let content = value(HeaderName::ContentType).and_then(|it| it.as_content_type());
    let attribute = |name| content.and_then(|it| it.attribute(name));
    let name = value(HeaderName::ContentDisposition)
        .and_then(|it| it.as_content_type()?.attribute("filename"))
        .or(attribute("name"));
    let usual = if in_digest { ("message", "rfc822") } else { ("text", "plain") };
    let kind = content.map_or(usual, |it| (it.ctype(), it.subtype().unwrap_or_default()));
    let transfer = value(HeaderName::ContentTransferEncoding).and_then(|it| it.as_text());
    let is_opaque_signature = attribute("smime-type") == Some("signed-data");
    match (kind, attribute("boundary")) {
        (("application", "pkcs7-mime" | "x-pkcs7-mime"), _) if is_opaque_signature => {
            return Err(Reason::Unsupported);
        }
        (("multipart", "encrypted") | ("application", "pkcs7-mime" | "x-pkcs7-mime"), _) => {
            return Err(Reason::Encrypted);
        }
        (("application", "pgp-signature" | "pkcs7-signature" | "x-pkcs7-signature"), _) => {
            return Ok(());
        }
        (("multipart", kind), Some(boundary)) => {
            return read_parts(body, boundary, kind == "digest", out);
        }
        _ => {}
    }
    out.line(name.unwrap_or_default())?;
    let label = match (name, kind.0) {
        (Some(name), _) => name,
        (None, "text" | "multipart") => "",
        (None, _) => "attachment",
    };
    out.part(label, |out| {
        let body = decode_transfer(body, transfer.unwrap_or_default().trim(), out)?;
        let name = name.unwrap_or_default();
        match kind {
            ("message", "rfc822" | "global") => read(&body, out),
            ("text", "html") => html::read(&decode_text(&body, content)?, out),
            // Mailers also call an attachment text when they do not know what it is.
            ("text", _) if name.is_empty() || Format::of(name, &body).is_none() => {
                let text = decode_text(&body, content)?;
                out.line(&text)?;
                let is_encrypted = text.trim_start().starts_with("-----BEGIN PGP MESSAGE-----");
                if is_encrypted { Err(Reason::Encrypted) } else { Ok(()) }
            }
            _ => read_inner(name, &body, out),
        }
    })
}

fn read_parts(body: &[u8], boundary: &str, is_digest: bool, out: &mut Output) -> Result {
    // What lies before the first part, or after the last, is plain text.
    let read = |bytes: &[u8], is_part: bool, out: &mut Output| {
        if !is_part {
            return out.line(&plain::readings(bytes));
        }
        let bytes = bytes.strip_suffix(b"\r\n").or(bytes.strip_suffix(b"\n")).unwrap_or(bytes);
        out.part("", |out| {
            let (head, body) = split_head(bytes)?;
            read_body(&head, body, is_digest, out)
        })
    };
    let mut start = 0;
    let mut at = 0;
    for line in lines(body) {
        let rest = line.strip_prefix(b"--").and_then(|it| it.strip_prefix(boundary.as_bytes()));
        if let Some(rest @ (b"" | b"--")) = rest.map(<[u8]>::trim_ascii) {
            read(&body[start..at], start > 0, out)?;
            start = at + line.len();
            if rest == b"--" {
                return read(&body[start..], false, out);
            }
        }
        at += line.len();
    }
    read(&body[start..], start > 0, out)?;
    Err(Reason::Damaged)
}

/// Undoes base64 or quoted-printable. A stray character spoils nothing after it.
fn decode_transfer<'a>(body: &'a [u8], transfer: &str, out: &mut Output) -> Result<Cow<'a, [u8]>> {
    let bytes = match &*transfer.to_ascii_lowercase() {
        "base64" => base64_decode(body).unwrap_or_else(|| {
            out.gap(Reason::Damaged);
            lines(body).filter_map(base64_decode).flatten().collect()
        }),
        "quoted-printable" => {
            let mut runs = body.split(|&byte| byte == b'=');
            let mut bytes = runs.next().unwrap_or_default().to_vec();
            for run in runs {
                let blank = run.iter().take_while(|it| b" \t\r".contains(it)).count();
                let escape =
                    run.first_chunk().and_then(|&[a, b]| quoted_printable_decode_char(a, b));
                let (byte, rest) = match escape {
                    Some(byte) => (Some(byte), &run[2..]),
                    None if run.get(blank) == Some(&b'\n') => (None, &run[blank + 1..]),
                    None => (Some(b'='), run),
                };
                bytes.extend(byte);
                bytes.extend_from_slice(rest);
            }
            bytes
        }
        "x-uuencode" | "uuencode" | "x-uue" => return Err(Reason::Unsupported),
        _ => return Ok(body.into()),
    };
    out.spend(bytes.len())?;
    Ok(bytes.into())
}

/// Text in the encoding that it names, unless its bytes say otherwise.
fn decode_text<'a>(body: &'a [u8], content: Option<&ContentType>) -> Result<Cow<'a, str>> {
    let attribute = |name| content.and_then(|it| it.attribute(name)).unwrap_or_default();
    let label = attribute("charset");
    let named = if !body.is_ascii() && str::from_utf8(body).is_ok() {
        Some(UTF_8)
    } else {
        Encoding::for_label(label.as_bytes()).filter(|_| !label.eq_ignore_ascii_case("us-ascii"))
    };
    let text = match named.map(|encoding| encoding.decode(body)) {
        Some((text, _, false)) => text,
        Some((text, encoding, true)) if encoding.output_encoding() != UTF_8 => text,
        _ => match plain::read(body) {
            (text, Some(reason)) if text.is_empty() => return Err(reason),
            (text, _) => text,
        },
    };
    // Such lines are wrapped in the middle of words.
    if attribute("delsp").eq_ignore_ascii_case("yes") {
        return Ok(text.replace(" \r\n", "").replace(" \n", "").into());
    }
    Ok(text)
}
