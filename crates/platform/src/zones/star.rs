//! A zone whose members each have links of their own to a common backbone.

use std::collections::HashMap;

use crate::LinkId;

#[derive(Default)]
pub struct Star {
    pub backbone: Option<LinkId>,
    /// The links up from each member and down to it. A member without them sits at the centre.
    spokes: Vec<Option<(LinkId, LinkId)>>,
    pub loopbacks: HashMap<u32, Box<[LinkId]>>,
}

impl Star {
    pub fn attach(&mut self, member: u32, up: LinkId, down: LinkId) {
        let member = member as usize;
        self.spokes.resize(self.spokes.len().max(member + 1), None);
        self.spokes[member] = Some((up, down));
    }

    /// No link is crossed twice.
    pub fn route(&self, from: u32, to: u32, route: &mut Vec<LinkId>) {
        let start = route.len();
        let cross = |link: LinkId| {
            if !route[start..].contains(&link) {
                route.push(link);
            }
        };
        if from == to
            && let Some(loopback) = self.loopbacks.get(&from)
        {
            return loopback.iter().copied().for_each(cross);
        }
        let spoke = |member: u32| self.spokes.get(member as usize).copied().flatten();
        let (up, down) = (spoke(from).map(|spoke| spoke.0), spoke(to).map(|spoke| spoke.1));
        [up, up.or(down).and(self.backbone), down].into_iter().flatten().for_each(cross);
    }
}
