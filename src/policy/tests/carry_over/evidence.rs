//! Less evidence makes no bolder claim.

use super::*;
use crate::{api::Class, records::Event};

#[test]
fn without_any_one_object_no_claim_is_made_that_the_whole_case_refutes() {
    let (mut tried, mut faults) = (0, Vec::new());
    for case in CASES.iter() {
        let (key, Document { records, kinds, .. }) =
            (key_in_dump(&case.objects[case.subject]), document(&case.objects));
        let Some(whole) = judge(&records, &kinds, None, &key, case.now) else { continue };
        // The refusal is real there, and only the lost pod and the policy show that we are about to lift it.
        let is_evidence = |it: &&Record| it.meta().key != key && case.file != "admission-refuses-our-affinity.json";
        for gone in records.iter().filter(is_evidence) {
            let missing = &gone.meta().key;
            // Events expire in their order, and the list that lacks an object is known not to be complete.
            let last_of = |record: &Record| record.as_::<Event>().map(|event| event.last);
            let has_expired = |it: &Record| last_of(it).zip(last_of(gone)).is_some_and(|(own, newest)| own <= newest);
            let left = records.iter().filter(|it| it.meta().key != *missing && !has_expired(it));
            let Some(less) = judge(left, &kinds, Some(missing.kind), &key, case.now) else { continue };
            let is_new = |words: &str| less.message.contains(words) && !whole.message.contains(words);
            let is_well = !whole.phase.needs_attention() && whole.phase != Phase::Failed;
            let claims = [
                ("Stuck", less.phase == Phase::Stuck && is_well),
                ("a fault of its spec", less.class == Some(Class::Spec) && is_well && whole.class != less.class),
                ("that something does not exist", is_new("does not exist")),
                ("that a node is to blame", is_new("cordon")),
            ];
            tried += 1;
            for (claim, _) in claims.into_iter().filter(|(_, is_made)| *is_made) {
                faults.push(format!("{} without {missing} claims {claim}: {}", case.file, less.message));
            }
        }
    }
    assert_none_of_many(tried, 1500, &faults);
}
