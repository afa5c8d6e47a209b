use rpds::{RedBlackTreeMapSync, RedBlackTreeSetSync};

/// Sorts members into ordered groups, so that a question about all members is answered by the highest group, or
/// by one member of each. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Groups<G: Ord, M: Ord> {
    group_of: RedBlackTreeMapSync<M, G>,
    /// No group is empty.
    members_of: RedBlackTreeMapSync<G, RedBlackTreeSetSync<M>>,
}

impl<G: Ord + Clone, M: Ord + Clone> Groups<G, M> {
    /// Moves `member` to `group`, or takes it out.
    pub fn place(&mut self, member: &M, group: Option<G>) {
        let old_group = self.group_of.get(member).cloned();
        if old_group == group {
            return;
        }
        if let Some(old_group) = old_group {
            self.leave(member, &old_group);
        }
        if let Some(group) = group {
            self.join(member, group);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.group_of.is_empty()
    }

    /// Each group, with its lowest member.
    pub fn firsts(&self) -> impl Iterator<Item = (&G, &M)> {
        self.members_of.iter().filter_map(|(group, members)| Some((group, members.first()?)))
    }

    /// The lowest member of the lowest group that is not below `start`.
    pub fn first_from(&self, start: G) -> Option<(&G, &M)> {
        let (group, members) = self.members_of.range(start..).next()?;
        Some((group, members.first()?))
    }

    pub fn highest(&self) -> Option<&G> {
        self.members_of.last().map(|(group, _)| group)
    }

    /// The highest member of the highest group.
    pub fn last(&self) -> Option<(&G, &M)> {
        let (group, members) = self.members_of.last()?;
        Some((group, members.last()?))
    }

    /// The highest member of the highest group that is not above `end`.
    pub fn last_up_to(&self, end: G) -> Option<(&G, &M)> {
        let (group, members) = self.members_of.range(..=end).next_back()?;
        Some((group, members.last()?))
    }

    fn leave(&mut self, member: &M, group: &G) {
        self.group_of.remove_mut(member);
        match self.members_of.get_mut(group) {
            Some(members) if members.size() > 1 => members.remove_mut(member),
            _ => self.members_of.remove_mut(group),
        };
    }

    fn join(&mut self, member: &M, group: G) {
        let mut members = self.members_of.get(&group).cloned().unwrap_or_default();
        members.insert_mut(member.clone());
        self.members_of.insert_mut(group.clone(), members);
        self.group_of.insert_mut(member.clone(), group);
    }
}

impl<G: Ord, M: Ord> Default for Groups<G, M> {
    fn default() -> Self {
        Self { group_of: RedBlackTreeMapSync::default(), members_of: RedBlackTreeMapSync::default() }
    }
}
