//! Events that hold a fictitious buyer's details, in the places where each provider documents them.

use serde_json::{Value, json};

use crate::{
    basics::START_TIME,
    events::{self, START},
    providers::{EMAIL, adyen, gocardless, paddle, paypal, razorpay, square, with},
};

const GIVEN: &str = "Testgiven";
const FAMILY: &str = "Testfamily";
const NAME: &str = "Testgiven Testfamily";
const PHONE: &str = "2025550100";
const STREET: &str = "12 Planted Lane";
const CITY: &str = "Exampleton";
const POSTCODE: &str = "ZZ99 9ZZ";
const LAST_FOUR: &str = "8431";
const IBAN: &str = "ZZ00TEST0000000000";
const IP_ADDRESS: &str = "192.0.2.7";

/// Planted for every provider.
pub const CONTACT: [&str; 7] = [EMAIL, GIVEN, FAMILY, PHONE, STREET, CITY, POSTCODE];

/// Planted where a provider has a field for them.
const OTHER_DETAILS: [&str; 3] = [LAST_FOUR, IBAN, IP_ADDRESS];

pub struct Planted {
    pub provider: &'static str,
    /// The details are in fields of the provider's.
    pub in_fields: Vec<Value>,
    /// The details are only in the merchant's metadata, if the provider has that.
    pub in_metadata: Option<Value>,
}

pub fn all() -> [Planted; 9] {
    [stripe(), adyen(), gocardless(), paddle(), paypal(), razorpay(), square(), generic(), custom()]
}

/// The planted details that the body holds.
pub fn found_in(body: &[u8]) -> Vec<&'static str> {
    let text = String::from_utf8_lossy(body);
    CONTACT.into_iter().chain(OTHER_DETAILS).filter(|detail| text.contains(detail)).collect()
}

fn postal_address() -> String {
    format!("{STREET}, {CITY}, {POSTCODE}")
}

/// As a merchant might write them.
fn contact() -> Value {
    json!({"email": EMAIL, "name": NAME, "phone": PHONE, "address": postal_address()})
}

fn stripe() -> Planted {
    fn event(kind: &str, object: Value) -> Value {
        json!({"id": "evt_1", "object": "event", "type": kind, "created": START, "data": {"object": object}})
    }
    let address = json!({"line1": STREET, "city": CITY, "postal_code": POSTCODE});
    let billing = json!({"email": EMAIL, "name": NAME, "phone": PHONE, "address": address});
    let shipping = json!({"name": NAME, "phone": PHONE, "address": address});
    let plain_charge = json!({
        "id": "ch_1", "object": "charge", "status": "succeeded", "captured": true, "amount": 900, "currency": "eur",
    });
    let buyer = json!({
        "billing_details": billing, "shipping": shipping, "receipt_email": EMAIL,
        "payment_method_details": {"type": "card", "card": {"last4": LAST_FOUR}},
    });
    let charge = with(plain_charge.clone(), buyer);
    let intent = json!({
        "id": "pi_1", "object": "payment_intent", "status": "requires_payment_method", "amount": 900, "currency": "eur",
        "receipt_email": EMAIL, "shipping": shipping,
        "last_payment_error": {"code": "card_declined", "payment_method": {"id": "pm_1", "billing_details": billing}},
    });
    let refund = json!({
        "id": "re_1", "object": "refund", "status": "pending", "charge": "ch_1", "amount": 900, "currency": "eur",
        "instructions_email": EMAIL,
    });
    let dispute = json!({
        "id": "dp_1", "object": "dispute", "status": "under_review", "charge": "ch_1", "amount": 900, "currency": "eur",
        "evidence": {
            "customer_name": NAME, "customer_email_address": EMAIL, "billing_address": postal_address(),
            "customer_purchase_ip": IP_ADDRESS,
        },
    });
    let invoice = json!({
        "id": "in_1", "object": "invoice", "status": "open", "customer": "cus_1", "amount_due": 900, "currency": "eur",
        "customer_email": EMAIL, "customer_name": NAME, "customer_phone": PHONE, "customer_address": address,
        "customer_shipping": shipping,
    });
    let checkout = json!({
        "id": "cs_1", "object": "checkout.session", "status": "complete", "payment_status": "paid", "mode": "payment",
        "customer_email": EMAIL, "customer_details": billing, "collected_information": {"shipping_details": shipping},
    });
    let mut customer_updated =
        event("customer.updated", with(json!({"id": "cus_1", "object": "customer"}), billing.clone()));
    customer_updated["data"]["previous_attributes"] = billing;
    Planted {
        provider: "stripe",
        in_fields: vec![
            event("charge.succeeded", charge),
            event("payment_intent.payment_failed", intent),
            event("refund.created", refund),
            event("charge.dispute.updated", dispute),
            event("invoice.finalized", invoice),
            event("checkout.session.completed", checkout),
            customer_updated,
        ],
        in_metadata: Some(event("charge.succeeded", with(plain_charge, json!({"metadata": contact()})))),
    }
}

