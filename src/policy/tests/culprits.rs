//! Which pod a gang was waiting for, and what follows from naming it.
//!
//! `tests/gang_logs` has what real gangs printed.
//! The lines of NCCL's watchdog below are put together from the formats in PyTorch's source and in public reports.

use std::sync::Arc;

use proptest::prelude::*;

use super::*;
use crate::{
    api::Culprit,
    policy::{
        self, Cause,
        culprit::{self, Member, RankLog},
        progress::{Activity, Hang, Reading},
    },
    records::{ContainerRun, Key, Kind},
};

const GLOO: &str = "RuntimeError: [unbound_buffer.cc:78] Timed out waiting 5000ms for recv operation to complete";
const CLOSED: &str = "RuntimeError: [pair.cc:544] Connection closed by peer [10.0.0.2]:1234";

fn among_roles(logs: &[String], roles: &[&str]) -> Option<Culprit> {
    let read = |(rank, log): (usize, &String)| {
        let (pod, node) = (Key::new(Kind::POD, &"ns".into(), &rank.to_string().into()), format!("n{rank}").into());
        let run = ContainerRun { pod, pod_uid: "uid".into(), node, container: "main".into(), started: START };
        RankLog::read(Member { run, role: roles.get(rank).copied().unwrap_or("worker").into() }, log)
    };
    culprit::among(&logs.iter().enumerate().map(read).collect::<Vec<_>>(), Cause::NoProgress, START)
}

fn in_words(culprit: Option<Culprit>) -> String {
    culprit.map_or("none".into(), |it| format!("{} {}", it.pod, text(&json!(it.evidence))))
}

fn named(logs: &[String]) -> String {
    in_words(among_roles(logs, &[]))
}

/// Ten steps up to this one, a second apart.
fn up_to(last: i64) -> String {
    (last - 9..=last).map(|step| format!("{} step {step}: loss 0.{}\n", START + step, step * 7)).collect()
}

fn then(error: &str) -> String {
    format!("{}{}\n", up_to(40), traceback(error))
}

fn times_out(rank: u32, group: u32, at: u32) -> String {
    format!(
        "[rank{rank}]:[E602 ProcessGroupNCCL.cpp:632] [Rank {rank}] Watchdog caught collective operation timeout: \
         WorkNCCL(SeqNum={at}, OpType=ALLREDUCE, NumelIn=1, NumelOut=1, Timeout(ms)=600000) ran for 600080 milliseconds\n\
         [rank{rank}]:[E602 ProcessGroupNCCL.cpp:2268] [PG ID {group} PG GUID {group} Rank {rank}]  failure detected by \
         watchdog at work sequence id: {at} PG status: last enqueued work: {}, last completed work: {}\n",
        at + 2,
        at - 1
    )
}

fn is_told(rank: u32, enqueued: u32, completed: u32) -> String {
    format!(
        "[rank{rank}]:[E602 ProcessGroupNCCL.cpp:1858] [PG ID 0 PG GUID 0(default_pg) Rank {rank}] Received a dump signal \
         due to a collective timeout from  rank 0 and we will try our best to dump the debug info. Last enqueued NCCL \
         work: {enqueued}, last completed NCCL work: {completed}.This is most likely caused by incorrect usages\n"
    )
}

#[test]
fn real_gangs_get_the_culprit_that_their_logs_show_in_any_order_of_pods() {
    let files = std::fs::read_dir("tests/gang_logs").unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = files.filter(|path| path.extension().is_some_and(|it| it == "log")).collect();
    assert_eq!(files.len(), 40);
    for path in files {
        let file = std::fs::read_to_string(&path).unwrap();
        let expected = file.lines().next().unwrap().split_once("culprit: ").unwrap().1;
        let of_rank = |rank| file.lines().filter_map(|line| line.strip_prefix(&format!("{rank} "))).collect::<Vec<_>>();
        let mut logs: Vec<_> = (0..4).map(|rank| of_rank(rank).join("\n")).collect();
        assert_eq!(named(&logs), expected, "{}", path.display());
        logs.reverse();
        let mirrored = expected.split_once(' ').map(|(rank, how)| format!("{} {how}", 3 - rank.parse::<u8>().unwrap()));
        assert_eq!(named(&logs), mirrored.unwrap_or("none".into()), "{}", path.display());
    }
}

