//! What there is to know about a column.

use super::Kind;

#[derive(Debug, Clone, Copy)]
pub struct Column {
    pub name: &'static str,
    pub column_type: ColumnType,
    pub link: Option<Link>,
    pub in_ties: InTies,
    /// These two are for a declared kind. Those of the built-in tables are in the migrations.
    pub is_indexed: bool,
    pub comment: Option<&'static str>,
    pub(crate) privacy: Privacy,
    pub(crate) origin: Origin,
    pub(crate) presence: Presence,
    pub(crate) prominence: Prominence,
    pub(crate) omission: Omission,
    pub(crate) vintage: Vintage,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ColumnType {
    Id,
    Ids,
    Text,
    Currency,
    /// In the minor units of the row's currency.
    Money,
    Count,
    /// How many decimals the currency has.
    Exponent,
    Boolean,
    Time,
    /// The lines of a subscription.
    Items,
    Json,
    /// Too long for an index.
    LongText,
    /// It may be negative.
    Integer,
    Number,
    /// As `Money`, and it may be negative.
    SignedMoney,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Privacy {
    Public,
    /// It stays out of the feed, and an erasure clears it.
    Personal,
}

/// What a column of ids points at. Erasure follows these to find all of a person's rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Link {
    /// The person whose row it is.
    Customer,
    /// The entity that this one is folded with, as a refund is with its payment.
    Parent(Kind),
    /// An entity that repeats this one's details of the buyer. Erasing either erases the other.
    Peer(Kind),
    /// An entity that has many like this one. Erasing it erases them all, but not the reverse.
    Owner(Kind),
}

/// The part that a column takes in ordering events that share a time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InTies {
    Ignored,
    /// It is compared with what each event says the previous values were.
    Compared,
    /// It is compared, and where that settles nothing, it goes up rather than down. The first such column decides.
    Rises,
}

/// Where a row gets the value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// From the newest event.
    Stated,
    /// From every event that held the whole object, and from links: an event may name only the latest id.
    Accumulated,
    /// The fold works it out, whatever an event says.
    Derived,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Presence {
    Optional,
    /// A row without it is unsettled, so the provider is asked.
    Expected,
    NeverNull,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Prominence {
    Detail,
    /// The amount that stands for the row in a list.
    Headline,
    /// The headline, which is due every month. Each value that it has had is kept.
    Monthly,
}

/// What it means when an event holds the whole object, and has no value for the column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Omission {
    Clears,
    /// Providers leave it out of some events, and never take it back.
    Keeps,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Vintage {
    /// It is as old as its table.
    Original,
    /// Old rows lack it, so filling it is no change.
    Added,
}

impl Column {
    pub(crate) const fn new(name: &'static str, column_type: ColumnType) -> Self {
        Self {
            name,
            column_type,
            link: None,
            in_ties: InTies::Ignored,
            is_indexed: false,
            comment: None,
            privacy: Privacy::Public,
            origin: Origin::Stated,
            presence: Presence::Optional,
            prominence: Prominence::Detail,
            omission: Omission::Clears,
            vintage: Vintage::Original,
        }
    }

    pub fn is_nullable(&self) -> bool {
        self.presence != Presence::NeverNull
    }

    /// Whether an event can give its value.
    pub fn is_stated(&self) -> bool {
        self.origin != Origin::Derived
    }

    pub fn is_amount(&self) -> bool {
        matches!(self.column_type, ColumnType::Money | ColumnType::SignedMoney)
    }

    /// Whether it is newer than its table.
    pub fn is_added(&self) -> bool {
        self.vintage == Vintage::Added
    }

    /// Whether it stays out of the feed, and an erasure clears it.
    pub fn is_personal(&self) -> bool {
        self.privacy == Privacy::Personal
    }

    pub(crate) const fn personal(self) -> Self {
        Self { privacy: Privacy::Personal, ..self }
    }

    pub(crate) const fn about(self, comment: &'static str) -> Self {
        Self { comment: Some(comment), ..self }
    }

    pub(crate) const fn added(self) -> Self {
        Self { vintage: Vintage::Added, ..self }
    }

    pub(crate) const fn lasting(self) -> Self {
        Self { omission: Omission::Keeps, ..self }
    }

    pub(crate) const fn compared(self) -> Self {
        Self { in_ties: InTies::Compared, ..self }
    }

    pub(crate) const fn rises(self) -> Self {
        Self { in_ties: InTies::Rises, ..self }
    }

    pub(crate) const fn links(self, link: Link) -> Self {
        Self { link: Some(link), ..self }
    }

    pub(crate) const fn accumulated(self) -> Self {
        Self { origin: Origin::Accumulated, ..self }
    }

    pub(crate) const fn derived(self) -> Self {
        Self { origin: Origin::Derived, ..self }
    }

    pub(crate) const fn expected(self) -> Self {
        Self { presence: Presence::Expected, ..self }
    }

    pub(crate) const fn never_null(self) -> Self {
        Self { presence: Presence::NeverNull, ..self }
    }

    pub(crate) const fn headline(self) -> Self {
        Self { prominence: Prominence::Headline, ..self }
    }

    pub(crate) const fn monthly(self) -> Self {
        Self { prominence: Prominence::Monthly, ..self }
    }
}

impl Link {
    /// `None` for a customer, which has no table.
    pub fn target(self) -> Option<Kind> {
        match self {
            Self::Customer => None,
            Self::Parent(kind) | Self::Peer(kind) | Self::Owner(kind) => Some(kind),
        }
    }
}
