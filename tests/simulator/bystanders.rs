//! Rows that administration puts at risk, and what must have become of them at the end of the day.

use anyhow::Result;
use serde_json::{Value, json};
use tokio::{sync::watch, task::JoinSet};

use crate::{PEOPLE, RETIRING, provider, rig::Rig};

const ORDERS: usize = 5;
const PARCELS: usize = 200;
const REFUNDS: i64 = 400;
const AT: i64 = 1_767_225_600;

pub(crate) struct Bystanders {
    /// In pairs, each of whom has a payment with the other's number. The even ones are erased in turn.
    customers: usize,
    erased: usize,
    large_payments: u64,
    deliveries: JoinSet<Result<(usize, usize)>>,
}

impl Bystanders {
    /// Returns once their first events are acknowledged. Those of their parcels follow as the day goes on.
    pub async fn arrive(rig: &Rig, erasures: usize, progress: watch::Receiver<f64>) -> Result<Self> {
        let customers = 2 * (erasures + 1);
        let order = |number| json!({"type": "paid", "at": AT, "order": number, "cents": 500, "currency": "eur"});
        deliver((0..ORDERS).map(order).collect(), RETIRING, rig)?.await?;
        deliver((0..customers).map(payment_of).collect(), PEOPLE, rig)?.await?;
        deliver((0..customers).map(|customer| parcel_of(customer, "packed")).collect(), PEOPLE, rig)?.await?;
        let mut deliveries = JoinSet::new();
        let rest = (0..PARCELS).flat_map(|customer| ["shipped", "placed"].map(|state| parcel_of(customer, state)));
        deliveries.spawn(provider::deliver(rest.collect(), 0, rig.senders(PEOPLE)?, progress));
        Ok(Self { customers, erased: 0, large_payments: 0, deliveries })
    }

    pub fn next_to_be_erased(&mut self) -> String {
        self.erased += 1;
        (2 * (self.erased - 1)).to_string()
    }

    /// Does not wait for it.
    pub fn send_large_payment(&mut self, rig: &Rig) -> Result<()> {
        let id = format!("large_{}", self.large_payments);
        let refund = |number| {
            let data = json!({"id": format!("{id}_{number}"), "payment_id": id, "amount": 1, "currency": "eur"});
            event("refund.succeeded", AT + number, data)
        };
        let capture = event("payment.captured", AT, json!({"id": id, "amount": 1000, "currency": "eur"}));
        self.deliveries.spawn(deliver((1..=REFUNDS).map(refund).chain([capture]).collect(), PEOPLE, rig)?);
        self.large_payments += 1;
        Ok(())
    }

    pub async fn finish_delivering(&mut self) -> Result<()> {
        while let Some(delivered) = self.deliveries.join_next().await {
            delivered??;
        }
        Ok(())
    }

    /// Their payments, once every row follows a definition that has `extra`.
    pub fn expected_payments(&self) -> Vec<Value> {
        let order = |number: usize| json!({"source": RETIRING, "id": number.to_string(), "amount_captured": 500});
        let payment = |customer: usize| {
            let mut row = json!({"source": PEOPLE, "id": (customer ^ 1).to_string(), "amount_captured": 1000});
            if let (Some(row), false) = (row.as_object_mut(), self.is_erased(customer)) {
                row.insert("metadata".into(), json!({"name": name_of(customer)}));
                row.insert("extra".into(), json!({"channel": "web"}));
            }
            row
        };
        let large = |number| json!({"source": PEOPLE, "id": format!("large_{number}"), "amount_refunded": REFUNDS});
        let orders = (0..ORDERS).map(order);
        let payments = (0..self.customers).map(payment);
        orders.chain(payments).chain((0..self.large_payments).map(large)).collect()
    }

    pub fn expected_parcels(&self) -> impl Iterator<Item = Value> {
        (0..PARCELS).map(|customer| {
            let recipient = (!self.is_erased(customer)).then(|| name_of(customer));
            json!({"id": format!("parcel_{customer}"), "state": "shipped", "in_doubt": false, "grams": 500, "recipient": recipient})
        })
    }

    /// No row and no record may hold one of these.
    pub fn erased_names(&self) -> Vec<String> {
        (0..self.customers).filter(|customer| self.is_erased(*customer)).map(name_of).collect()
    }

    fn is_erased(&self, customer: usize) -> bool {
        customer.is_multiple_of(2) && customer / 2 < self.erased
    }
}

fn name_of(customer: usize) -> String {
    format!("the name of customer {customer}.")
}

fn payment_of(customer: usize) -> Value {
    let data = json!({
        "id": (customer ^ 1).to_string(),
        "customer_id": customer.to_string(),
        "amount": 1000,
        "currency": "eur",
        "channel": "web",
        "metadata": {"name": name_of(customer)},
    });
    event("payment.captured", AT, data)
}

/// All of a parcel's events have one time, so only its steps can order them.
fn parcel_of(customer: usize, state: &str) -> Value {
    let id = format!("parcel_{customer}");
    let data = json!({"id": id, "customer_id": customer.to_string(), "recipient": name_of(customer), "grams": 500});
    json!({"id": format!("evt_{id}_{state}"), "type": format!("parcel.{state}"), "created": AT, "data": data})
}

fn event(kind: &str, at: i64, data: Value) -> Value {
    let id = data.get("id").and_then(Value::as_str).unwrap_or_default();
    json!({"id": format!("evt_{id}"), "type": kind, "created": at, "data": data})
}

pub(crate) fn deliver(
    events: Vec<Value>,
    source: &str,
    rig: &Rig,
) -> Result<impl Future<Output = Result<(usize, usize)>> + use<>> {
    let (_, all_at_once) = watch::channel(1.0);
    Ok(provider::deliver(events, 0, rig.senders(source)?, all_at_once))
}
