//! A seeded mutation fuzzer for everything that throttlelab parses.
//!
//! Each target runs a few fixed cases. To search further, in a debug build so that overflow panics:
//!
//! ```text
//! FUZZ_SECONDS=60 FUZZ_SEED=7 cargo test --test cli fuzz
//! ```
//!
//! Failing inputs are kept under `target/tmp/fuzz`. Give each finding a named test.

mod files;
mod mutate;
mod saved;
mod scenarios;
mod traces;
pub mod wire;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Once, mpsc};
use std::time::{Duration, Instant};
use std::{env, fs, panic, thread};

pub use mutate::Mutator;
use throttlelab_core::random::Seed;

/// Far longer than any case needs, even on a busy machine.
const FROZEN: Duration = Duration::from_secs(60);

thread_local!(static PANICKED_AT: Cell<String> = const { Cell::new(String::new()) });

fn setting(name: &str) -> Option<u64> {
    env::var(name).ok().map(|text| text.parse().expect("a whole number"))
}

/// `check` panics on a fault, and otherwise says whether the input was accepted.
pub fn fuzz(
    target: &str,
    quick_cases: u64,
    make: impl Fn(&mut Mutator) -> Vec<u8>,
    check: impl Fn(&[u8]) -> bool + Send + Sync + 'static,
) {
    static NOTE_PLACES: Once = Once::new();
    NOTE_PLACES.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            PANICKED_AT.set(info.location().map(ToString::to_string).unwrap_or_default());
            report(info);
        }));
    });
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join("fuzz");
    fs::create_dir_all(&kept).unwrap();
    let seed = Seed::new(setting("FUZZ_SEED").unwrap_or(1)).of(target);
    let ends = setting("FUZZ_SECONDS").map(|seconds| Instant::now() + Duration::from_secs(seconds));
    let (check, mut faults, mut cases, mut accepted) = (Arc::new(check), BTreeMap::new(), 0, 0);
    while ends.map_or(cases < quick_cases, |ends| Instant::now() < ends) {
        let input = make(&mut Mutator(seed.nth(cases).rng()));
        // Running out of memory or stack ends the process, so the input is saved first.
        let latest = kept.join(format!("{target}-latest"));
        fs::write(&latest, &input).unwrap();
        let (check, (sender, outcome)) = (check.clone(), mpsc::channel());
        thread::spawn(move || {
            let checked = panic::catch_unwind(panic::AssertUnwindSafe(|| check(&input)));
            _ = sender.send(checked.map_err(|_| PANICKED_AT.take()));
        });
        match outcome.recv_timeout(FROZEN).unwrap_or_else(|_| Err("a freeze".into())) {
            Ok(was_accepted) => accepted += u64::from(was_accepted),
            Err(place) => {
                let path = kept.join(format!("{target}-{cases}"));
                fs::rename(&latest, &path).unwrap();
                faults.entry(place).or_insert(path);
            }
        }
        cases += 1;
    }
    println!("{target}: {cases} cases, {accepted} accepted");
    assert!(faults.is_empty(), "the first input to fail at each place: {faults:#?}");
    assert!(accepted > 0, "no input got past the parser, so nothing behind it was tested");
}
