use strum::VariantArray;
use weir_sim::{Coverage, Fault, run_seed};

#[test]
fn a_fixed_set_of_seeds_holds_every_invariant_and_meets_every_fault() {
    let mut coverage = Coverage::default();
    let mut unmet = Fault::VARIANTS.to_vec();
    // Any change to the engine reshuffles what a seed meets, so a few more may be needed.
    for seed in 0..40 {
        let report = run_seed(seed, false);
        assert_eq!(report.outcome, Ok(()), "replay with `weir-sim --seed {seed} --trace`");
        coverage.add(report.coverage);
        unmet.retain(|fault| !coverage.faults.contains_key(fault));
        if seed >= 11 && unmet.is_empty() {
            break;
        }
    }
    assert!(unmet.is_empty(), "{unmet:?}");
    assert!(coverage.sub_workflows > 0);
}

#[test]
fn a_seed_replays_exactly() {
    let (first, second) = (run_seed(3, true).trace, run_seed(3, true).trace);
    assert!(first.len() > 500);
    assert_eq!(first.iter().zip(&second).find(|(one, other)| one != other), None);
    assert_eq!(first.len(), second.len());
}
