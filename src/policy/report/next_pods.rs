//! What a guard's message says of `avoidNode` and `moreMemory`.

use crate::{
    api::{MemorySteps, Opinion, Text},
    policy::{Cause, retry::NextPods},
};

pub fn sentences(next_pods: &NextPods, cause: Option<Cause>) -> Vec<String> {
    let of_memory = |steps: &MemorySteps| {
        let role = if steps.role.is_empty() { String::new() } else { format!(" of {}", steps.role) };
        let limits = steps.limits.iter().map(Text::as_str).collect::<Vec<_>>().join(", ");
        let given = format!("Memory limits given to container \"{}\"{role}: {limits}", steps.container);
        match steps.worked.as_str() {
            "" if !steps.changed_to.is_empty() => {
                format!("{given}. Something else, such as VPA, made that {}, so no more are tried", steps.changed_to)
            }
            "" if steps.lifted => {
                format!("{given}. The last found no room or was refused, so it has its own again")
            }
            "" => given,
            worked => format!("{given}. It succeeded with {worked}, so put that in its manifest"),
        }
    };
    let avoided: Vec<_> = next_pods.avoided.iter().filter(|node| !node.lifted).map(|node| node.name.as_str()).collect();
    let of_nodes = (cause == Some(Cause::WaitingForCapacity) && !avoided.is_empty())
        .then(|| format!("jobwarden has its pods avoid {}, where one has failed", avoided.join(" and ")));
    let is_shown = |it: &&Opinion| !it.repeated_on.is_empty() && cause.is_some_and(|cause| it.cause == cause.name());
    let of_opinion = next_pods.opinion.as_ref().filter(is_shown).map(|Opinion { node, repeated_on, .. }| {
        format!("It failed the same way on nodes \"{node}\" and \"{repeated_on}\", so the error is its own")
    });
    of_nodes.into_iter().chain(of_opinion).chain(next_pods.memory.iter().map(of_memory)).collect()
}
