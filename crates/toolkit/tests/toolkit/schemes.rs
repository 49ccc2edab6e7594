//! The chosen scheme passes the checks of every scheme, and every scheme works on the pager.

use oubliette_device::MemoryDevice;
use oubliette_pager::{Key, MIN_BUDGET, Pager, StoreId};
use oubliette_testkit::{TEST, random};
use oubliette_toolkit::{
    AutoOram, Buffer, CircuitOram, Linear, PathOram, Rows, Scheme, SecretBytes, SqrtOram, Stop,
    Stored, as_secret,
};

oubliette_testkit::oram_tests!(chosen, AutoOram);

fn survives_restarts<O: Scheme<Pager> + Stored<Pager>>() {
    const WIDTH: usize = 500;
    let (device, key, rng) = (MemoryDevice::new(), Key::from_bytes(&[1; 32]), &mut random(1));
    let mut model: Vec<u8> = (0..700 * WIDTH).map(|i| (i % 251) as u8).collect();
    let mut pager = Pager::create(device.clone(), StoreId([2; 32]), &key, MIN_BUDGET, rng).unwrap();
    let mut oram = O::load(Rows::copy_of(&pager, WIDTH, as_secret(&model)).unwrap(), rng).unwrap();
    for stop in [Stop::Clean, Stop::Unclean, Stop::Clean] {
        pager.set_root(oram.save().unwrap()).unwrap();
        pager.commit().unwrap();
        if stop == Stop::Unclean {
            oram.write(7.into(), as_secret(&[0; WIDTH])).unwrap();
        }
        drop((oram, pager));
        pager = Pager::open(device.clone(), &key, MIN_BUDGET, rng).unwrap();
        oram = O::open(&pager, pager.root().unwrap(), stop, rng).unwrap();
        for index in (7..700).step_by(23) {
            let (mut block, kept) =
                (Buffer::zeroed(WIDTH).unwrap(), &mut model[index * WIDTH..][..WIDTH]);
            oram.read((index as u64).into(), &mut block).unwrap();
            assert_eq!(block.declassify(TEST), kept);
            kept.rotate_left(1);
            oram.write((index as u64).into(), as_secret(kept)).unwrap();
        }
    }
}

#[test]
fn every_scheme_survives_restarts_on_a_pager_smaller_than_itself() {
    survives_restarts::<Linear<_>>();
    survives_restarts::<PathOram<_>>();
    survives_restarts::<CircuitOram<_>>();
    survives_restarts::<SqrtOram<_>>();
}
