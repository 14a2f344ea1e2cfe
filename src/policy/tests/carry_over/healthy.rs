//! A healthy job is never `Stuck`, however slow its cluster is.

use super::*;

/// The same object, had everything since `START` taken so many times as long.
fn stretched(value: &Value, factor: i64) -> Value {
    match value {
        Value::String(written) => match written.parse::<Time>() {
            Ok(time) if written.ends_with('Z') => json!(START + (time - START) * factor),
            _ => value.clone(),
        },
        Value::Array(all) => all.iter().map(|each| stretched(each, factor)).collect(),
        Value::Object(fields) => {
            let field = |(name, field): (&String, &Value)| match field.as_i64() {
                Some(seconds) if name == "deletionGracePeriodSeconds" => (name.clone(), json!(seconds * factor)),
                _ => (name.clone(), stretched(field, factor)),
            };
            fields.iter().map(field).collect()
        }
        other => other.clone(),
    }
}

#[test]
fn no_moment_of_a_real_start_restart_or_preemption_is_stuck() {
    let (mut tried, mut faults) = (0, Vec::new());
    let files = std::fs::read_dir("tests/timelines").unwrap().map(|entry| entry.unwrap().path());
    for path in files.filter(|path| path.extension().is_some_and(|extension| extension == "jsonl")) {
        let lines = std::fs::read_to_string(&path).unwrap();
        let changes: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        for factor in [1, 5, 25] {
            let mut world = World::new([enforce(json!({"kinds": ["*"]})), machine("lab-node", 8, json!({}))]);
            let mut latest = std::collections::BTreeMap::<String, Value>::new();
            let mut phase = Phase::Waiting;
            for (at, change) in changes.iter().enumerate() {
                let time_of = |change: &Value| START + change["second"].as_i64().unwrap() * factor;
                let object = latest.entry(text(&change["id"]).into()).or_default();
                json_patch::merge(object, &change["patch"]);
                world.now = time_of(change);
                let key = key_of(&world.add(stretched(object, factor)));
                if change["isGone"] == true {
                    world.objects.remove(&key);
                }
                // A state is at its oldest just before the next change.
                let next = changes.get(at + 1).map_or(world.now + 1, time_of);
                for now in if next > world.now { vec![world.now, next - 1] } else { Vec::new() } {
                    world.now = now;
                    let status = world.decide(&changes[0]["patch"]).status;
                    (tried, phase) = (tried + 1, status.phase);
                    if phase == Phase::Stuck {
                        faults.push(format!(
                            "{}, {factor} times as slow, after line {at}: {}",
                            path.display(),
                            status.message
                        ));
                    }
                }
            }
            assert_eq!(phase, Phase::Succeeded, "{}", path.display());
        }
    }
    assert_none_of_many(tried, 300, &faults);
}