fn adyen() -> Planted {
    let authorisation = |reason: &str, data: Value| {
        let mut event = adyen::event("AUTHORISATION", "A", 900, 0);
        let item = &mut event["notificationItems"][0]["NotificationRequestItem"];
        item["reason"] = reason.into();
        item["additionalData"] = data;
        event
    };
    let shopper = json!({
        "shopperEmail": EMAIL, "shopperName": NAME, "shopperTelephone": PHONE, "cardHolderName": NAME,
        "shopperIP": IP_ADDRESS, "cardSummary": LAST_FOUR, "iban": IBAN,
        "billingAddress.street": STREET, "billingAddress.city": CITY, "billingAddress.postalCode": POSTCODE,
        "deliveryAddress.street": STREET, "deliveryAddress.city": CITY, "deliveryAddress.postalCode": POSTCODE,
    });
    Planted {
        provider: "adyen",
        in_fields: vec![authorisation(&format!("012345:{LAST_FOUR}:03/2030"), shopper)],
        in_metadata: Some(authorisation("", json!({"metadata.buyer": contact().to_string()}))),
    }
}

/// Its events have no field for a payer's details.
fn gocardless() -> Planted {
    let mut event = gocardless::event("payments.confirmed", "PM1", 0);
    event["events"][0]["details"]["description"] = "The payment was collected.".into();
    event["events"][0]["metadata"] = contact();
    event["events"][0]["resource_metadata"] = contact();
    Planted { provider: "gocardless", in_fields: Vec::new(), in_metadata: Some(event) }
}

/// It has no field for a phone number, but a refund's reason is free text.
fn paddle() -> Planted {
    let transaction = |more| with(paddle::transaction("txn_1", "completed", &[], 0), more);
    let card = json!({"type": "card", "card": {"last4": LAST_FOUR, "cardholder_name": NAME}});
    let paid =
        transaction(json!({"payments": [{"status": "captured", "created_at": START_TIME, "method_details": card}]}));
    let reason = json!({"reason": format!("{NAME} rang from {PHONE}")});
    let refund = with(paddle::adjustment("adj_1", "refund", "approved", "900", 0), reason);
    let customer = json!({"id": "ctm_1", "name": NAME, "email": EMAIL});
    let address = json!({"id": "add_1", "first_line": STREET, "city": CITY, "postal_code": POSTCODE});
    Planted {
        provider: "paddle",
        in_fields: vec![
            paddle::event("transaction.completed", 0, paid),
            paddle::event("adjustment.created", 0, refund),
            paddle::event("customer.created", 0, customer),
            paddle::event("address.created", 0, address),
        ],
        in_metadata: Some(paddle::event("transaction.completed", 0, transaction(json!({"custom_data": contact()})))),
    }
}

