//! The lines of an invoice or a Checkout Session: those in an event, and the pages that are fetched.

use hookfold_machines::{Amount, Fact, Id, Kind, Line, Lines, Statement, Text, Time};
use serde::{Deserialize, de::DeserializeOwned};

use super::object::{Link, List};
use crate::{DecodeError, Meaning, input::Listing, json};

pub(super) const KEPT: &str = "
    lines total_count id type amount quantity period start end proration discountable discount_amounts tax_amounts
    taxes inclusive tax_behavior price plan product recurring usage_type subscription pricing price_details parent
    subscription_item_details invoice_item_details";

pub(super) fn of_invoice(list: &str) -> Result<Lines, DecodeError> {
    lines_in::<InvoiceLine>(list, "data.object.lines")
}

/// `kind` is that of the page's owner.
pub(super) fn page(body: &str, kind: Kind, listing: Listing, at: Time) -> Result<Meaning, DecodeError> {
    let lines =
        if kind == Kind::INVOICE { lines_in::<InvoiceLine>(body, "")? } else { lines_in::<SessionLine>(body, "")? };
    let says = Statement::Page { kind, after: listing.after, lines };
    Ok(Meaning::Facts(vec![Fact { id: listing.owner, at, sequence: None, says }]))
}

fn lines_in<T: DeserializeOwned + Into<Line>>(list: &str, place: &str) -> Result<Lines, DecodeError> {
    let List::<T> { data, has_more, total_count } = json::parse(list, place)?;
    // The oldest versions have no `has_more`.
    let lacks_some = has_more || total_count.is_some_and(|count| count > data.len());
    let listed = data.into_iter().map(Into::into).collect();
    Ok(if lacks_some { Lines::some(listed) } else { Lines::all(listed) })
}

#[derive(Deserialize)]
struct InvoiceLine {
    id: Option<Id>,
    amount: i64,
    quantity: Option<Amount>,
    period: Option<Period>,
    discountable: Option<bool>,
    /// Missing before mid-2020.
    discount_amounts: Option<Vec<Part>>,
    /// From 2019 until basil. Older versions get `taxes` too.
    tax_amounts: Option<Vec<Part>>,
    taxes: Option<Vec<Part>>,
    /// Basil replaced these five with `parent` and `pricing`.
    #[serde(rename = "type")]
    kind: Option<Text>,
    proration: Option<bool>,
    #[serde(default)]
    subscription: Link,
    price: Option<Price>,
    plan: Option<Price>,
    parent: Option<LineParent>,
    pricing: Option<Pricing>,
}

#[derive(Deserialize)]
struct Period {
    start: Option<Time>,
    end: Option<Time>,
}

/// One discount or one tax.
#[derive(Deserialize)]
pub(super) struct Part {
    amount: i64,
    inclusive: Option<bool>,
    tax_behavior: Option<Text>,
}

#[derive(Deserialize)]
struct Price {
    id: Option<Id>,
    #[serde(default)]
    product: Link,
    recurring: Option<Recurring>,
    usage_type: Option<Text>,
}

#[derive(Deserialize)]
struct Recurring {
    usage_type: Option<Text>,
}

#[derive(Deserialize)]
struct LineParent {
    subscription_item_details: Option<Details>,
    invoice_item_details: Option<Details>,
}

#[derive(Deserialize)]
struct Details {
    proration: Option<bool>,
    #[serde(default)]
    subscription: Link,
}

#[derive(Deserialize)]
struct Pricing {
    price_details: Option<PriceDetails>,
}

#[derive(Deserialize)]
struct PriceDetails {
    #[serde(default)]
    price: Link,
    #[serde(default)]
    product: Link,
}

impl Part {
    /// Of two names for one list, the one that has something in it.
    pub fn either<'a>(new: &'a Option<Vec<Self>>, old: &'a Option<Vec<Self>>) -> Option<&'a [Self]> {
        new.as_deref().filter(|parts| !parts.is_empty()).or(old.as_deref()).or(new.as_deref())
    }

