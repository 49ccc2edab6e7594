//! What is known of a program before it runs.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::Command;

/// A function that is not simply stepped through.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    // These branch on where the heap happens to have room, so their arguments stand for them.
    /// Its size is the argument of that number.
    Allocate(usize),
    Reallocate,
    Free,
    Copy,
    Fill,
    /// It sees no secret, and what it does depends on the timing of threads or on the heap.
    Runtime,
    /// It is made to stand still.
    Clock,
    /// The pager's way to its pages.
    Pages,
    /// What the pager lends its pages to.
    Borrower,
}

/// A native program, or an enclave's image.
pub struct Program {
    /// By their offsets.
    functions: BTreeMap<u64, String>,
    roles: BTreeMap<u64, Role>,
    /// The size of the enclave's range, if it is one.
    pub(crate) enclave_bytes: Option<u64>,
}

impl Program {
    /// The program at `path`. An image is named `.sgxs`, and lies beside the ELF file that it was made of.
    pub fn at(path: &Path) -> Self {
        let enclave_bytes = path.extension().is_some_and(|it| it == "sgxs").then(|| {
            let mut size = [0; 8];
            File::open(path)
                .and_then(|image| image.read_exact_at(&mut size, 12))
                .expect("an image");
            u64::from_le_bytes(size)
        });
        let mut list = Command::new("nm");
        list.args(["--demangle", "--defined-only"]).arg(path.with_extension(""));
        let list = list.output().expect("nm runs");
        assert!(list.status.success(), "nm cannot read {}", path.display());
        let function = |line: &str| {
            let (offset, rest) = line.split_once(' ')?;
            let name = rest.strip_prefix(['t', 'T', 'w', 'W'])?.trim();
            Some((u64::from_str_radix(offset, 16).ok()?, name.to_owned()))
        };
        let functions =
            Vec::from_iter(String::from_utf8_lossy(&list.stdout).lines().filter_map(function));
        // Functions of the same code share an offset, so each of its names counts.
        let roles =
            functions.iter().filter_map(|(offset, name)| Some((*offset, role_of(name)?))).collect();
        Self { functions: functions.into_iter().collect(), roles, enclave_bytes }
    }

    pub(crate) fn offset_of(&self, name: &str) -> Option<u64> {
        self.functions.iter().find(|(_, known)| *known == name).map(|(offset, _)| *offset)
    }

    /// That of the function which starts at `offset`.
    pub(crate) fn role(&self, offset: u64) -> Option<Role> {
        self.roles.get(&offset).copied()
    }

    /// Names the instruction at `offset`.
    pub(crate) fn describe(&self, offset: u64) -> String {
        match self.functions.range(..=offset).next_back() {
            Some((start, name)) if offset - start < 1 << 20 => format!("{name} at {offset:#x}"),
            _ => format!("a system library at {offset:#x}"),
        }
    }
}

fn role_of(name: &str) -> Option<Role> {
    let name = name.trim_start_matches('<');
    let is_of_pager = |module| name.starts_with(&format!("oubliette_pager::{module}"));
    Some(match name.rsplit("::").next()? {
        "__rust_alloc" | "__rust_alloc_zeroed" => Role::Allocate(0),
        // The standard library's own data for a thread comes straight from the system's allocator.
        "malloc" if name.starts_with("dlmalloc::") => Role::Allocate(1),
        "free" | "memalign" if name.starts_with("dlmalloc::") => Role::Runtime,
        "lock" | "unlock" if name.starts_with("std::sys::") => Role::Runtime,
        "__rust_realloc" => Role::Reallocate,
        "__rust_dealloc" => Role::Free,
        "memcpy" | "memmove" => Role::Copy,
        "memset" => Role::Fill,
        "now" if name.starts_with("std::") && name.contains("::Instant") => Role::Clock,
        _ if is_of_pager("memory::") && name.contains("::lend::{") => Role::Borrower,
        _ if ["paged::", "store::", "pager::Pager::commit"].into_iter().any(is_of_pager) => {
            Role::Pages
        }
        _ => return None,
    })
}
