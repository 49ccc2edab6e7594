use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use oubliette_primitives::{Error, MemoryId, Oram, Persistent, Result, Scheme, Space, Stored};
use oubliette_sqrt_oram::SqrtOram;
use oubliette_testkit::{Recorded, Recorder, random};

/// A space that can be told to refuse the next scratch memory.
#[derive(Clone, Default)]
struct Tight {
    inner: Recorder,
    refuses: Rc<Cell<bool>>,
}

impl Space for Tight {
    type Memory = Recorded;

    fn create(&self, len: u64, unit: usize) -> Result<Recorded> {
        self.inner.create(len, unit)
    }

    fn scratch(&self, len: u64) -> Result<Recorded> {
        if self.refuses.take() { Err(Error::OutOfMemory) } else { self.inner.scratch(len) }
    }

    fn free(&self, memory: Recorded) -> Result<()> {
        self.inner.free(memory)
    }

    fn working_bytes(&self) -> usize {
        self.inner.working_bytes()
    }
}

impl Persistent for Tight {
    fn id(&self, memory: &Recorded) -> MemoryId {
        self.inner.id(memory)
    }

    fn open(&self, id: MemoryId) -> Result<Recorded> {
        self.inner.open(id)
    }
}

#[test]
fn after_a_failed_shuffle_it_neither_answers_nor_saves() {
    let space = Tight::default();
    let mut oram = SqrtOram::new(&space, 200, 8, &mut random(1)).unwrap();
    (1..oram.period()).for_each(|index| oram.access(index.into(), |_| ()).unwrap());
    space.refuses.set(true);
    for index in 0..3 {
        assert_eq!(oram.access(index.into(), |_| ()), Err(Error::OutOfMemory));
    }
    assert_eq!(oram.save(), Err(Error::OutOfMemory));
}

#[test]
fn after_a_panic_it_neither_answers_nor_saves() {
    let mut oram = SqrtOram::new(&Tight::default(), 200, 8, &mut random(1)).unwrap();
    assert!(catch_unwind(AssertUnwindSafe(|| oram.access(0.into(), |block| block[8]))).is_err());
    assert!(oram.access(0.into(), |_| ()).is_err());
    assert!(oram.save().is_err());
}