#[test]
fn a_pod_is_named_only_if_it_stands_alone() {
    let nccl = |rank| times_out(rank, 0, 63);
    let in_one_flush = (30..40).map(|step| format!("{START} step {step}: loss 0.1\n")).collect();
    let every_other = (20..=38).step_by(2).map(|step| format!("{} step {step}: loss 0.1\n", START + step)).collect();
    let barrier = "RuntimeError: Rank 1 successfully reached monitoredBarrier, but received errors while waiting";
    let rows = [
        ("one step behind", vec![up_to(40), up_to(39), up_to(40)], "1 WentSilentFirst"),
        ("rank 0 prints more", vec![up_to(40) + "eval at step 40\n", up_to(40), up_to(39)], "2 WentSilentFirst"),
        ("all at one step", vec![up_to(40); 4], "none"),
        ("one is ahead", vec![up_to(41), up_to(40), up_to(40)], "none"),
        ("two are behind", vec![up_to(40), up_to(40), up_to(39), up_to(39)], "none"),
        ("a pair", vec![up_to(40), up_to(39)], "none"),
        ("only rank 0 prints", vec![up_to(40), String::new(), String::new()], "none"),
        ("one never prints", vec![up_to(40), up_to(40), String::new()], "none"),
        ("one prints less often", vec![up_to(39), up_to(39), every_other], "none"),
        ("one is far behind", vec![up_to(40), up_to(40), up_to(34)], "none"),
        ("its output is buffered", vec![up_to(40), up_to(40), in_one_flush], "none"),
        ("Gloo's timeouts", vec![then(GLOO), up_to(40), then(CLOSED)], "1 PrintedNoTimeout"),
        ("a barrier", vec![then(barrier), then(barrier), up_to(40)], "2 PrintedNoTimeout"),
        ("a coordinator beside ranks that step", vec![String::new(), then(GLOO), then(GLOO)], "none"),
        ("one that prints other things", vec!["etcd: ready".into(), then(GLOO), traceback(GLOO)], "none"),
        ("all time out", vec![then(GLOO); 3], "none"),
        ("two do not", vec![then(GLOO), then(GLOO), up_to(40), up_to(39)], "none"),
        ("a pair with one timeout", vec![then(GLOO), up_to(40)], "none"),
        ("only lost connections", vec![then(CLOSED), then(CLOSED), up_to(40)], "none"),
        ("timeouts that were survived", vec![then(GLOO) + &up_to(50), then(GLOO) + &up_to(50), up_to(50)], "none"),
        ("NCCL, and one is frozen", vec![nccl(0), nccl(1), String::new()], "2 PrintedNoTimeout"),
        ("one of a pod's ranks lags", vec![nccl(0) + &nccl(1), nccl(2) + &is_told(3, 62, 62)], "1 LagsInSequence"),
        ("ranks of two pods lag", vec![nccl(0), is_told(1, 62, 62), is_told(2, 62, 62)], "none"),
        ("it had joined, and was told first", vec![nccl(0), nccl(1), is_told(2, 65, 62)], "none"),
        ("it waits in another group", vec![nccl(0), times_out(1, 4, 9) + &is_told(1, 62, 62)], "none"),
        ("another group's numbers", vec![times_out(0, 4, 900), times_out(1, 4, 900) + &is_told(2, 62, 62)], "none"),
        ("a pipeline's receives", vec![nccl(0).replace("ALLREDUCE", "RECV"), is_told(1, 62, 62)], "none"),
        ("one lags, and another says nothing", vec![nccl(0), is_told(1, 62, 62), String::new()], "none"),
    ];
    for (name, logs, expected) in rows {
        assert_eq!(named(&logs), expected, "{name}");
    }
    let logs = [String::new(), traceback(GLOO), traceback(GLOO)];
    let by_role = ["driver", "Master"].map(|role| in_words(among_roles(&logs, &[role])));
    assert_eq!(by_role, ["none", "0 PrintedNoTimeout"]);
}

proptest! {
    #![proptest_config(seeded(200))]

    /// The stopped rank has not passed any other, and has printed no error.
    #[test]
    fn no_rank_but_the_stopped_one_is_ever_named(others in prop::collection::vec((0..2i64, 0..3usize), 1..6), at in 0..6usize) {
        let errors = ["", GLOO, CLOSED];
        let mut logs: Vec<_> = others.iter().map(|(ahead, error)| up_to(40 + ahead) + errors[*error]).collect();
        let at = at.min(logs.len());
        logs.insert(at, up_to(40));
        let found = among_roles(&logs, &[]);
        prop_assert!(found.as_ref().is_none_or(|it| it.pod == at.to_string().as_str()), "{found:?}");
    }
}

/// An Indexed Job whose pods "0" to "2" talk to each other, on the nodes "n0" to "n2".
fn gang(policy: Value) -> (World, Value) {
    let spec = json!({"completionMode": "Indexed", "parallelism": 3, "completions": 3});
    let spec = merged(spec, json!({"template": {"spec": {"subdomain": "train"}}}));
    let (mut world, job) = started_job(enforce(merged(json!({"progress": {"timeout": "10m"}}), policy)), spec);
    Arc::make_mut(&mut world.access).reads_logs = true;
    for rank in 0..3 {
        world.add(machine(&format!("n{rank}"), 2, json!({})));
        let pod = world.add_pod(&job, &rank.to_string(), in_state("Running", json!({"running": {"startedAt": START}})));
        world.edit(&key_of(&pod), json!({"spec": {"nodeName": format!("n{rank}")}}));
    }
    world.decide(&job);
    world.wait(600);
    (world, job)
}

