//! Power cuts at any write: what was committed stays, and a load is all or nothing.

use oubliette_device::simulation::SimulatedDevice;
use oubliette_pager::Pager;
use oubliette_primitives::Stop;
use oubliette_protocol::Halt;
use oubliette_protocol::volume::{Permission, Verdict};

use crate::support::{OWNER, Rig, new_pager, pattern, shape};

const BLOCKS: u64 = 6;
const SIZE: usize = 100;

/// Loads a volume, grants it and rewrites each block, and counts the commits of all that.
fn work(rig: &mut Rig<Pager>, acknowledged: &mut u64) -> Result<(), Halt> {
    for step in 0..2 + BLOCKS {
        match step {
            0 => rig.load(BLOCKS)?,
            1 => rig.grant([1, 2], Permission::Write, [0, BLOCKS - 1])?,
            _ => _ = rig.serve(&[rig.call(1, step - 2, Some(&pattern(100 + step, SIZE)))])?,
        }
        rig.commit()?;
        *acknowledged += 1;
    }
    Ok(())
}

/// How many steps of [`work`] the volume shows.
fn steps_kept(rig: &mut Rig<Pager>) -> u64 {
    if rig.volumes.shapes().is_empty() {
        return 0;
    }
    let granted = rig.access(1, 0, None).0 == Verdict::Allowed;
    let blocks: Vec<_> = (0..BLOCKS).map(|block| rig.access(OWNER, block, None).1).collect();
    let rewritten =
        (2..).zip(&blocks).take_while(|(step, data)| **data == pattern(100 + step, SIZE)).count()
            as u64;
    assert!((rewritten..BLOCKS).all(|block| blocks[block as usize] == pattern(block, SIZE)));
    1 + u64::from(granted) + rewritten
}

fn cut_the_power_at_each_write(honest: bool) {
    for writes in 0.. {
        let device = SimulatedDevice::new(writes);
        let mut rig =
            Rig::open(&new_pager(device.clone()), None, shape(BLOCKS, SIZE), Stop::Clean, 1);
        if !honest {
            device.ignore_syncs();
        }
        device.crash_after(writes);
        let mut acknowledged = 0;
        let finished = work(&mut rig, &mut acknowledged).is_ok();
        let kept =
            steps_kept(&mut rig.restart(device.clone(), Stop::Unclean, 2, || device.power_cut()));
        assert!(
            kept == acknowledged || kept == acknowledged + 1,
            "{kept} of {acknowledged} were kept"
        );
        if finished {
            return;
        }
    }
}

#[test]
fn an_acknowledged_write_survives_a_power_cut() {
    cut_the_power_at_each_write(true);
}

#[test]
#[should_panic]
fn control_a_device_that_ignores_syncs_is_caught() {
    cut_the_power_at_each_write(false);
}
