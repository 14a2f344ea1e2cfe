//! An owner whose placed pods cannot end before its other pods get a node too.

use std::sync::Arc;

use super::pods::is_at_work;
use crate::records::{Key, Pod, PodPhase, Workload};

#[derive(Clone, Debug)]
pub struct HalfPlaced {
    pub owner: Key,
    pub placed: Vec<Arc<Pod>>,
    /// One of each role.
    pub waiting: Vec<Arc<Pod>>,
}

impl HalfPlaced {
    /// `pods` are all the owner's.
    pub fn of<'a>(owner: &Workload, pods: impl Iterator<Item = &'a Arc<Pod>>) -> Option<Self> {
        if !is_at_work(owner) || !owner.needs_all_pods() && !owner.has_pods_on_demand {
            return None;
        }
        let (mut placed, mut waiting) = (Vec::new(), Vec::<Arc<Pod>>::new());
        for pod in pods {
            if pod.phase == PodPhase::Succeeded {
                return None;
            } else if pod.is_live() && !pod.node.is_empty() {
                placed.push(pod.clone());
            } else if pod.is_turned_down() && waiting.iter().all(|known| known.role != pod.role) {
                waiting.push(pod.clone());
            }
        }
        // A driver gets nowhere without an executor, but one is enough.
        let is_executor = |pod: &Arc<Pod>| pod.details().is_expendable;
        let has_no_executor = waiting.iter().any(is_executor) && !placed.iter().any(is_executor);
        let cannot_end = !placed.is_empty() && !waiting.is_empty() && (owner.needs_all_pods() || has_no_executor);
        cannot_end.then(|| Self { owner: owner.meta.key.clone(), placed, waiting })
    }
}