fn paypal() -> Planted {
    let address = json!({"address_line_1": STREET, "admin_area_2": CITY, "postal_code": POSTCODE});
    let shipping = json!({"name": {"full_name": NAME}, "address": address});
    let payer = json!({
        "payer_id": "PAYER1", "email_address": EMAIL, "name": {"given_name": GIVEN, "surname": FAMILY},
        "phone": {"phone_number": {"national_number": PHONE}},
    });
    let order = json!({
        "payer": payer, "purchase_units": [{"shipping": shipping}],
        "payment_source": {"card": {"name": NAME, "last_digits": LAST_FOUR}},
    });
    let subscription = json!({"subscriber": with(payer, json!({"shipping_address": shipping}))});
    let dispute = json!({
        "dispute_id": "D1", "disputed_transactions": [{"seller_transaction_id": "C1", "buyer": {"name": NAME}}],
        "messages": [{"posted_by": "BUYER", "content": format!("Nothing came to {STREET}")}],
    });
    // An invoice of the first generation has them under `billing_info`, a name that a subscription's dates need.
    let invoice = json!({"billing_info": [{
        "email": EMAIL, "first_name": GIVEN, "last_name": FAMILY, "phone": {"national_number": PHONE},
        "address": {"line1": STREET, "city": CITY, "postal_code": POSTCODE},
    }]});
    Planted {
        provider: "paypal",
        in_fields: vec![
            paypal::event("CHECKOUT.ORDER.APPROVED", "O1", "APPROVED", 0, order),
            paypal::event("BILLING.SUBSCRIPTION.ACTIVATED", "I-1", "ACTIVE", 0, subscription),
            paypal::event("CUSTOMER.DISPUTE.CREATED", "", "OPEN", 0, dispute),
            paypal::event("INVOICING.INVOICE.PAID", "INV-1", "PAID", 0, invoice),
        ],
        in_metadata: None,
    }
}

fn razorpay() -> Planted {
    let payment = |more| with(razorpay::payment("pay_1", "captured", true, 0), more);
    let card = json!({"entity": "card", "name": NAME, "last4": LAST_FOUR});
    let paid = payment(json!({"email": EMAIL, "contact": PHONE, "card": card}));
    let noted = payment(json!({"email": null, "notes": contact()}));
    let address = json!({"line1": STREET, "city": CITY, "zipcode": POSTCODE});
    let invoice = json!({
        "entity": "invoice", "id": "inv_1", "status": "paid", "amount": 1000, "amount_paid": 1000, "currency": "INR",
        "customer_details": {
            "name": NAME, "email": EMAIL, "contact": PHONE, "billing_address": address, "shipping_address": address,
        },
    });
    Planted {
        provider: "razorpay",
        in_fields: vec![
            razorpay::event("payment.captured", 0, &[paid]),
            razorpay::event("invoice.paid", 0, &[invoice]),
        ],
        in_metadata: Some(razorpay::event("payment.captured", 0, &[noted])),
    }
}

fn square() -> Planted {
    let address = json!({"address_line_1": STREET, "locality": CITY, "postal_code": POSTCODE});
    let payment = json!({
        "total_money": {"amount": 900, "currency": "USD"}, "buyer_email_address": EMAIL, "note": format!("For {NAME}"),
        "billing_address": address, "shipping_address": address,
        "card_details": {"card": {"cardholder_name": NAME, "last_4": LAST_FOUR}},
    });
    let invoice = json!({"primary_recipient": {
        "customer_id": "C1", "given_name": GIVEN, "family_name": FAMILY, "email_address": EMAIL, "phone_number": PHONE,
        "address": address,
    }});
    Planted {
        provider: "square",
        in_fields: vec![
            square::event("payment.updated", "P1", "COMPLETED", 0, payment),
            square::event("invoice.published", "I1", "UNPAID", 0, invoice),
        ],
        in_metadata: None,
    }
}

/// A sender may add any field.
fn generic() -> Planted {
    let payment = |more| events::generic("payment.captured", 0, with(json!({"id": "pay_1", "amount": 900}), more));
    Planted {
        provider: "generic",
        in_fields: vec![payment(contact())],
        in_metadata: Some(payment(json!({"metadata": contact()}))),
    }
}

/// For a mapping that points at `/at`, `/type`, `/order/id` and, as metadata, `/order/notes`.
fn custom() -> Planted {
    let paid = |more| json!({"type": "paid", "at": START, "order": with(json!({"id": "1"}), more)});
    Planted {
        provider: "custom",
        in_fields: vec![paid(contact())],
        in_metadata: Some(paid(json!({"notes": contact()}))),
    }
}
