//! The NBD server, beside an array of bytes.

#[path = "../../../crates/cli/src/volume/nbd.rs"]
mod nbd;

use oubliette::Store;

use nbd::{Disk, Ended};

const NAME: &str = "v";
const BLOCKS: usize = 5;
const BLOCK: usize = 24;

const OPTION_MAGIC: &[u8] = b"IHAVEOPT";
const EXPORT_NAME: u32 = 1;
const ABORT: u32 = 2;
const GO: u32 = 7;

const REQUEST_MAGIC: u32 = 0x2560_9513;
const REPLY_MAGIC: u32 = 0x6744_6698;
const READ: u16 = 0;
const WRITE: u16 = 1;
const DISCONNECT: u16 = 2;
const FLUSH: u16 = 3;
const EINVAL: u32 = 22;
const ENOSPC: u32 = 28;

/// Serves a client who sends these bytes.
pub fn serve(sent: &[u8]) -> bool {
    let mut store = Store::in_memory().unwrap();
    store.create_volume(NAME, BLOCKS as u64, BLOCK).unwrap();
    let (mut volume, mut heard) = (store.volume(NAME).unwrap(), Vec::new());
    let served = Disk::new(NAME, &mut volume).serve((sent, &mut heard), || ());
    let served = served.map_err(|ended| match ended {
        Ended::Client(error) => error,
        Ended::Store(error) => panic!("a client stopped the server: {error}"),
    });
    let (mut model, mut expected, mut rest) = ([0; BLOCKS * BLOCK], Vec::new(), sent);
    if negotiate(&mut rest).is_some() {
        while answer(&mut rest, &mut model, &mut expected).is_some() {}
    }
    // Replies may come in any order.
    let mut replies = heard.split_off(heard.len().saturating_sub(expected.len()));
    replies.sort_unstable();
    expected.sort_unstable();
    assert!(replies == expected, "wrong replies");
    let mut stored = [0; BLOCKS * BLOCK];
    volume.read_at(0, &mut stored).unwrap();
    assert_eq!(stored, model);
    served.is_ok()
}

/// Clients who choose the volume in each way, and then make each request.
pub fn seeds() -> [Vec<u8>; 2] {
    let option = |option: u32, data: &[u8]| {
        [OPTION_MAGIC, &option.to_be_bytes(), &(data.len() as u32).to_be_bytes(), data].concat()
    };
    let request = |command: u16, offset: u64, len: u32| {
        let mut bytes =
            [&REQUEST_MAGIC.to_be_bytes()[..], &[0; 2], &command.to_be_bytes()].concat();
        bytes.extend([*b"a cookie", offset.to_be_bytes()].concat());
        bytes.extend(len.to_be_bytes());
        bytes.extend((1..=len as u8).filter(|_| command == WRITE));
        bytes
    };
    let requests = [
        request(WRITE, 20, 30),
        request(WRITE, 118, 3),
        request(FLUSH, 0, 0),
        request(READ, 7, 100),
        request(DISCONNECT, 0, 0),
    ];
    let named = b"\0\0\0\x01v\0\0";
    let new = [option(3, &[]), option(8, &[]), option(6, named), option(GO, named)].concat();
    let old = option(EXPORT_NAME, NAME.as_bytes());
    [(3, new), (1, old)]
        .map(|(flags, options)| [vec![0, 0, 0, flags], options, requests.concat()].concat())
}

fn number(sent: &mut &[u8], len: usize) -> Option<u64> {
    Some(sent.split_off(..len)?.iter().fold(0, |number, byte| number << 8 | u64::from(*byte)))
}

/// Passes over the options, if they end by choosing the volume.
fn negotiate(sent: &mut &[u8]) -> Option<()> {
    let is_ours = |name: &[u8]| name.is_empty() || name == NAME.as_bytes();
    number(sent, 4)?;
    loop {
        *sent = sent.strip_prefix(OPTION_MAGIC)?;
        let (option, len) = (number(sent, 4)? as u32, number(sent, 4)?);
        let mut data = sent.split_off(..len as usize).filter(|_| len <= 64 << 10)?;
        match option {
            EXPORT_NAME => return is_ours(data).then_some(()),
            ABORT => return None,
            GO if number(&mut data, 4)
                .and_then(|len| data.get(..len as usize))
                .is_some_and(is_ours) =>
            {
                return Some(());
            }
            _ => {}
        }
    }
}

/// Answers the next request, if it is whole.
fn answer(sent: &mut &[u8], model: &mut [u8], replies: &mut Vec<u8>) -> Option<()> {
    *sent = sent.strip_prefix(&REQUEST_MAGIC.to_be_bytes())?;
    let (command, cookie) = (number(sent, 4)? as u16, sent.split_off(..8)?);
    let (offset, len) = (number(sent, 8)? as usize, number(sent, 4)? as usize);
    let data = sent.split_off(..if command == WRITE { len } else { 0 })?;
    let (error, found): (u32, &[u8]) =
        match (command, model.get_mut(offset..offset.saturating_add(len))) {
            (READ | WRITE, _) if len > 32 << 20 => return None,
            (READ, Some(part)) => (0, part),
            (WRITE, Some(part)) => {
                part.copy_from_slice(data);
                (0, &[])
            }
            (WRITE, None) => (ENOSPC, &[]),
            (DISCONNECT, _) => return None,
            (FLUSH, _) => (0, &[]),
            _ => (EINVAL, &[]),
        };
    replies.extend([&REPLY_MAGIC.to_be_bytes(), &error.to_be_bytes(), cookie, found].concat());
    Some(())
}
