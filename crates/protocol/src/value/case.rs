//! Unicode's simple case mapping, which gives one character for one, whatever stands around it.

/// The lower case of `letter`, or else itself.
pub fn simple_lower(letter: char) -> char {
    // The one longer mapping is that of İ, to an i and a dot.
    letter.to_lowercase().next().unwrap_or(letter)
}

/// The upper case of `letter`, or else itself.
pub fn simple_upper(letter: char) -> char {
    let mut full = letter.to_uppercase();
    let simple = match letter {
        _ if full.len() == 1 => full.next(),
        // Greek vowels with an iota below them keep it there.
        'ᾀ'..='ᾇ' | 'ᾐ'..='ᾗ' | 'ᾠ'..='ᾧ' => char::from_u32(u32::from(letter) + 8),
        'ᾳ' | 'ῃ' | 'ῳ' => char::from_u32(u32::from(letter) + 9),
        _ => None,
    };
    simple.unwrap_or(letter)
}
