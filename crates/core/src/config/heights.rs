//! How far up a `starts` chain each definition is.

use std::collections::BTreeMap;

use super::{Config, DefinitionRecord};

/// Each level halves the workers open to it, so no real fleet has room for more.
pub(crate) const HEIGHT_MAX: i32 = 16;

impl Config {
    /// Raises each definition above all that it starts, until none moves. A cycle never settles,
    /// and so ends above [`HEIGHT_MAX`].
    pub(super) fn measure_heights(&mut self) {
        self.definitions
            .values_mut()
            .flat_map(BTreeMap::values_mut)
            .for_each(|record| record.height = 0);
        for _ in 0..=HEIGHT_MAX {
            let raised: Vec<_> = self
                .definitions()
                .filter_map(|record| {
                    let height = self.started_by(record).map(|child| child.height + 1).max()?;
                    (height > record.height).then(|| DefinitionRecord { height, ..record.clone() })
                })
                .collect();
            if raised.is_empty() {
                return;
            }
            for record in raised {
                self.definitions
                    .entry(record.name.clone())
                    .or_default()
                    .insert(record.owner.clone(), record);
            }
        }
    }

    fn started_by<'a>(
        &'a self,
        parent: &'a DefinitionRecord,
    ) -> impl Iterator<Item = &'a DefinitionRecord> {
        parent.settings.starts.iter().filter_map(|name| self.definition(&parent.owner, name))
    }

    /// Why a definition is too high: the cycle that it leads into, or its longest chain.
    pub(super) fn describe_chain(&self, top: &DefinitionRecord) -> String {
        let mut chain = vec![top.name.as_str()];
        let mut last = top;
        while let Some(next) = self.started_by(last).max_by_key(|child| child.height) {
            let is_cycle = chain.contains(&next.name.as_str());
            chain.push(next.name.as_str());
            if is_cycle {
                return format!("makes a cycle: {}", chain.join(" -> "));
            }
            last = next;
        }
        format!("makes a chain more than {HEIGHT_MAX} levels deep: {}", chain.join(" -> "))
    }
}
