//! The paging that all lists share.

use serde::Deserialize;
use utoipa::IntoParams;
use weir_core::Refusal;
use weir_core::json::Json;
use weir_core::request::PAGE_MAX;

use crate::Result;

/// Lambda's reply limit is 6 MB, of JSON that holds this JSON as a string.
const PAGE_BYTES_ENOUGH: usize = 2_500_000;

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PageQuery {
    /// By default, 1000.
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<usize>,
    /// The `next` of the page before.
    pub cursor: Option<String>,
}

impl PageQuery {
    pub(crate) fn limit(&self) -> Result<usize> {
        page_size(self.limit.unwrap_or(PAGE_MAX))
    }
}

pub(crate) fn page_size(limit: usize) -> Result<usize> {
    if (1..=PAGE_MAX).contains(&limit) {
        Ok(limit)
    } else {
        Err(Refusal::invalid("limit", "must be 1 to 1000").into())
    }
}

/// Takes up to `limit` of `items`, and fewer if a reply would not hold them.
pub(crate) fn fill_page<T: serde::Serialize>(
    items: &mut impl Iterator<Item = T>,
    limit: usize,
) -> Vec<T> {
    let (mut page, mut bytes) = (Vec::new(), 0);
    for item in items.take(limit) {
        bytes += Json::of(&item).text().len();
        page.push(item);
        if bytes > PAGE_BYTES_ENOUGH {
            break;
        }
    }
    page
}
