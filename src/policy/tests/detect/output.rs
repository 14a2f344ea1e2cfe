//! What is made of a failed container's last output.

use std::sync::Arc;

use proptest::prelude::*;

use super::*;
use crate::{policy::diagnose::last_lines, records::log};

const EPILOGUE: &str = include_str!("torchrun.log");
const LOST_PEER: &str = "RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer [10.0.0.7]:4012";

fn reading_logs(policy: Value, spec: Value) -> (World, Value) {
    let (mut world, job) = started_job(enforce(policy), spec);
    Arc::make_mut(&mut world.access).reads_logs = true;
    world.decide(&job);
    (world, job)
}

fn fail(world: &mut World, job: &Value, pod: &'static str, log: impl Into<String>) {
    let exit = json!({"terminated": {"exitCode": 1, "startedAt": START, "finishedAt": world.now}});
    let rest = json!({"metadata": {"creationTimestamp": START}, "spec": {"nodeName": "node"}, "status": in_state("Failed", exit)});
    world.add(pod_of(job, pod, rest));
    world.logs.insert(pod, log.into());
}

#[test]
fn the_last_words_of_argos_executor_do_not_hide_the_steps_own_error() {
    let executor = "level=INFO msg=\"sub-process exited\" argo=true error=\"exit status 1\"\nError: exit status 1";
    assert_eq!(last_lines::of(&format!("{}\n{executor}", traceback(ECC_ERROR))).unwrap().error, ECC_ERROR);
}

#[test]
fn the_last_error_that_stands_by_itself_decides_and_is_shown() {
    let (bad_value, gpu_full) =
        ("ValueError: bad shape", "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2 GiB");
    let of_rank =
        |rank: u32, text: String| text.lines().map(|line| format!("[rank{rank}]: {line}\n")).collect::<String>();
    let advice =
        "CUDA kernel errors might be asynchronously reported\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1";
    let chained = "\n\nDuring handling of the above exception, another exception occurred:\n\n";
    let (steps, ecc) = ("step 1\nstep 2\nstep 3\nstep 4\n", traceback(ECC_ERROR));
    let rows = [
        ("a traceback", format!("{steps}{}", traceback(bad_value)), "ExitedNonZero", bad_value),
        ("torchrun's epilogue", format!("{}\n{EPILOGUE}", traceback(gpu_full)), "GpuOutOfMemory", gpu_full),
        ("CUDA's advice", format!("{ecc}\n{advice}\n{EPILOGUE}"), "HardwareFault", ECC_ERROR),
        (
            "victims in the same pod",
            of_rank(3, ecc.clone()) + &of_rank(0, traceback(LOST_PEER)) + EPILOGUE,
            "HardwareFault",
            ECC_ERROR,
        ),
        ("a chain", format!("{ecc}{chained}{}", traceback("OSError: cannot save")), "HardwareFault", ECC_ERROR),
        ("a wrapper", format!("{ecc}\n{}", traceback("subprocess.CalledProcessError: 1")), "HardwareFault", ECC_ERROR),
        (
            "farewells",
            format!("{ecc}\n{}ERROR: the job failed", "wandb: synced\n".repeat(30)),
            "HardwareFault",
            ECC_ERROR,
        ),
        ("colours", format!("\x1b[31m{ECC_ERROR}\x1b[0m"), "HardwareFault", ECC_ERROR),
        ("an error that was survived", format!("{ecc}\n{steps}"), "ExitedNonZero", "step 4"),
        ("one before another", format!("{ecc}\nretrying\n{}", traceback(bad_value)), "ExitedNonZero", bad_value),
        (
            "source code that names one",
            traceback(bad_value).replace("main()", "skip('CUDA out of memory')"),
            "ExitedNonZero",
            bad_value,
        ),
        (
            "Java",
            "Exception in thread \"main\" java.lang.IllegalStateException: no\n\tat a.B.main(B.java:1)".into(),
            "ExitedNonZero",
            "IllegalStateException",
        ),
        ("a check that finds none", "uncorrectable ECC errors: 0\nusage: train".into(), "ExitedNonZero", "usage"),
        ("the same in words", "No uncorrectable ECC errors found".into(), "ExitedNonZero", "found"),
        ("a test that expects one", format!("AssertionError: expected {ECC_ERROR}"), "ExitedNonZero", "expected"),
        (
            "Go",
            format!("panic: no\n\ngoroutine 1 [running]:\n{}", "main.(*T).f(0x1)\n\t/a.go:1\n".repeat(8)),
            "ExitedNonZero",
            "panic: no",
        ),
        ("a progress bar", "10%\r20%\r30%".into(), "ExitedNonZero", "30%"),
    ];
    for (name, log, cause, shown) in rows {
        let (mut world, job) = reading_logs(json!({"rules": []}), json!({}));
        fail(&mut world, &job, "p", log);
        end(&mut world, &job, "Failed", "BackoffLimitExceeded");
        let status = world.decide(&job).status;
        let output = status.output.clone().unwrap_or_default();
        assert!(status.cause == cause && output.contains(shown), "{name}: {}: {output}", status.cause);
        assert!(!output.contains("ChildFailedError") && !output.contains("10%"), "{name}: {output}");

        // A new leader can no longer read the log, and then the pod goes too.
        world.logs.clear();
        assert_eq!(world.decide(&job).status, status, "{name}");
        world.objects.retain(|_, object| object["kind"] != "Pod");
        assert_eq!(world.decide(&job).status.output, status.output, "{name}");
    }
}