fn read_as(world: &mut World, job: &Value, activity: Activity) {
    world.reading = Some(Reading { id: policy::watch(&world.facts(job)).unwrap().id, activity, longest_gap: None });
}

fn avoided(world: &World, job: &Value) -> String {
    text(&world.next_pod(job)["metadata"]["annotations"]["jobwarden.dev/avoided-nodes"]).into()
}

#[test]
fn the_pods_after_a_hang_prefer_other_nodes_than_its_culprits() {
    let retry = |rest| json!({"rules": [merged(on_cause("NoProgress", "Retry"), rest)]});
    let rows = [
        (retry(json!({})), false, "n1"),
        (retry(json!({"avoidNode": true})), false, "n1"),
        (retry(json!({"avoidNode": false})), false, ""),
        (retry(json!({})), true, ""),
        (json!({"mode": "Audit"}), false, ""),
    ];
    for (policy, is_early, expected) in rows {
        let (mut world, job) = gang(policy.clone());
        let culprit = among_roles(&[up_to(40), up_to(39), up_to(40)], &[]).map(|it| Culprit { time: world.now, ..it });
        let hang = Hang { since: world.now, after: 600, is_early, had_progress: true, pod: "0".into(), culprit };
        read_as(&mut world, &job, Activity::Hung(hang));
        let status = world.decide(&job).status;
        assert!(status.message.contains("waiting for pod \"1\" (node \"n1\"), which went silent first"), "{status:?}");
        assert_eq!(status.culprit.unwrap().lines.len(), 3);

        let mut recovered = world.clone();
        read_as(recovered.wait(5), &job, Activity::Moving);
        assert_eq!((recovered.decide(&job).status.culprit, avoided(&recovered, &job)), (None, String::new()));
        assert_eq!(avoided(&world, &job), expected, "{policy}");
        world.settle(&job);
        assert!(world.decide(&job).status.culprit.is_some());
    }
}

#[test]
fn a_hang_with_no_culprit_blames_no_pod_and_no_node() {
    let (mut world, job) =
        gang(json!({"rules": [merged(on_cause("NoProgress", "Retry"), json!({"avoidNode": true}))]}));
    let hang = Hang { since: world.now, after: 600, pod: "0".into(), ..Hang::default() };
    read_as(&mut world, &job, Activity::Hung(hang));
    assert!(world.decide(&job).status.message.contains("of which none stands out"));
    let restart = world.decide(&job).actions.remove(0);
    world.take(&job, &restart);
    assert_eq!(avoided(&world, &job), "");
}

fn fail(world: &mut World, rank: &'static str, error: &str) {
    let mut status = exited(1, &world.stamp());
    status["containerStatuses"][0]["state"]["terminated"]["startedAt"] = json!(START);
    world.edit(&key_of(&object("v1", "Pod", rank, json!({}))), json!({"status": status}));
    world.logs.insert(rank, traceback(error));
}

#[test]
fn a_timeout_is_looked_into_once_unless_a_peers_own_end_explains_it() {
    let unread = |world: &World, job| {
        let inquiry = policy::inquiry(&world.facts(job), world.now)?;
        Some(inquiry.unread.iter().map(|it| it.run.pod.name.to_string()).collect::<Vec<_>>().join(" "))
    };
    let (mut world, job) = gang(json!({}));
    fail(&mut world, "0", GLOO);
    assert_eq!(unread(&world, &job).as_deref(), Some("1 2"));
    let mut crashed = world.clone();
    fail(&mut crashed, "1", "KeyError: 'lr'");
    let mut lacking = world.clone();
    lacking.objects.retain(|key, _| key.name != "1");
    assert_eq!([&crashed, &lacking].map(|world| unread(world, &job)), [None, None]);

    fail(&mut world, "2", CLOSED);
    end(&mut world, &job, "Failed", "BackoffLimitExceeded");
    let mut facts = world.facts(&job);
    let mut inquiry = policy::inquiry(&facts, world.now).unwrap();
    inquiry.read.extend(inquiry.unread.drain(..).map(|member| RankLog::read(member, "")));
    facts.culprit_sought = Some((inquiry.id, culprit::among(&inquiry.read, inquiry.cause, world.now)));
    let status = policy::decide(&facts, world.now).status;
    assert!(status.message.ends_with("pod \"1\" (node \"n1\"), which alone printed no timeout"), "{}", status.message);
    world.edit(&key_of(&job).guard(), json!({"status": status}));
    assert_eq!((unread(&world, &job), world.decide(&job).status), (None, status));

    // It was only the last to time out.
    fail(world.wait(3), "1", GLOO);
    assert_eq!(world.decide(&job).status.culprit, None);
}
