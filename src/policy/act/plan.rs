//! What is to be done, as each part of `act` returns it.

use std::{collections::HashSet, sync::Arc};

use crate::{
    api::{ActionStatus, Time},
    policy::{Action, Evidence, Finding, Wake},
    records::Pod,
};

#[derive(Default)]
pub struct Plan {
    /// To be taken before the status is stored, since only the last status shows that they are due.
    pub before_status: Vec<Action>,
    /// In the order in which they are to be taken, once the status is stored.
    pub actions: Vec<Action>,
    /// What the guard shows as its `decision`, and the finding that this is about.
    pub shown: Option<(Finding, ActionStatus)>,
    /// The same, of the rules on trial.
    pub tried: Option<(Finding, ActionStatus)>,
    /// Whether its next pods no longer avoid any node.
    pub gives_up_avoidance: bool,
    /// Whether they have their template's memory again.
    pub gives_up_memory: bool,
    pub wake: Wake,
}

impl Plan {
    pub fn of(actions: impl IntoIterator<Item = Action>) -> Self {
        Self { actions: actions.into_iter().collect(), ..Self::default() }
    }

    /// Plans the action if it is due, and otherwise another look for when it is.
    pub fn add_when(&mut self, due: Time, now: Time, action: Action) {
        if now >= due { self.actions.push(action) } else { self.wake.add(due) }
    }

    /// An action that ends a pod takes away the evidence for any later action on it.
    pub fn merge(&mut self, mut later: Self) {
        let identity = |pod: &Arc<Pod>| (pod.name().clone(), pod.meta.uid.clone());
        let ended: HashSet<_> = self.actions.iter().filter_map(Action::replaced_pod).map(identity).collect();
        let is_void = |evidence: &Evidence| evidence.pod.as_ref().is_some_and(|pod| ended.contains(&identity(pod)));
        later.actions.retain(|action| !action.why.evidence.as_ref().is_some_and(is_void));
        self.actions.extend(later.actions);
        self.shown = self.shown.take().or(later.shown);
        self.tried = self.tried.take().or(later.tried);
        self.gives_up_avoidance |= later.gives_up_avoidance;
        self.gives_up_memory |= later.gives_up_memory;
        self.wake.merge(&later.wake);
    }
}