#[test]
fn a_traceback_keeps_its_lines_and_no_log_is_read_unless_asked_for() {
    for (reads_logs, expected) in [(true, Some(traceback("KeyError: 'a'"))), (false, None)] {
        let (mut world, job) = reading_logs(json!({}), json!({}));
        Arc::make_mut(&mut world.access).reads_logs = reads_logs;
        fail(&mut world, &job, "p", format!("step 1\n{}\n{EPILOGUE}", traceback("KeyError: 'a'")));
        assert_eq!(world.decide(&job).status.output.map(String::from), expected);
    }
}

#[test]
fn a_gangs_victim_is_neither_shown_nor_acted_on_even_if_it_exits_first() {
    for (first, second) in [("victim", "culprit"), ("culprit", "victim")] {
        let (mut world, job) =
            reading_logs(json!({"rules": [on_cause("ExitedNonZero", "Fail")]}), json!({"parallelism": 2}));
        for pod in [first, second] {
            fail(world.wait(5), &job, pod, traceback(if pod == "victim" { LOST_PEER } else { ECC_ERROR }));
        }
        assert_eq!(outcome(&world.decide(&job)), "");
        end(&mut world, &job, "Failed", "BackoffLimitExceeded");
        let status = world.decide(&job).status;
        assert_eq!((status.cause.as_str(), status.output_source.unwrap().pod.as_str()), ("HardwareFault", "culprit"));
    }
}

#[test]
fn output_patterns_see_the_log_and_message_patterns_do_not() {
    for (field, pattern, expected) in [
        ("outputPatterns", "(?m)^licence expired$", "Fail Delayed"),
        ("outputPatterns", "absent", ""),
        ("messagePatterns", "licence", ""),
    ] {
        let (mut world, job) =
            reading_logs(json!({"rules": [{"match": {field: [pattern]}, "action": "Fail"}]}), json!({}));
        fail(&mut world, &job, "p", format!("licence expired\n{}", "cleaning up\n".repeat(100)));
        assert_eq!(outcome(&world.decide(&job)), expected, "{field}: {pattern}");
    }
}

