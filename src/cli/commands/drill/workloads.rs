//! The tiny workloads of a drill. Their pods need no right and no network: they read their orders from an annotation.

use serde_json::{Value, json};

use crate::{
    api::names,
    records::{Category, Kind, KindSpec},
};

/// It ends by itself after a quarter of an hour, in case the drill is killed.
const SCRIPT: &str = r#"trap 'exit 143' TERM
for step in `seq 900`; do
  case `cat /drill/order` in
  finish) exit 0 ;;
  bug) echo 'AssertionError: this is a drill' >&2; exit 1 ;;
  hardware) echo 'RuntimeError: CUDA error: uncorrectable ECC error encountered' >&2; exit 1 ;;
  oom) exec awk 'BEGIN { text = "x"; while (1) text = text text }' ;;
  hang) ;;
  *) echo "step $step" ;;
  esac
  sleep 1 & wait
done
exit 1"#;

const TRAINING_RUNTIME: Kind = Kind(&KindSpec::custom(
    Category::WorkloadPart,
    "TrainingRuntime",
    "trainer.kubeflow.org",
    "trainingruntimes",
    &["v1alpha1"],
));

/// A kind that can be drilled.
pub struct Shape {
    /// As a policy names it.
    pub kind: &'static str,
    pub pods: usize,
    pub is_pipeline: bool,
    spec: fn(&Parts) -> Value,
}

pub const SHAPES: &[Shape] = &[
    Shape {
        kind: "Job",
        pods: 1,
        is_pipeline: false,
        spec: |it| json!({"backoffLimit": 0, "template": it.template("main")}),
    },
    gang("JobSet", |it| json!({"replicatedJobs": [it.replicated_job()]})),
    gang("TrainJob", |it| json!({"runtimeRef": {"name": it.name, "kind": TRAINING_RUNTIME.name}})),
    gang("PyTorchJob", |it| json!({"pytorchReplicaSpecs": it.master_and_worker("pytorch")})),
    gang("TFJob", |it| json!({"tfReplicaSpecs": {"Worker": it.role("tensorflow", 2)}})),
    gang("XGBoostJob", |it| json!({"xgbReplicaSpecs": it.master_and_worker("xgboost")})),
    gang("JAXJob", |it| json!({"jaxReplicaSpecs": {"Worker": it.role("jax", 2)}})),
    gang("PaddleJob", |it| json!({"paddleReplicaSpecs": {"Worker": it.role("paddle", 2)}})),
    pipeline("TaskRun", |it| json!({"taskSpec": it.task()})),
    pipeline("PipelineRun", |it| json!({"pipelineSpec": {"tasks": [{"name": "main", "taskSpec": it.task()}]}})),
    pipeline("Workflow", |it| it.workflow()),
];

const fn gang(kind: &'static str, spec: fn(&Parts) -> Value) -> Shape {
    Shape { kind, pods: 2, is_pipeline: false, spec }
}

const fn pipeline(kind: &'static str, spec: fn(&Parts) -> Value) -> Shape {
    Shape { kind, pods: 1, is_pipeline: true, spec }
}

impl Shape {
    pub fn spec(&self, parts: &Parts) -> Value {
        (self.spec)(parts)
    }

    /// The kind of an object that has to be there first, under the same name.
    pub fn needs(&self) -> Option<Kind> {
        (self.kind == "TrainJob").then_some(TRAINING_RUNTIME)
    }
}

pub struct Parts<'a> {
    pub name: &'a str,
    pub image: &'a str,
}

impl Parts<'_> {
    pub fn training_runtime(&self) -> Value {
        let mut replicated = self.replicated_job();
        replicated["template"]["metadata"] =
            json!({"labels": {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}});
        json!({"mlPolicy": {"numNodes": 2}, "template": {"spec": {"replicatedJobs": [replicated]}}})
    }

    fn labels(&self) -> Value {
        json!({"labels": {names::DRILL_LABEL: self.name}})
    }

    fn volumes() -> Value {
        let order = json!({"fieldPath": format!("metadata.annotations['{}']", names::DRILL_ORDER)});
        json!([{"name": "drill", "downwardAPI": {"items": [{"path": "order", "fieldRef": order}]}}])
    }

    /// It meets the Pod Security Standard `restricted`.
    fn container(&self, name: &str, resources_field: &str) -> Value {
        json!({
            "name": name,
            "image": self.image,
            "command": ["sh", "-c", SCRIPT],
            "volumeMounts": [{"name": "drill", "mountPath": "/drill"}],
            resources_field: {"requests": {"cpu": "10m", "memory": "128Mi"}, "limits": {"memory": "128Mi"}},
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": 65534,
                "allowPrivilegeEscalation": false,
                "capabilities": {"drop": ["ALL"]},
                "seccompProfile": {"type": "RuntimeDefault"},
            },
        })
    }

    fn template(&self, container: &str) -> Value {
        let containers = [self.container(container, "resources")];
        let spec = json!({"restartPolicy": "Never", "containers": containers, "volumes": Self::volumes()});
        json!({"metadata": self.labels(), "spec": spec})
    }

    fn replicated_job(&self) -> Value {
        let job = json!({"parallelism": 2, "completions": 2, "backoffLimit": 0, "template": self.template("node")});
        json!({"name": "node", "template": {"spec": job}})
    }

    fn role(&self, container: &str, replicas: u32) -> Value {
        json!({"replicas": replicas, "restartPolicy": "Never", "template": self.template(container)})
    }

    fn master_and_worker(&self, container: &str) -> Value {
        json!({"Master": self.role(container, 1), "Worker": self.role(container, 1)})
    }

    /// Tekton gives a run's labels to its pods.
    fn task(&self) -> Value {
        json!({"steps": [self.container("main", "computeResources")], "volumes": Self::volumes()})
    }

    fn workflow(&self) -> Value {
        let templates = [json!({"name": "main", "container": self.container("main", "resources")})];
        json!({"entrypoint": "main", "templates": templates, "volumes": Self::volumes(), "podMetadata": self.labels()})
    }
}
