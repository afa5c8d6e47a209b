//! The definitions that come with hookfold. They are ordinary ones.

#[derive(Debug, Clone, Copy)]
pub struct Preset {
    pub name: &'static str,
    /// The keys of a `[projections.NAME]` table.
    pub toml: &'static str,
}

macro_rules! presets {
    ($($name:literal),+ $(,)?) => {
        &[$(Preset { name: $name, toml: include_str!(concat!("presets/", $name, ".toml")) }),+]
    };
}

impl Preset {
    pub const ALL: &[Self] = presets![
        "gocardless.mandates",
        "stripe.credit_notes",
        "stripe.customers",
        "stripe.early_fraud_warnings",
        "stripe.prices",
        "stripe.products",
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|preset| preset.name.eq_ignore_ascii_case(name.trim()))
    }
}
