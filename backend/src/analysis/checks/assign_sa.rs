use super::prelude::*;

pub static CHECK: Check = Check {
    id: "assign_sa",
    severity: Severity::Critical,
    title: "Can run pods under a privileged account",
    explanation: "Whoever can create pods, or create or change their controllers, in a privileged namespace can run \
        code under any of its accounts.",
    test: Test::Permissions(&[Part {
        name: "Choose a pod's account",
        any_of: &choosing_an_account(Bound::Privileged),
    }]),
};

/// A controller that may be changed by name can still be given any account.
pub const fn choosing_an_account(bound: Bound) -> [Wanted; 15] {
    let mut wanted = [Wanted::new(PODS.create(), bound); 15];
    let mut index = 0;
    while index < Kind::CONTROLLERS.len() {
        let controllers = Resource::of(Kind::CONTROLLERS[index]);
        wanted[2 * index + 1] = Wanted::new(controllers.create(), bound);
        wanted[2 * index + 2] = Wanted::new(controllers.modify(), bound);
        index += 1;
    }
    wanted
}
