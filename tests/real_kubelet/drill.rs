use super::*;

#[test]
fn a_drill_of_jobs_passes_with_its_own_script() {
    let mut policy = more_memory("1Gi");
    policy["rules"].as_array_mut().unwrap().push(json!({"match": {"classes": ["Infrastructure"]}, "action": "Retry"}));
    let space = enforced("drill", merged(policy, json!({"stuckAfter": "1m"})));
    let line = "drill -n drill --kinds Job --faults drain,oom,bug --image lab.local/busybox:1";
    let table = attempt(&mut space.cluster.jobwarden(line), "").unwrap();
    assert_eq!(table.matches("saved (twin failed)").count(), 2, "{table}");
}
