//! The binary formats of the catalog's types. Parameters and results are otherwise held as text.

use bytes::{Buf, BufMut, BytesMut};
use oubliette_protocol::{Failure, Result, array_elements, quote_element};

use super::datum::not_in_catalog;
use super::types::{ACLITEM, CHAR, FLOAT4, INT2, INT4, INT8, JSON, Kind, Ty};
use crate::fault::INVALID_BINARY;
use crate::values;

fn refusal(ty: Ty) -> Failure {
    not_in_catalog(format!("the binary format of {ty}"))
}

/// The text of a value that came in binary.
pub fn read(mut bytes: &[u8], ty: Ty) -> Result<String> {
    let malformed = || Failure::new(INVALID_BINARY, format!("a binary {ty} is malformed"));
    let length = bytes.len();
    Ok(match ty.kind() {
        Kind::Boolean | Kind::Integer if length != ty.length() as usize => return Err(malformed()),
        Kind::Boolean => (bytes != [0]).to_string(),
        Kind::Integer if ty == FLOAT4 => bytes.get_f32().to_string(),
        Kind::Integer if [INT2, INT4, INT8].contains(&ty) => bytes.get_int(length).to_string(),
        Kind::Integer => bytes.get_u32().to_string(),
        Kind::Text => values::text(bytes)?.into(),
        Kind::Array(element) if !ty.is_vector() => {
            let word = |bytes: &mut &[u8]| bytes.try_get_i32().map_err(|_| malformed());
            let (dimensions, _, _) = (word(&mut bytes)?, word(&mut bytes)?, word(&mut bytes)?);
            let (count, _) = match dimensions {
                0 => (0, 0),
                1 => (word(&mut bytes)?, word(&mut bytes)?),
                _ => return Err(not_in_catalog("an array of several dimensions")),
            };
            let mut all = Vec::new();
            for _ in 0..count {
                all.push(match usize::try_from(word(&mut bytes)?) {
                    Ok(length) => {
                        let each = bytes.split_off(..length).ok_or_else(malformed)?;
                        quote_element(&read(each, element)?)
                    }
                    Err(_) => "NULL".into(),
                });
            }
            format!("{{{}}}", all.join(","))
        }
        _ => return Err(refusal(ty)),
    })
}

/// Appends the value that has this text.
pub fn write(text: &str, ty: Ty, out: &mut BytesMut) -> Result<()> {
    match ty.kind() {
        Kind::Boolean => out.put_u8((text == "t").into()),
        Kind::Integer if ty == FLOAT4 => out.put_f32(text.parse().map_err(|_| refusal(ty))?),
        Kind::Integer => out.put_int(text.parse().map_err(|_| refusal(ty))?, ty.length() as usize),
        Kind::Text if ty == CHAR => out.put_u8(text.bytes().next().unwrap_or(0)),
        Kind::Text if ty != ACLITEM => out.put_slice(text.as_bytes()),
        Kind::Other if ty == JSON => out.put_slice(text.as_bytes()),
        Kind::Array(element) => {
            let all = match ty.is_vector() {
                true => text.split_whitespace().map(|it| Some(it.into())).collect(),
                false => array_elements(text)?,
            };
            out.put_i32((!all.is_empty()).into());
            out.put_i32(all.contains(&None).into());
            out.put_u32(element.0);
            if !all.is_empty() {
                out.put_i32(all.len() as i32);
                out.put_i32((!ty.is_vector()).into());
            }
            for each in all {
                let mut bytes = BytesMut::new();
                each.iter().try_for_each(|text| write(text, element, &mut bytes))?;
                out.put_i32(each.map_or(-1, |_| bytes.len() as i32));
                out.put(bytes);
            }
        }
        _ => return Err(refusal(ty)),
    }
    Ok(())
}