    /// `None` if it overflows.
    pub fn sum<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Option<i64> {
        parts.into_iter().try_fold(0_i64, |sum, part| sum.checked_add(part.amount))
    }

    /// Of the taxes that the prices include.
    pub fn sum_included(parts: &[Self]) -> Option<i64> {
        let is_inclusive = |behavior: &Text| behavior.as_str() == "inclusive";
        Self::sum(
            parts.iter().filter(|it| it.inclusive == Some(true) || it.tax_behavior.as_ref().is_some_and(is_inclusive)),
        )
    }
}

impl Price {
    fn is_licensed(&self) -> Option<bool> {
        let usage = self.recurring.as_ref().and_then(|it| it.usage_type.as_ref()).or(self.usage_type.as_ref())?;
        Some(usage.as_str() != "metered")
    }
}

impl From<InvoiceLine> for Line {
    fn from(it: InvoiceLine) -> Self {
        let of_subscription = it.parent.as_ref().and_then(|parent| parent.subscription_item_details.as_ref());
        let details = of_subscription.or_else(|| it.parent.as_ref()?.invoice_item_details.as_ref());
        let is_subscription_item =
            of_subscription.is_some() || it.kind.as_ref().is_some_and(|kind| kind.as_str() == "subscription");
        let price = it.price.as_ref().or(it.plan.as_ref());
        let price_details = it.pricing.as_ref().and_then(|pricing| pricing.price_details.as_ref());

        let mut line = Self {
            id: it.id,
            product_id: price.and_then(|price| price.product.id()).or_else(|| price_details?.product.id()),
            price_id: price.and_then(|price| price.id.clone()).or_else(|| price_details?.price.id()),
            subscription_id: it.subscription.id().or_else(|| details?.subscription.id()),
            quantity: it.quantity,
            amount: Some(it.amount),
            discount: it
                .discount_amounts
                .as_ref()
                .and_then(Part::sum)
                .or((it.discountable == Some(false)).then_some(0)),
            ..Self::default()
        };
        let taxes = Part::either(&it.taxes, &it.tax_amounts);
        // An empty list may stand beside a `tax_percent` on the invoice, so it leaves the line its share.
        line.tax = taxes.filter(|taxes| !taxes.is_empty()).and_then(Part::sum);
        line.tax_included = taxes.and_then(Part::sum_included);
        line.period_start = it.period.as_ref().and_then(|period| period.start);
        line.period_end = it.period.as_ref().and_then(|period| period.end);
        line.proration = it.proration.or_else(|| details?.proration).unwrap_or(false);
        // From basil on, only its period tells a metered line.
        line.recurring = if is_subscription_item { price.and_then(Price::is_licensed) } else { Some(line.proration) };
        line
    }
}

#[derive(Deserialize)]
struct SessionLine {
    id: Option<Id>,
    quantity: Option<Amount>,
    price: Option<Price>,
    amount_subtotal: i64,
    amount_discount: Option<i64>,
    amount_tax: Option<i64>,
    amount_total: i64,
}

impl From<SessionLine> for Line {
    fn from(it: SessionLine) -> Self {
        let [discount, tax] = [it.amount_discount, it.amount_tax].map(|part| i128::from(part.unwrap_or(0)));
        let if_tax_is_added = i128::from(it.amount_subtotal) - discount + tax;

        Self {
            id: it.id,
            product_id: it.price.as_ref().and_then(|price| price.product.id()),
            recurring: it.price.as_ref().map(|price| price.recurring.is_some()),
            price_id: it.price.and_then(|price| price.id),
            quantity: it.quantity,
            amount: Some(it.amount_subtotal),
            discount: it.amount_discount,
            tax: it.amount_tax,
            tax_included: (if_tax_is_added - i128::from(it.amount_total)).try_into().ok(),
            ..Self::default()
        }
    }
}
