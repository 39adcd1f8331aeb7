//! One handler for each function. `events/` has a sample of each trigger.

use lambda_http::{Adapter, Service};
use lambda_runtime::{Error, LambdaEvent};
use serde_json::Value;
use weir_engine::LAUNCH_GRACE;

use crate::batch::{each_message, is_batch};
use crate::{Event, Function, metrics, stream};

/// Takes the two routes that submit, and the request queue.
pub async fn submit(function: &Function, event: Event) -> Result<Value, Error> {
    if !is_batch(&event)? {
        return api(function, event).await;
    }
    each_message(&event, async |body| function.engine.on_workflow_requested(body).await).await
}

/// Takes wake-ups, and the timer queue.
pub async fn dispatch(function: &Function, event: Event) -> Result<Value, Error> {
    if is_batch(&event)? {
        return each_message(&event, async |body| function.engine.on_timer(body).await).await;
    }
    function.engine.dispatch().await?;
    Ok(Value::Null)
}

pub async fn task_state_change(function: &Function, event: Event) -> Result<Value, Error> {
    function.engine.on_task_event(event.payload.get()).await?;
    Ok(Value::Null)
}

pub async fn reconcile(function: &Function, _: Event) -> Result<Value, Error> {
    function.report(&metrics::gauges(function.engine.reconcile(LAUNCH_GRACE).await?));
    Ok(Value::Null)
}

pub async fn publish(function: &Function, event: Event) -> Result<Value, Error> {
    function.engine.publish(&stream::changes(event.payload.get())?).await?;
    Ok(Value::Null)
}

pub async fn api(function: &Function, event: Event) -> Result<Value, Error> {
    let request = LambdaEvent::new(serde_json::from_str(event.payload.get())?, event.context);
    Ok(serde_json::to_value(Adapter::from(function.router()).call(request).await?)?)
}
