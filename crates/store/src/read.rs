//! The ways to read the base table.

use aws_sdk_dynamodb::operation::query::builders::QueryFluentBuilder;
use aws_sdk_dynamodb::types::KeysAndAttributes;
use futures::future::try_join_all;

use crate::item::{Attributes, Item, text};
use crate::layout::Key;
use crate::{Error, Result, Retries, Store};

const BATCH_GET_MAX: usize = 100;
/// Above what fits in DynamoDB's 1 MB page, for items that are read in such numbers.
const PAGE_ITEMS_MAX: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Consistency {
    /// For decisions.
    Strong,
    /// For display, at half the price.
    Eventual,
}

impl Store {
    pub(crate) async fn get(&self, key: Key) -> Result<Option<Item>> {
        let request =
            self.client.get_item().table_name(&*self.table).set_key(Some(key.into_item()));
        Ok(request.consistent_read(true).send().await.map_err(Error::call)?.item)
    }

    /// The items that exist, in any order.
    pub(crate) async fn get_all(&self, mut keys: Vec<Key>) -> Result<Vec<Item>> {
        keys.sort();
        keys.dedup();
        let chunks =
            try_join_all(keys.chunks(BATCH_GET_MAX).map(|chunk| self.get_chunk(chunk))).await?;
        Ok(chunks.into_iter().flatten().collect())
    }

    async fn get_chunk(&self, keys: &[Key]) -> Result<Vec<Item>> {
        let keys = keys.iter().cloned().map(Key::into_item).collect();
        let mut wanted =
            KeysAndAttributes::builder().set_keys(Some(keys)).consistent_read(true).build().ok();
        let (mut items, mut retries) = (Vec::new(), Retries::default());
        while let Some(keys) = wanted {
            retries.pause().await?;
            let reply = self
                .client
                .batch_get_item()
                .request_items(&*self.table, keys)
                .send()
                .await
                .map_err(Error::call)?;
            items.extend(
                reply.responses.into_iter().flat_map(|tables| tables.into_values().flatten()),
            );
            wanted = reply.unprocessed_keys.and_then(|tables| tables.into_values().next());
        }
        Ok(items)
    }

    /// Up to `limit` items of a partition, in order, from after the sort key `after`.
    pub(crate) async fn range(
        &self,
        pk: &str,
        after: Option<&str>,
        limit: usize,
        consistency: Consistency,
    ) -> Result<Vec<Item>> {
        let mut after = after.map(str::to_owned);
        let mut items = Vec::new();
        loop {
            let request = (self.client.query().table_name(&*self.table))
                .expression_attribute_values(":pk", text(pk))
                .consistent_read(consistency == Consistency::Strong)
                .limit((limit - items.len()).min(PAGE_ITEMS_MAX) as i32);
            let request = match after {
                Some(sk) => request
                    .key_condition_expression("pk = :pk AND sk > :sk")
                    .expression_attribute_values(":sk", text(sk)),
                None => request.key_condition_expression("pk = :pk"),
            };
            let page = request.send().await.map_err(Error::call)?;
            items.extend(page.items.unwrap_or_default());
            after = page.last_evaluated_key.map(|key| key.sk().to_owned());
            if after.is_none() || items.len() >= limit {
                return Ok(items);
            }
        }
    }

    /// Asks for one page of the items before `key` in its partition, the nearest first.
    pub(crate) fn query_before(&self, Key { pk, sk }: Key, limit: usize) -> QueryFluentBuilder {
        (self.client.query().table_name(&*self.table))
            .key_condition_expression("pk = :pk AND sk < :sk")
            .expression_attribute_values(":pk", text(pk))
            .expression_attribute_values(":sk", text(sk))
            .scan_index_forward(false)
            .limit(limit as i32)
    }

    pub(crate) async fn partition(&self, pk: &str, consistency: Consistency) -> Result<Vec<Item>> {
        self.range(pk, None, usize::MAX, consistency).await
    }
}
