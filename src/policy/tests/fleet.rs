//! Nodes, the workloads that fail on them, and their guards.

use super::*;
use crate::{
    kinds::patches,
    policy::nodes::{self, Report, Reports},
    records::{Key, Kind},
};

/// Nodes that are called `n0`, `n1` and so on, and what the operator has seen of them.
pub struct Fleet {
    pub world: World,
    pub reports: Reports,
    pub may_quarantine: bool,
    jobs: usize,
}

impl Fleet {
    pub fn of(count: usize) -> Self {
        let mut world = World::new((0..count).map(|at| machine(&format!("n{at}"), 2, json!({}))));
        world.wait(9000);
        Self { world, reports: Reports::default(), may_quarantine: true, jobs: 0 }
    }

    pub fn key(kind: Kind, node: usize) -> Key {
        Key::cluster_scoped(kind, &format!("n{node}").into())
    }

    /// A Job with a pod on each of these nodes, one after another.
    pub fn run(&mut self, namespace: &str, spec: Value, pods: &[(usize, Value)]) {
        self.jobs += 1;
        let (name, within) = (format!("job-{}", self.jobs), json!({"metadata": {"namespace": namespace}}));
        let job = self.world.wait(1).add(merged(job(&name, spec), within.clone()));
        for (at, (node, status)) in pods.iter().enumerate() {
            let status =
                serde_json::from_str::<Value>(&status.to_string().replace("NOW", &self.world.stamp())).unwrap();
            let node = (status["phase"] != "Pending").then(|| format!("n{node}"));
            let rest = merged(job["spec"]["template"].clone(), json!({"spec": {"nodeName": node}, "status": status}));
            self.world.add(merged(pod_of(&job, &format!("{name}-{at:05}"), rest), within.clone()));
        }
        let key = Key::new(Kind::JOB, &namespace.into(), &name.into());
        let facts = self.world.store().facts(&key, &self.world.access, self.world.now).unwrap();
        self.reports.add(Report::of(&facts, self.world.now), self.world.now);
    }

    pub fn reject(&mut self, node: usize, times: usize) {
        (0..times).for_each(|_| self.run("ns", json!({}), &[(node, rejected())]));
    }

    /// As the reconciler does. It also checks that a second pass would write nothing.
    pub fn judge(&mut self, node: usize) -> Value {
        let (key, guard) = (Self::key(Kind::NODE, node), Self::key(Kind::NODE_GUARD, node));
        let decide = |world: &World| {
            nodes::decide(&world.store().node_facts(&key.name, self.may_quarantine), &self.reports, world.now)
        };
        let taint = decide(&self.world).taint;
        let object = self.world.edit(&key, patches::quarantine(&self.world.objects[&key], taint));
        let status = decide(&self.world).status;
        let metadata = self.world.objects.remove(&guard).map(|mut old| old["metadata"].take()).unwrap_or(json!({}));
        if status.is_some() {
            let new = ours("NodeGuard", &key.name, json!({"nodeUid": object["metadata"]["uid"]}));
            self.world.add(merged(new, json!({"metadata": metadata, "status": status})));
        }
        let again = decide(&self.world);
        assert_eq!((&again.status, again.taint), (&status, taint));
        json!(status)
    }

    pub fn phase(&mut self, node: usize) -> String {
        text(&self.judge(node)["phase"]).into()
    }

    pub fn held_for(&mut self, node: usize) -> i64 {
        text(&self.judge(node)["quarantine"]["until"]).parse::<Time>().unwrap() - self.world.now
    }
}

pub fn exit(code: i32) -> Value {
    exited(code, "NOW")
}

pub fn ecc_error() -> Value {
    let mut status = exit(1);
    status["containerStatuses"][0]["state"]["terminated"]["message"] = "uncorrectable ECC error encountered".into();
    status
}
