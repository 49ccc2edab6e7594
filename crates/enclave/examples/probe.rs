//! An image that hands the platform's calls to the runner's tests, a line at a time.
//! It keeps no secret: never deploy it.

use std::error::Error;
use std::io::{BufRead, BufReader, Write};
use std::sync::Barrier;
use std::thread;

use oubliette_device::Device;
use oubliette_enclave::platform::{Evidence, Platform, THREADS};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const PAGE: usize = 4096;

fn main() -> Result<()> {
    let platform = Platform::from_args()?;
    let mut device = platform.device()?;
    for stream in platform.listen()?.incoming() {
        let stream = stream?;
        for line in BufReader::new(&stream).lines() {
            let line = line?;
            let words: Vec<_> = line.split(' ').collect();
            let answer = run(&platform, &mut device, &words);
            let answer = answer.unwrap_or_else(|error| format!("error: {error}"));
            (&stream).write_all(format!("{answer}\n").as_bytes())?;
        }
    }
    Ok(())
}

fn run(platform: &Platform, device: &mut dyn Device, words: &[&str]) -> Result<String> {
    match *words {
        ["write", offset, text] => device.write(&[(offset.parse()?, text.as_bytes())])?,
        ["read", offset, len] => {
            let mut bytes = vec![0; len.parse()?];
            device.read(&mut [(offset.parse()?, &mut bytes)])?;
            return Ok(String::from_utf8(bytes)?);
        }
        ["write-pages", count] => {
            let pages: Vec<_> = (0..count.parse()?).map(page).collect();
            let batch: Vec<_> = pages.iter().rev().map(|(at, bytes)| (*at, &bytes[..])).collect();
            device.write(&batch)?;
        }
        ["check-pages", count] => {
            for (offset, expected) in (0..count.parse()?).map(page) {
                let mut bytes = vec![0; PAGE];
                device.read(&mut [(offset, &mut bytes)])?;
                if bytes != expected {
                    return Err(format!("wrong bytes at {offset}").into());
                }
            }
        }
        ["sync"] => device.sync()?,
        ["truncate", size] => device.truncate(size.parse()?)?,
        ["size"] => return Ok(device.size()?.to_string()),
        ["seal", text] => platform.seal(text.as_bytes())?,
        ["unseal"] => match platform.unseal()? {
            Some(secret) => return Ok(String::from_utf8(secret.to_vec())?),
            None => return Ok("nothing".into()),
        },
        ["attest", byte] => match platform.attest([byte.parse()?; 64])? {
            Evidence::Quote(quote) => return Ok(format!("quote {}", hex::encode(quote))),
            Evidence::Simulated(report) => return Ok(format!("report {}", hex::encode(report))),
        },
        ["threads"] => {
            let all = Barrier::new(THREADS - 1);
            thread::scope(|scope| (1..THREADS).for_each(|_| drop(scope.spawn(|| all.wait()))));
        }
        ["overflow"] => return Ok(recurse(0).to_string()),
        _ => return Err("unknown command".into()),
    }
    Ok("done".into())
}

fn page(index: u64) -> (u64, Vec<u8>) {
    (index * PAGE as u64, index.to_le_bytes().repeat(PAGE / 8))
}

fn recurse(depth: u64) -> u64 {
    if depth == u64::MAX { 0 } else { std::hint::black_box(recurse(depth + 1)) + 1 }
}
