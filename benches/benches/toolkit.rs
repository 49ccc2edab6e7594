//! Criterion benchmarks of the toolkit: `cargo bench -p oubliette-benches -- FILTER`.

use std::time::Duration;

use criterion::{Criterion, SamplingMode};
use oubliette_benches::array::{SCHEMES, Size};
use oubliette_benches::cases::{self, Case};
use oubliette_benches::items::Rearrangement::{Compact, Shuffle, Sort};

fn all() -> Vec<Case> {
    let mut all = vec![cases::select(), cases::swap::<8>(), cases::swap::<512>()];
    all.extend([cases::scan::<1>(10), cases::scan::<8>(10)]);
    all.extend([Sort, Shuffle, Compact].map(cases::rearrange));
    all.extend(SCHEMES.into_iter().flat_map(|scheme| cases::scheme(scheme, Size::power(12, 64))));
    all.extend([cases::access::<8>(16), cases::access::<8>(20)]);
    all.extend([cases::access::<128>(16), cases::access::<512>(16), cases::load::<8>(20)]);
    all.extend(cases::map());
    all.extend(cases::btree());
    all.push(cases::stored());
    all
}

fn main() {
    // `cargo test --all-targets` runs this program too, but without the flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return;
    }
    if cfg!(all(feature = "peers", target_arch = "x86_64", not(target_feature = "avx2"))) {
        eprintln!("warning: rostl is built without AVX2; set RUSTFLAGS=-Ctarget-cpu=native");
    }
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    for Case { name, ours, rivals } in all() {
        let mut group = criterion.benchmark_group(&name);
        group.sampling_mode(SamplingMode::Flat);
        for (side, mut workload) in [("oubliette", ours)].into_iter().chain(rivals) {
            let mut run = |count| workload.run(count).unwrap_or_else(|e| panic!("{name}: {e}"));
            group.bench_function(side, |bencher| {
                run(0);
                bencher.iter_custom(&mut run);
            });
        }
        group.finish();
    }
    criterion.final_summary();
}
