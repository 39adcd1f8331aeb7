//! One write or check on one item, alone or as part of a transaction.

use aws_sdk_dynamodb::types::{
    AttributeValue, ConditionCheck, Delete, Put, TransactWriteItem, Update,
};

use crate::Guard;
use crate::item::{Attributes, Item, number};
use crate::layout::Key;

#[derive(Clone, Debug, PartialEq)]
pub struct Action {
    /// The key, and for a put the other attributes too.
    pub item: Item,
    pub kind: Kind,
    pub condition: Option<&'static str>,
    pub values: Option<Item>,
    /// What it means when this action is the one that fails.
    pub guard: Guard,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Put,
    Update(String),
    Delete,
    Check,
}

impl Action {
    fn new(key: Key, kind: Kind) -> Self {
        Self { item: key.into_item(), kind, condition: None, values: None, guard: Guard::Other }
    }

    pub fn put(key: Key) -> Self {
        Self::new(key, Kind::Put)
    }

    pub fn delete(key: Key) -> Self {
        Self::new(key, Kind::Delete)
    }

    pub fn check(key: Key) -> Self {
        Self::new(key, Kind::Check)
    }

    pub fn update(key: Key, expression: impl Into<String>) -> Self {
        Self::new(key, Kind::Update(expression.into()))
    }

    /// Adds to counters; `None` if all amounts are zero.
    pub fn add(key: Key, amounts: &[(&str, i64)]) -> Option<Self> {
        let amounts: Vec<_> = amounts.iter().filter(|(_, amount)| *amount != 0).collect();
        let terms: Vec<_> = amounts.iter().map(|(name, _)| format!("{name} :{name}")).collect();
        let update =
            (!terms.is_empty()).then(|| Self::update(key, format!("ADD {}", terms.join(", "))))?;
        Some(amounts.iter().fold(update, |update, (name, amount)| {
            update.value(&format!(":{name}"), number(amount))
        }))
    }

    /// Sets an attribute of a put, if there is a value.
    pub fn with(mut self, name: &str, value: impl Into<Option<AttributeValue>>) -> Self {
        self.item.extend(value.into().map(|value| (name.to_owned(), value)));
        self
    }

    pub fn only_if(self, guard: Guard, condition: &'static str) -> Self {
        Self { guard, condition: Some(condition), ..self }
    }

    /// Binds a placeholder of the condition or the update.
    pub fn value(mut self, placeholder: &str, value: AttributeValue) -> Self {
        self.values.get_or_insert_default().insert(placeholder.to_owned(), value);
        self
    }

    pub fn key(&self) -> (Option<&str>, &str) {
        (self.item.text("pk"), self.item.sk())
    }

    /// About what it adds to a transaction's size.
    pub fn bytes(&self) -> usize {
        self.item.values().filter_map(|value| value.as_s().ok()).map(String::len).sum()
    }

    pub fn into_transaction_item(self, table: &str) -> TransactWriteItem {
        let Self { item, kind, condition, values, .. } = self;
        // The four builders have the same methods, and no trait in common.
        macro_rules! finish {
            ($builder:expr) => {
                ($builder.table_name(table))
                    .set_condition_expression(condition.map(str::to_owned))
                    .set_expression_attribute_values(values)
                    .build()
                    .expect("every required field is set")
            };
        }
        let (builder, item) = (TransactWriteItem::builder(), Some(item));
        match kind {
            Kind::Put => builder.put(finish!(Put::builder().set_item(item))),
            Kind::Update(update) => {
                builder.update(finish!(Update::builder().set_key(item).update_expression(update)))
            }
            Kind::Delete => builder.delete(finish!(Delete::builder().set_key(item))),
            Kind::Check => {
                builder.condition_check(finish!(ConditionCheck::builder().set_key(item)))
            }
        }
        .build()
    }
}