#[test]
fn a_crash_loops_output_is_kept_before_the_workload_is_failed_for_it() {
    let (mut world, job) = reading_logs(json!({"rules": [on_cause("CrashLooping", "Fail")]}), json!({}));
    let mut status = waiting("CrashLoopBackOff", "back-off 10s");
    status["containerStatuses"][0]["lastState"] = exited(1, &world.stamp())["containerStatuses"][0]["state"].take();
    world.add_pod(&job, "p", status);
    world.logs.insert("p", traceback("KeyError: 'a'"));
    let decision = world.wait(120).decide(&job);
    assert!(
        outcome(&decision) == "Fail Delayed" && decision.status.output.is_some_and(|it| it.ends_with("KeyError: 'a'"))
    );
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn whatever_is_logged_what_is_kept_is_short_and_is_text(pieces in prop::collection::vec((0..9usize, any::<String>(), 1..900usize), 0..20)) {
        let known = ["\n", "\r", "\x1b[2J", "\0\u{202e}\u{9b}", ECC_ERROR, LOST_PEER, EPILOGUE, "Traceback (most recent call last):\n  é"];
        let piece = |(at, other, times): &(usize, String, usize)| known.get(*at).map_or_else(|| other.repeat(*times), |it| it.to_string());
        let end = log::end_of(pieces.iter().map(piece).collect::<String>().lines());
        let told = last_lines::of(&end).unwrap_or_default();
        prop_assert!(end.len() <= 32 << 10 && told.lines.len() <= 2048);
        prop_assert!(end.chars().all(|c| c == '\n' || !c.is_control() && c != '\u{202e}'), "{:?}", end);
    }
}

#[test]
fn an_error_is_not_the_cause_of_a_container_that_was_killed_after_it() {
    let (mut world, job) =
        reading_logs(json!({"rules": [on_cause("GpuOutOfMemory", "Fail")]}), json!({"backoffLimit": 1}));
    world.add_pod(&job, "p", exited(137, &world.stamp()));
    world.logs.insert("p", "CUDA out of memory\nhalving the batch\nstep 1".into());
    let decision = world.decide(&job);
    assert!(decision.actions.is_empty() && decision.status.history[0].cause == "ExitedNonZero", "{decision:?}");
}

#[test]
fn the_list_in_which_tekton_passes_on_results_is_no_output() {
    let (mut world, job) = started_job(enforce(json!({})), json!({}));
    let mut status = exited(1, &world.stamp());
    status["containerStatuses"][0]["state"]["terminated"]["message"] =
        r#"[{"key":"StartedAt","value":"","type":3}]"#.into();
    world.add_pod(&job, "p", status);
    end(&mut world, &job, "Failed", "BackoffLimitExceeded");
    let status = world.decide(&job).status;
    assert!(
        status.output.is_none() && status.message.ends_with("code 1. Read the container's log"),
        "{}",
        status.message
    );
}

#[test]
fn an_error_that_a_long_clean_up_follows_is_kept_but_gives_no_cause_however_often_it_is_read() {
    let log = format!("{ECC_ERROR}\n{}", "removing a file\n".repeat(40));
    let kept = last_lines::of(&log).unwrap();
    assert!(kept.lines.contains(ECC_ERROR) && kept.error.is_empty(), "{kept:?}");
    assert!(last_lines::of(&kept.lines).unwrap().error.is_empty());
}

#[test]
fn an_accelerator_that_is_not_initialised_is_the_cause_only_if_the_program_ends_on_it() {
    let nvml = "Failed to initialize NVML: Unknown Error";
    let rows = [
        (traceback("RuntimeError: Unexpected error. Error 802: system not yet initialized") + "\nexiting", true),
        (format!("checking\n{nvml}"), true),
        (traceback("RuntimeError: Logging subsystem not yet initialized"), false),
        ("java.lang.IllegalStateException: FileSystem not yet initialized".into(), false),
        (traceback("ValueError: bad batch (if the GPU is lost, see the runbook)"), false),
        (format!("{nvml}\nFAILED tests/test_a.py::test_x - assert 1 == 2\n1 failed, 3 passed"), false),
        (format!("{nvml}\nusage: train.py [-h]"), false),
        ("UserWarning: CUDA initialization: Error 802: system not yet initialized\nconfig has no key".into(), false),
    ];
    for (log, is_hardware) in rows {
        let (mut world, job) = reading_logs(json!({}), json!({}));
        fail(&mut world, &job, "a", log.as_str());
        end(&mut world, &job, "Failed", "BackoffLimitExceeded");
        assert_eq!(
            world.verdict(&job),
            if is_hardware { "Failed/HardwareFault" } else { "Failed/ExitedNonZero" },
            "{log}"
        );
    }
}
