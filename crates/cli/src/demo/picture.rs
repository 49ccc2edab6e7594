use std::io::{self, Write};

/// The characters in a strip.
const WIDTH: usize = 32;

/// Where the host was asked to read during one look-up.
pub struct Reads {
    pub key: u64,
    pub offsets: Vec<u64>,
}

/// Draws the look-ups of two stores side by side, under their titles.
pub fn draw(out: &mut impl Write, sides: [(&str, &[Reads]); 2]) -> io::Result<()> {
    let [(left_title, left), (right_title, right)] = sides;
    writeln!(out, "{:12}{left_title:WIDTH$}   {right_title}", "")?;
    let mut last_key = None;
    for ((reads, left), right) in left.iter().zip(strips(left)).zip(strips(right)) {
        if last_key.replace(reads.key).is_some_and(|last| last != reads.key) {
            writeln!(out)?;
        }
        writeln!(out, "id = {:<7}{left}   {right}", reads.key)?;
    }
    Ok(())
}

fn strips(look_ups: &[Reads]) -> impl Iterator<Item = String> {
    let end = look_ups.iter().flat_map(|reads| &reads.offsets).max().map_or(1, |last| last + 1);
    look_ups.iter().map(move |reads| {
        let mut strip = ['·'; WIDTH];
        reads.offsets.iter().for_each(|offset| strip[(offset * WIDTH as u64 / end) as usize] = '█');
        strip.iter().collect()
    })
}
