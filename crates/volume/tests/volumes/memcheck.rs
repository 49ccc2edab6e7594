//! No branch or address in a volume depends on a user, a block, an operation or a permission.

#![allow(clippy::unwrap_used)]

mod support;

use oubliette_device::MemoryDevice;
use oubliette_primitives::{Byte, Stop};
use oubliette_protocol::volume::{Access, Permission, Verdict};
use oubliette_testkit::leaks::{assert_leaks, assert_oblivious, smuggle};
use oubliette_testkit::{Recorder, random};
use oubliette_volume::{Change, Load};

use support::{OWNER, Rig, mark_unblanked, new_pager, pattern, shape};

#[test]
#[ignore = "needs Valgrind"]
fn loads_grants_accesses_and_refreshes_are_oblivious() {
    for (size, loaded, threads) in [(24, 127, 1), (4200, 3, 2)] {
        assert_oblivious(|| {
            let device = MemoryDevice::new();
            let mut rig = Rig::create(&new_pager(device.clone()), shape(5000, size), loaded, 1);
            rig.space.set_threads(threads).unwrap();
            rig.grant([1, 3], Permission::Read, [0, 99]).unwrap();
            rig.grant([2, 900], Permission::Write, [2, 3999]).unwrap();
            let requests = [
                (OWNER, 0, None, Verdict::Allowed),
                (OWNER, 5000, Some(&b"new"[..]), Verdict::OutOfRange),
                (1, 1, None, Verdict::Allowed),
                (1, 1, Some(b"new"), Verdict::Denied),
                (2, 3999, Some(b"new"), Verdict::Allowed),
                (60_000, 1, None, Verdict::Denied),
            ];
            let calls = requests.map(|(user, block, data, _)| rig.call(user, block, data));
            let verdicts = rig.serve(&calls).unwrap().into_iter().map(|(verdict, _)| verdict);
            assert!(verdicts.eq(requests.map(|request| request.3)));
            rig.commit().unwrap();
            // So that the purge has work to do.
            mark_unblanked(&rig.space, rig.space.root().unwrap());
            rig.commit().unwrap();
            let mut rig = rig.restart(device, Stop::Unclean, 2, || ());
            rig.volumes.purge(&mut rig.custody).unwrap();
            assert_eq!(rig.access(2, 2, None), (Verdict::Allowed, pattern(2, size)));
        });
    }
}

#[test]
#[ignore = "needs Valgrind"]
fn writes_of_parts_and_exports_are_oblivious() {
    for (size, loaded) in [(24, 127), (30_001, 3)] {
        assert_oblivious(|| {
            let mut rig =
                Rig::create(&new_pager(MemoryDevice::new()), shape(5000, size), loaded, 1);
            let part = |user: u64, block| {
                let access = Access::of_part(&rig.shape, block, true, 3..6, b"new");
                (oubliette_primitives::Secret::classify(user), access)
            };
            rig.serve(&[part(OWNER, 1), part(OWNER, 4000), part(7, 2)]).unwrap();
            let (rows, mut changed) = (rig.export(|_| ()), pattern(1, size));
            changed[3..6].copy_from_slice(b"new");
            assert!(rows[1..3] == [(1, changed), (2, pattern(2, size))]);
            assert_eq!(rows[loaded as usize].0, 4000);
        });
    }
}

#[test]
#[ignore = "needs Valgrind"]
fn control_a_branch_on_a_permission_is_caught() {
    let (space, rng) = (Recorder::default(), &mut random(1));
    let mut volume = Load::new(&space, shape(8, 1)).unwrap().finish(rng).unwrap();
    let (user, first, last) = (1.into(), 0.into(), 7.into());
    volume.grant(Change { user, users: 2, first, last, permission: Byte::new(1) }).unwrap();
    // The grant is public and lies in the root, so the mark can only have come from the request.
    let call = Rig::open(&space, None, shape(8, 1), Stop::Clean, 2).call(1, 3, None);
    let permission = smuggle(&[volume.look_up(&call).unwrap()]);
    assert_leaks(|| (0..permission[0]).for_each(|step| _ = std::hint::black_box(step)));
}
